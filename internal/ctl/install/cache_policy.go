package install

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/policy"
)

// cacheInstall marks the caches' policies. It differs from the mark of CoreDNS's, which the back end puts and deletes.
func (r *run) cacheInstall() string {
	return r.Cluster.Namespace + "/" + r.Cluster.RecordName + "/caches"
}

// cachePolicies gives the install's policies for caches, as they are and as they should be.
func (r *run) cachePolicies(ctx context.Context, caches []cacheChange) (have cluster.Policies, wanted policy.Set, err error) {
	if r.Way != ByPolicy {
		return have, nil, nil
	}
	have, err = r.Cluster.Policies(ctx)
	isOurs := func(p policy.Policy) bool { return p.Annotations[policy.InstallAnnotation] == r.cacheInstall() }
	for _, cache := range caches {
		if p := have.For(policy.Pods, cache.live.Namespace, cache.live.Name); p != nil && !isOurs(*p) {
			err = fmt.Errorf("the policy %s comes from your own manifests: change or delete it there", p.Name)
		}
		if cache.policy != nil {
			wanted = append(wanted, *cache.policy)
		}
	}
	have.Set, have.Unbound = have.Where(isOurs), have.Unbound.Where(isOurs)
	return have, wanted, err
}

// putCachePolicies proves each in a dry run first: an invalid one would keep every new node from getting its cache.
func (r *run) putCachePolicies(ctx context.Context, caches []cacheChange) error {
	c := r.Cluster
	have, wanted, err := r.cachePolicies(ctx, caches)
	if err != nil {
		return err
	}
	for _, cache := range caches {
		if p := cache.policy; p != nil && !slices.ContainsFunc(have.Set, p.Equal) {
			trial := cache.next.NewPod()
			trial.Labels[policy.TrialLabel] = "true"
			if err := c.TryPolicy(ctx, have.Version, *p, func() error { return c.AwaitMark(ctx, trial, p.Mark()) }); err != nil {
				return err
			}
			r.Progress.Sayf("  putting the policy %s", p.Name)
			err = errors.Join(err, c.PutPolicy(ctx, have.Version, *p, false))
		}
	}
	for _, p := range slices.Concat(have.Set, have.Unbound) {
		if !slices.ContainsFunc(wanted, func(other policy.Policy) bool { return other.Name == p.Name }) {
			r.Progress.Sayf("  deleting the policy %s", p.Name)
			err = errors.Join(err, c.DeletePolicy(ctx, have.Version, p.Name))
		}
	}
	return err
}
