package policy

import (
	"cmp"
	"errors"

	admission "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/coredns-upstreams/internal/ctl/manifest"
)

// StrategyAnnotation holds the maxUnavailable and the maxSurge that a Deployment had before the policy Surge changed them.
const StrategyAnnotation = "coredns-upstreams/replaced-strategy"

// For gives the policies that stand for the changes in a patched stream.
func For(patched *manifest.Stream) (policies Set, err error) {
	found, err := manifest.Find(patched)
	for _, c := range found {
		if !c.ReplacesForward() {
			return nil, c.Workload.Errorf("its image is not set to run forward as upstreams; give a newer one with --image")
		}
		pods, err := ForPods(c.Workload)
		if err != nil {
			return nil, err
		}
		if policies = append(policies, pods); c.Workload.GetKind() == "Deployment" && manifest.SurgeObstacle(&c.Template) == "" {
			policies = append(policies, forSurge(c.Workload))
		}
	}
	for _, cache := range manifest.WithSidecar(patched.Objects()) {
		if errors.Is(err, manifest.ErrNoCoreDNS) {
			err = nil
		}
		pods, errPods := ForPods(cache)
		policies, err = append(policies, pods), cmp.Or(err, errPods)
	}
	return policies, err
}

// forSurge keeps the only pod of a Deployment until its successor is ready.
func forSurge(deployment *manifest.Object) Policy {
	rule := newRule("apps", "deployments", admission.Create, admission.Update)
	rule.ResourceNames = []string{deployment.GetName()}
	p := newPolicy(nameFor(Surge, namespaceOf(deployment), deployment.GetName()), Surge, rule, inNamespaceOf(deployment), metav1.LabelSelector{})
	const unavailable, surge = "string(object.spec.strategy.rollingUpdate.maxUnavailable)", "string(object.spec.strategy.rollingUpdate.maxSurge)"
	const noSurge = surge + ` in ["0", "0%"]`
	p.require("has-one-replica", `object.spec.replicas == 1 && object.spec.strategy.type == "RollingUpdate"`)
	p.require("has-room-for-two", `!object.spec.template.spec.?hostNetwork.orValue(false) &&
!object.spec.template.spec.?affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution.hasValue() &&
!object.spec.template.spec.containers.exists(c, c.?ports.orValue([]).exists(p, has(p.hostPort)))`)
	p.require("may-stop-it-first", unavailable+`.matches("^([1-9][0-9]*|100%)$") || `+noSurge)
	p.Spec.Mutations = []admission.Mutation{applying(map[string]any{
		"metadata": map[string]any{"annotations": map[string]any{StrategyAnnotation: code(unavailable + ` + " " + ` + surge)}},
		"spec": map[string]any{"strategy": map[string]any{"rollingUpdate": map[string]any{
			"maxUnavailable": 0, "maxSurge": code(noSurge + " ? dyn(1) : object.spec.strategy.rollingUpdate.maxSurge"),
		}}},
	})}
	return p
}
