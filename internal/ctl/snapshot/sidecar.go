package snapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
)

const (
	// sidecarsTimeout is for all sidecars together, so that silent nodes do not hold up a large cluster's report.
	sidecarsTimeout = 5 * time.Second
	// silentAfter tells a sidecar that does not answer from one whose turn came too late.
	silentAfter = 4 * time.Second
	// sidecarsToAsk bounds the queries for names on a large cluster.
	sidecarsToAsk = 16
)

// ErrSilent is the Err of a sidecar that has had its time.
var ErrSilent = fmt.Errorf("no answer in %s", silentAfter)

// NewSidecar is the Replica in a pod of NodeLocal DNSCache. Its owner is CoreDNS's, whose install has made it.
func NewSidecar(coreDNS cluster.Instance, cache cluster.Workload, pod *corev1.Pod) Replica {
	template := corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: manifest.SidecarAlone(&pod.Spec)}
	own := manifest.CoreDNS{Workload: coreDNS.Workload, ConfigMap: coreDNS.ConfigMap, Template: template}
	return Replica{Instance: cluster.Instance{CoreDNS: own, Live: cache}, Pod: pod}
}

func (s *Snapshot) readCaches(ctx context.Context, c *cluster.Client, detail Detail) error {
	s.WithoutSidecar = map[string][]string{}
	for _, cache := range s.DNS.NodeCaches {
		pods, err := c.PodsOf(ctx, cache.Workload)
		if err != nil {
			return err
		}
		for _, pod := range pods {
			if manifest.UsesSidecar(&pod.Spec) && pod.DeletionTimestamp == nil {
				place := 0 // the time must not run out before one that is not ready
				if cluster.PodReady(&pod) {
					place = len(s.Sidecars)
				}
				s.Sidecars = slices.Insert(s.Sidecars, place, NewSidecar(s.DNS.Instances[0], cache.Workload, &pod))
			} else if cluster.PodReady(&pod) {
				s.WithoutSidecar[cache.Workload.Name] = append(s.WithoutSidecar[cache.Workload.Name], pod.Spec.NodeName)
			}
		}
	}
	if detail < Everything {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, sidecarsTimeout)
	defer cancel()
	return ForEach(s.Sidecars, func(r *Replica) error {
		if r.diagnose(ctx, c); r.Err == nil {
			r.Err = ctx.Err()
		}
		if start := time.Now(); r.Err == nil {
			if r.State, r.Err = r.ReadState(ctx, c); r.Err != nil && time.Since(start) > silentAfter {
				r.Err = ErrSilent
			}
		}
		return nil
	})
}

// differingSidecars has one for each set of active resolvers.
func (s *Snapshot) differingSidecars() (kinds []Replica) {
	seen := map[string]bool{}
	for _, r := range s.Sidecars {
		if active := r.Active(); r.Working() && !seen[active] && len(kinds) < sidecarsToAsk {
			seen[active], kinds = true, append(kinds, r)
		}
	}
	return kinds
}

// Bypasses are the routes on which some pods get a name from neither CoreDNS nor a sidecar.
func (s *Snapshot) Bypasses(name string) []cluster.Route {
	return slices.DeleteFunc(s.DNS.Bypasses(name), func(route cluster.Route) bool {
		return route.ToOwnFile() && len(s.Sidecars) > 0 && len(s.WithoutSidecar[route.Cache.Workload.Name]) == 0
	})
}

// CacheBypasses reports whether that is so on a node.
func (s *Snapshot) CacheBypasses(route cluster.Route, node string) bool {
	return slices.Contains(s.WithoutSidecar[route.Cache.Workload.Name], node) ||
		!route.ToOwnFile() && slices.ContainsFunc(s.Sidecars, func(r Replica) bool { return r.Pod.Spec.NodeName == node })
}

// AskSidecar follows AskGiven, for a pod on that node. Unless a name resolves at cluster DNS, the node's sidecar
// decides: it takes the place of the replicas, with its own answers for the names that the cache sends it.
func (s *Snapshot) AskSidecar(ctx context.Context, c *cluster.Client, question Question, node string) {
	i := slices.IndexFunc(s.Sidecars, func(r Replica) bool { return r.Pod.Spec.NodeName == node })
	toSidecar := func(a Answer) bool { return slices.ContainsFunc(s.DNS.Bypasses(a.Name), cluster.Route.ToOwnFile) }
	inCluster := func(a Answer) bool { return !toSidecar(a) && a.Failure() == "" }
	if i < 0 {
		return
	}
	down := !cluster.PodReady(s.Sidecars[i].Pod)
	if !down && (slices.ContainsFunc(s.Given, inCluster) || !slices.ContainsFunc(s.Given, toSidecar)) {
		return
	}
	s.Given = slices.DeleteFunc(s.Given, func(a Answer) bool { return a.Replica.Pod != s.Replicas[0].Pod })
	s.Replicas = s.Sidecars[i : i+1]
	_ = ForEach(s.Given, func(a *Answer) error { // each failure is its answer's own
		if down {
			a.Err = errors.New("the node's NodeLocal DNSCache is not ready")
		} else if toSidecar(*a) {
			*a = AskAll(ctx, c, s.Replicas, question, a.Name)[0]
		}
		a.Replica.Pod = s.Replicas[0].Pod
		return nil
	})
}
