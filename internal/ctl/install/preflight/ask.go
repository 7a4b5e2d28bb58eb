package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/ctl/stored"
)

// nodesToAsk bounds the work for a DaemonSet on a large cluster.
const nodesToAsk = 16

// ask asks one ready pod of each workload on each node, since a node's pods have the same resolvers. Unless
// plain is set, each puts the names to every one of its resolvers too. It gives the answers that came, and an error.
func (c *checker) ask(ctx context.Context, s *snapshot.Snapshot, plain bool) (answers []answer, err error) {
	var replicas []snapshot.Replica
	for _, instance := range s.DNS.Instances {
		ready := slices.DeleteFunc(s.ReplicasOf(instance), func(r snapshot.Replica) bool { return !cluster.PodReady(r.Pod) })
		slices.SortStableFunc(ready, func(a, b snapshot.Replica) int { return cmp.Compare(a.Pod.Spec.NodeName, b.Pod.Spec.NodeName) })
		ready = slices.CompactFunc(ready, func(a, b snapshot.Replica) bool { return a.Pod.Spec.NodeName == b.Pod.Spec.NodeName })
		replicas = append(replicas, ready[:min(len(ready), nodesToAsk)]...)
	}
	if len(replicas) == 0 {
		return nil, errors.New("no pod of CoreDNS is ready")
	}
	return c.askEach(ctx, replicas, plain)
}

// Trial holds a cache's sidecar to CoreDNS's answers, for the names that both get from the nodes' resolvers.
func (c *checker) Trial(ctx context.Context, replicas []snapshot.Replica, spec stored.Spec) error {
	observed := c.observed
	ofCaches := slices.ContainsFunc(replicas, func(r snapshot.Replica) bool { return manifest.SlotOf(&r.Pod.Spec) > 0 })
	if ofCaches {
		observed.following = len(c.before.Sidecars) > 0
	}
	return c.AwaitChecks(ctx, func(ctx context.Context) error {
		answers, err := c.askEach(ctx, replicas, false)
		lead := observed.checkLead(answers, spec.Options)
		lost, missing := c.baseline.compare(slices.DeleteFunc(answers, func(a answer) bool { return ofCaches && !c.before.DNS.AlikeInCache(a.name) }))
		return errors.Join(lost, missing, lead, err)
	})
}

func (c *checker) askEach(ctx context.Context, replicas []snapshot.Replica, plain bool) (answers []answer, err error) {
	for _, a := range snapshot.AskAll(ctx, c.Cluster, replicas, snapshot.Question{Plain: plain}, c.baseline.names...) {
		if errors.Is(a.Err, snapshot.ErrNoAnswer) { // stock CoreDNS can be that slow with dead resolvers
			a.Reply.Answer, a.Err = api.NoAnswer(a.Err.Error(), 0), nil
		}
		if a.Err != nil {
			err = fmt.Errorf("cannot ask pod %s: %w", a.Replica.Pod.Name, a.Err)
		} else {
			answers = append(answers, answer{name: a.Name, node: a.Replica.Pod.Spec.NodeName, Route: a.Fresh(), resolvers: a.Resolvers})
		}
	}
	return answers, err
}
