package install

import (
	"context"
	"fmt"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/lookup"
	"example.com/coredns-upstreams/internal/ctl/status"
)

// replica is a ready pod.
type replica struct {
	status.Replica
	loaded loadedCorefile
}

// replicas reads them with status.List, or with status.Read for their metrics too.
func (in *Installer) replicas(ctx context.Context, read func(context.Context, *cluster.Client, cluster.DNS) ([]status.Replica, error)) (ready []replica, err error) {
	found, err := in.Cluster.CoreDNS(ctx)
	if err != nil {
		return nil, err
	}
	all, err := read(ctx, in.Cluster, found)
	for _, r := range all {
		if cluster.PodReady(r.Pod) {
			ready = append(ready, replica{Replica: r})
		}
	}
	return ready, err
}

// checkHasPlugin wants proof of each pod, since a stock image comes up just as well.
func (in *Installer) checkHasPlugin(ctx context.Context) error {
	replicas, err := in.replicas(ctx, status.Read)
	if err != nil {
		return err
	}
	return status.ForEach(replicas, func(r *replica) error {
		switch {
		case r.Metrics.HasPlugin():
			return nil
		case r.Err == nil:
			return PermanentError{fmt.Errorf("the image %s is a CoreDNS without the upstreams plugin", r.Instance.Image())}
		}
		// A Corefile need not run prometheus, and an API server need not reach the pods.
		result, err := lookup.Ask(ctx, in.Cluster, r.Instance, r.Pod, lookup.Question{Name: ".", Type: dns.TypeNS})
		if err == nil && result.Limited != lookup.NoLookups {
			return nil
		}
		return fmt.Errorf("nothing shows that the image %s has the upstreams plugin: pod %s does not answer as upstreams, and its metrics cannot be read: %w",
			r.Instance.Image(), r.Pod.Name, r.Err)
	})
}
