package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/lookup"
	"example.com/coredns-upstreams/internal/ctl/verify"
)

// nodesToAsk bounds the work for a DaemonSet on a large cluster.
const nodesToAsk = 16

// replica is a pod to ask.
type replica struct {
	instance cluster.Instance
	pod      *corev1.Pod
}

// askBefore takes the baseline. A CoreDNS that cannot be asked is no reason to stop: that may be why the user installs.
func (c *checker) askBefore(ctx context.Context, p install.Proposal) ([]name, error) {
	names := c.findNames(ctx, p)
	c.baseline = newBaseline(p, names)
	replicas, err := c.replicas(ctx, p.DNS)
	if err != nil {
		return nil, err
	}
	c.baseline.answers, err = askEach(replicas, c.baseline.names, func(r replica, text string) (answer, error) {
		return c.ask(ctx, r, lookup.Question{Name: text, Plain: true})
	})
	if err != nil && ctx.Err() == nil {
		c.Progress.Note("a name that stops resolving may go unnoticed: " + err.Error())
	}
	return names, ctx.Err()
}

// askAfter has each replica put the names to every one of its resolvers too.
func (c *checker) askAfter(ctx context.Context) ([]answer, error) {
	dns, err := c.Cluster.CoreDNS(ctx)
	if err != nil {
		return nil, err
	}
	replicas, err := c.replicas(ctx, dns)
	if err != nil {
		return nil, err
	}
	return askEach(replicas, c.baseline.names, func(r replica, text string) (answer, error) { return c.ask(ctx, r, lookup.Question{Name: text}) })
}

// replicas gives one ready pod of each workload on each node, since a node's pods have the same resolvers.
func (c *checker) replicas(ctx context.Context, dns cluster.DNS) (replicas []replica, err error) {
	for _, instance := range dns.Instances {
		pods, err := c.Cluster.PodsOf(ctx, instance.Live)
		if err != nil {
			return nil, err
		}
		pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !cluster.PodReady(&pod) })
		slices.SortFunc(pods, func(a, b corev1.Pod) int { return cmp.Compare(a.Spec.NodeName, b.Spec.NodeName) })
		pods = slices.CompactFunc(pods, func(a, b corev1.Pod) bool { return a.Spec.NodeName == b.Spec.NodeName })
		for _, pod := range pods[:min(len(pods), nodesToAsk)] {
			replicas = append(replicas, replica{instance, &pod})
		}
	}
	return replicas, nil
}

// askEach gives the answers that came, and the first error.
func askEach(replicas []replica, names []string, ask func(replica, string) (answer, error)) ([]answer, error) {
	if len(replicas) == 0 {
		return nil, errors.New("no pod of CoreDNS is ready")
	}
	answers := make([]answer, len(replicas)*len(names))
	var group errgroup.Group
	group.SetLimit(requestsAtOnce)
	for i := range answers {
		group.Go(func() (err error) {
			answers[i], err = ask(replicas[i/len(names)], names[i%len(names)])
			return err
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(answers, func(a answer) bool { return a.name == "" }), err
}

func (c *checker) ask(ctx context.Context, r replica, question lookup.Question) (answer, error) {
	result, err := verify.AskAddress(ctx, c.Cluster, r.instance, r.pod, question)
	if errors.Is(err, lookup.ErrNoAnswer) { // stock CoreDNS can be that slow with dead resolvers
		result.Reply.Answer, err = api.NoAnswer(err.Error(), 0), nil
	}
	if err != nil {
		return answer{}, fmt.Errorf("cannot ask pod %s: %w", r.pod.Name, err)
	}
	return answer{name: question.Name, node: r.pod.Spec.NodeName, Route: result.Fresh(), resolvers: result.Resolvers}, nil
}
