package admission

import (
	"context"
	"errors"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/policy"
)

// trySurge asks, in a dry run, for a rollout that would stop the only pod first.
func (b *backend) trySurge(ctx context.Context, w cluster.Workload) error {
	patch := fmt.Appendf(nil, `{"metadata": {"labels": {%q: "true"}, "annotations": {%q: null}},
		"spec": {"replicas": 1, "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 1}}}}`, policy.TrialLabel, policy.StrategyAnnotation)
	return cluster.AwaitPolicy(ctx, func(ctx context.Context) error {
		admitted, err := b.Cluster.DryRunPatch(ctx, cluster.Patch{Kind: w.Kind, Name: w.Name, JSON: patch})
		if err == nil && admitted.GetAnnotations()[policy.StrategyAnnotation] == "" {
			err = fmt.Errorf("in a dry run, %s keeps its maxUnavailable", w)
		}
		return err
	})
}

// restoreStrategy takes out what a deleted policy Surge has left in a Deployment, unless its owner has changed that since.
func (b *backend) restoreStrategy(ctx context.Context, w cluster.Workload) error {
	const manager = "upstreamsctl-strategy"
	return cluster.AwaitPolicy(ctx, func(ctx context.Context) error {
		now, err := b.Cluster.Reread(ctx, w)
		unavailable, surge, changed := strings.Cut(now.Annotations[policy.StrategyAnnotation], " ")
		deployment, isDeployment := now.Object.(*appsv1.Deployment)
		if err != nil || !changed || !isDeployment {
			return err
		}
		patch := map[string]any{"metadata": map[string]any{"annotations": map[string]any{policy.StrategyAnnotation: nil}}}
		if r := deployment.Spec.Strategy.RollingUpdate; r != nil && r.MaxUnavailable.String() == "0" {
			before := appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.Parse(unavailable)), MaxSurge: new(intstr.Parse(surge))}
			patch["spec"] = map[string]any{"strategy": appsv1.DeploymentStrategy{RollingUpdate: &before}}
		}
		// Until the API server has dropped the policy, that changes the strategy again.
		return errors.Join(b.Cluster.MergePatch(ctx, w, manager, patch), b.Cluster.Disown(ctx, w, manager), fmt.Errorf("%s keeps our maxUnavailable", w))
	})
}
