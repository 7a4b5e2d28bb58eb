package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/policy"
)

// NodeLocal DNSCache is no part of CoreDNS's objects, so the back ends change it through the API, as they do the agent.
// Only the flag is saved: each way, forth or back, makes the caches fit a spec.

// heldAnnotation marks a DaemonSet whose update strategy is OnDelete only while we restart its pods.
const heldAnnotation = "coredns-upstreams/restarting"

// cacheChange is a cache as it is, and as a spec wants it.
type cacheChange struct {
	live, next    cluster.Workload
	before, after *manifest.Stream       // of the two
	policy        *policy.Policy         // nil for none
	wanted        corev1.PodTemplateSpec // the pods of next, under the policy
}

func (r *run) readCaches(ctx context.Context, m Move) (changes []cacheChange, err error) {
	dns, err := r.Cluster.CoreDNS(ctx)
	opts := m.Spec.Options
	opts.ClusterDNS = slices.Concat(dns.ClusterIPs(), opts.ClusterDNS)
	for _, cache := range dns.NodeCaches {
		if err := cache.Unfit(); err != nil && opts.NodeCache {
			return nil, fmt.Errorf("%s: %w\nLeave it out with --node-cache=false; `upstreamsctl doctor` then says what else would help", cache.Workload, err)
		}
		change, err := r.newCacheChange(cache.Workload, dns.Namespace.ConfigMap(cache.ConfigMap), opts, r.Way == ByPolicy && m.Level != Stock)
		if err != nil {
			return nil, err
		}
		changes = append(changes, change)
	}
	return changes, err
}

// newCacheChange leaves the DaemonSet stock under a policy, also where an earlier install has patched it.
func (r *run) newCacheChange(live cluster.Workload, corefile *corev1.ConfigMap, opts manifest.Options, byPolicy bool) (c cacheChange, err error) {
	c.live, c.next = live, live
	inTemplate := opts
	inTemplate.NodeCache = opts.NodeCache && !byPolicy
	if c.before, err = manifest.FromObjects(live.Object, corefile); err != nil {
		return c, err
	}
	if c.after, err = manifest.FitCaches(c.before, inTemplate); err != nil {
		return c, err
	}
	if c.next.Template, err = c.after.Objects()[0].PodTemplate(); err == nil && opts.NodeCache && byPolicy {
		patched, err := manifest.PatchCaches(c.after, opts)
		if err != nil {
			return c, err
		}
		p, err := policy.ForPods(patched.Objects()[0])
		if err != nil {
			return c, err
		}
		c.policy, p.Annotations[policy.InstallAnnotation] = &p, r.cacheInstall()
	}
	c.wanted, _ = c.policy.Admit(c.next.Template) // the policy is this version's
	return c, err
}

// previewCaches stops a command that could not make the caches fit, and says what it costs.
func (r *run) previewCaches(ctx context.Context, moves []Move) (err error) {
	i := slices.IndexFunc(moves, func(m Move) bool { return m.Action == FitCaches })
	if i < 0 {
		return nil
	}
	c := r.Cluster
	if r.caches, err = r.readCaches(ctx, moves[i]); err == nil && len(r.caches) == 0 && r.asksForCaches {
		err = fmt.Errorf("--node-cache: %w in the namespace %s", manifest.ErrNoCache, c.Namespace)
	}
	diff, errPolicies := r.cachePolicyDiff(ctx)
	for _, cache := range r.caches {
		if cluster.OwnerOf(&cache.live) != cluster.OwnerNobody && moves[i].Last && manifest.UsesSidecar(&cache.next.Template.Spec) {
			err = fmt.Errorf("the owner of %s is Helm or k3s, which would undo a patch: put its manifests through `upstreamsctl patch --node-cache`", cache.live)
		}
		diff += manifest.Diff(cache.before, cache.after)
	}
	if err = cmp.Or(err, errPolicies); err == nil && diff != "" {
		r.Progress.Note("the caches restart: " + cluster.CacheRestartCost)
	}
	if r.diff += diff; err != nil || r.dryRun {
		return err
	}
	return c.Require(ctx, append(daemonSetPermissions(c), c.Permission("delete", "pods"))...)
}

// fitCaches holds each DaemonSet's own rollout, which would take a tenth or a fifth of the nodes at once, and go on after a failure.
func (r *run) fitCaches(ctx context.Context, m Move) error {
	caches, err := r.readCaches(ctx, m)
	if err == nil && r.Way == ByPolicy {
		err = r.putCachePolicies(ctx, caches)
	}
	if err = errors.Join(err, r.Cluster.Delete(ctx, cluster.KindDaemonSet, trialName)); err != nil {
		return err
	}
	for _, cache := range caches {
		changes, err := manifest.Changes(cache.before, cache.after)
		if err != nil {
			return err
		}
		held := cache.live.Annotations[heldAnnotation] != ""
		if len(changes) > 0 && cache.live.Held() == "" {
			held, err = true, r.setStrategy(ctx, cache.live, appsv1.OnDeleteDaemonSetStrategyType, `"true"`)
		}
		if len(changes) > 0 && err == nil {
			r.Progress.Sayf("  patching %s", cache.live)
			err = r.Cluster.Apply(ctx, cluster.Patch{Kind: cluster.KindDaemonSet, Name: cache.live.Name, JSON: changes[0].Patch})
		}
		if err == nil && r.Way == ByPolicy {
			err = r.Cluster.AwaitMark(ctx, cache.next.NewPod(), cache.policy.Mark())
		}
		if err == nil {
			err = r.restartCache(ctx, cache, m)
		}
		if err == nil && held {
			err = r.setStrategy(ctx, cache.live, appsv1.RollingUpdateDaemonSetStrategyType, "null")
		}
		if err != nil {
			return err
		}
	}
	if !m.Last {
		return nil
	}
	return r.awaitVerdict(ctx, needed...) // the last check has judged the caches as they were
}

func (r *run) setStrategy(ctx context.Context, w cluster.Workload, strategy appsv1.DaemonSetUpdateStrategyType, mark string) error {
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %s}}, "spec": {"updateStrategy": {"type": %q}}}`, heldAnnotation, mark, strategy)
	return r.Cluster.Apply(ctx, cluster.Patch{Kind: cluster.KindDaemonSet, Name: w.Name, JSON: patch})
}
