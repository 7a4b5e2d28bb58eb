package install

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aymanbagabas/go-udiff"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/policy"
)

// PolicyDiff shows a change of policies.
func PolicyDiff(version policy.Version, before, after policy.Set) string {
	return udiff.Unified("policies", "policies", before.YAML(version), after.YAML(version))
}

// PutPolicies puts those that are wanted, and deletes the others that own picks. None is put before each
// that differs has passed the trial, if there is one.
func (in *Installer) PutPolicies(ctx context.Context, wanted policy.Set, own func(policy.Policy) bool, trial func(policy.Policy) error) error {
	c := in.Cluster
	live, err := c.Policies(ctx)
	changed := wanted.Where(func(p policy.Policy) bool { return !slices.ContainsFunc(live.Set, p.Equal) })
	for _, p := range changed {
		if err == nil && trial != nil {
			err = c.TryPolicy(ctx, live.Version, p, func() error { return trial(p) })
		}
	}
	if err != nil {
		return err
	}
	for _, p := range changed {
		in.Progress.Sayf("  putting the policy %s", p.Name)
		if err := c.PutPolicy(ctx, live.Version, p); err != nil {
			return err
		}
	}
	for _, p := range slices.Concat(live.Set, live.Unbound).Where(own) {
		if !slices.ContainsFunc(wanted, func(other policy.Policy) bool { return other.Name == p.Name }) {
			in.Progress.Sayf("  deleting the policy %s", p.Name)
			err = errors.Join(err, c.DeletePolicy(ctx, live.Version, p.Name))
		}
	}
	return err
}

func (r *run) cacheInstall() string {
	return cluster.CacheInstall(r.Cluster.Namespace, r.Cluster.RecordName)
}

func (r *run) isCachePolicy(p policy.Policy) bool {
	return p.Annotations[policy.InstallAnnotation] == r.cacheInstall()
}

// cachePolicyDiff refuses to replace a policy that is not the install's.
func (r *run) cachePolicyDiff(ctx context.Context) (string, error) {
	if r.Way != ByPolicy {
		return "", nil
	}
	live, err := r.Cluster.Policies(ctx)
	for _, cache := range r.caches {
		if p := live.For(policy.Pods, cache.live.Namespace, cache.live.Name); p != nil && !r.isCachePolicy(*p) {
			return "", fmt.Errorf("the policy %s comes from your own manifests: change or delete it there", p.Name)
		}
	}
	return PolicyDiff(live.Version, live.Where(r.isCachePolicy), policiesOf(r.caches)), err
}

func policiesOf(caches []cacheChange) (policies policy.Set) {
	for _, cache := range caches {
		if cache.policy != nil {
			policies = append(policies, *cache.policy)
		}
	}
	return policies
}

// putCachePolicies proves each in a dry run first: an invalid one would keep every new node from getting its cache.
func (r *run) putCachePolicies(ctx context.Context, caches []cacheChange) error {
	return r.PutPolicies(ctx, policiesOf(caches), r.isCachePolicy, func(p policy.Policy) error {
		i := slices.IndexFunc(caches, func(c cacheChange) bool { return c.policy != nil && c.policy.Name == p.Name })
		trial := caches[i].next.NewPod()
		trial.Labels[policy.TrialLabel] = "true"
		return r.Cluster.AwaitMark(ctx, trial, p.Mark())
	})
}
