// Package snapshot reads a cluster's DNS and asks its replicas, once. It changes and judges nothing.
package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"net/netip"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/policy"
	"example.com/coredns-upstreams/internal/ctl/stored"
)

// Snapshot is one reading of the cluster.
type Snapshot struct {
	// Target is where printed commands go.
	Target cluster.Target
	DNS    cluster.DNS
	// Record is empty where no install has begun, and where BadRecord says why it cannot be read.
	Record    stored.Record
	BadRecord error
	// Replicas are the pods that are not on their way out, by name.
	Replicas []Replica
	// Sidecars are those of NodeLocal DNSCache. Their states come with Everything.
	Sidecars []Replica
	// WithoutSidecar are the nodes on which a cache serves without one, by DaemonSet.
	WithoutSidecar map[string][]string

	// These come with Everything. Each is nil where the user may not read it, and Unread says so.
	Nodes     []corev1.Node
	Endpoints []discoveryv1.EndpointSlice
	Policies  []networkingv1.NetworkPolicy
	// Warnings are kubelet's DNSConfigForming messages, by pod.
	Warnings map[types.UID]string
	Unread   []error

	// Expected, Compared and Given are filled by the methods that ask for names.
	Expected, Compared, Given []Answer
}

// Detail says how much is read. Each includes those before it.
type Detail int

// The details.
const (
	Pods       Detail = iota // CoreDNS's objects and pods
	States                   // what each replica tells of itself
	Everything               // what surrounds them, and the paths between them
)

// Permissions are what it takes to prove that CoreDNS works. Read does with those of cluster.CoreDNSPermissions.
func Permissions(c *cluster.Client) []cluster.Permission {
	return append(c.CoreDNSPermissions(),
		c.Permission("list", "events"), c.Permission("list", "endpointslices.discovery.k8s.io"), c.Permission("create", "pods/portforward"))
}

// Read gives an empty snapshot beside manifest.ErrNoCoreDNS. A pod that does not answer is no error.
func Read(ctx context.Context, c *cluster.Client, detail Detail) (s *Snapshot, err error) {
	s = &Snapshot{Target: c.Target}
	s.Target.Namespace = c.Namespace
	if s.DNS, err = c.CoreDNS(ctx); err != nil {
		return s, err
	}
	policies, err := c.Policies(ctx)
	if err == nil {
		s.DNS, err = s.DNS.Admitted(policies)
	}
	if err != nil {
		return s, err
	}
	s.Record, s.BadRecord = stored.Of(s.DNS)
	for _, instance := range s.DNS.Instances {
		pods, err := c.PodsOf(ctx, instance.Live)
		if err != nil {
			return s, err
		}
		for _, pod := range pods {
			if pod.DeletionTimestamp == nil {
				s.Replicas = append(s.Replicas, NewReplica(instance, &pod))
			}
		}
	}
	slices.SortFunc(s.Replicas, func(a, b Replica) int { return cmp.Compare(a.Pod.Name, b.Pod.Name) })
	if err := s.readCaches(ctx, c, detail); err != nil {
		return s, err
	}
	var paths map[*corev1.Pod][]netip.AddrPort
	if detail == Everything {
		if err := s.readSurroundings(ctx, c); err != nil {
			return s, err
		}
		paths = s.pathsToTry()
	}
	return s, ForEach(s.Replicas, func(r *Replica) error {
		if r.diagnose(ctx, c); r.Err == nil && detail >= States {
			r.State, r.Err = r.ReadState(ctx, c, paths[r.Pod]...)
		}
		return ctx.Err()
	})
}

func (s *Snapshot) readSurroundings(ctx context.Context, c *cluster.Client) error {
	var errs [4]error
	s.Nodes, errs[0] = c.Nodes(ctx, cluster.Query{})
	s.Endpoints, errs[1] = cluster.List[discoveryv1.EndpointSlice](ctx, c, c.Here())
	s.Policies, errs[2] = cluster.List[networkingv1.NetworkPolicy](ctx, c, c.Here())
	s.Warnings, errs[3] = c.DNSConfigWarnings(ctx, c.Namespace)
	for _, err := range errs {
		if apierrors.IsForbidden(err) {
			s.Unread = append(s.Unread, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// pathsToTry has each ready replica try the next one and its Service. A port-forward carries only TCP, so
// nobody else can send UDP to them.
func (s *Snapshot) pathsToTry() map[*corev1.Pod][]netip.AddrPort {
	paths, ready := map[*corev1.Pod][]netip.AddrPort{}, s.Ready()
	for i, r := range ready {
		if next := ready[(i+1)%len(ready)]; next.Pod != r.Pod {
			paths[r.Pod] = append(paths[r.Pod], netip.AddrPortFrom(cluster.AddressIn(next.Pod.Status.PodIP), uint16(next.Port())))
		}
		if service := manifest.ClusterIPs(r.Instance.Services); len(service) > 0 {
			paths[r.Pod] = append(paths[r.Pod], netip.AddrPortFrom(service[0], cluster.DNSPort))
		}
	}
	return paths
}

// ByPolicy reports whether anything is left of an install through the policy, or of a policy from patch.
func (s *Snapshot) ByPolicy() bool {
	hasPolicy := func(i cluster.Instance) bool {
		return i.Policy != nil || s.DNS.Policies.For(policy.Surge, i.Live.Namespace, i.Live.Name) != nil
	}
	return s.DNS.PolicyRecord != nil || s.DNS.HasCachePolicy() || slices.ContainsFunc(s.DNS.Instances, hasPolicy) ||
		slices.ContainsFunc(s.Replicas, func(r Replica) bool { return r.Pod.Annotations[policy.MarkAnnotation] != "" })
}

// Ready lists the replicas that get queries.
func (s *Snapshot) Ready() []Replica {
	return slices.DeleteFunc(slices.Clone(s.Replicas), func(r Replica) bool { return !cluster.PodReady(r.Pod) })
}

// ReplicasOf lists those of one workload.
func (s *Snapshot) ReplicasOf(instance cluster.Instance) []Replica {
	return slices.DeleteFunc(slices.Clone(s.Replicas), func(r Replica) bool { return r.Instance.Live.String() != instance.Live.String() })
}

// Zones goes through the zones of every replica.
func (s *Snapshot) Zones() iter.Seq2[Replica, state.Zone] {
	return func(yield func(Replica, state.Zone) bool) {
		for _, r := range s.Replicas {
			for _, zone := range r.Zones {
				if !yield(r, zone) {
					return
				}
			}
		}
	}
}

// NoPodError ends a command that needs a replica. It is nil if there is one.
func (s *Snapshot) NoPodError() error {
	if len(s.Replicas) > 0 {
		return nil
	}
	return fmt.Errorf("%s has no pod; `upstreamsctl doctor` may tell why", s.DNS.Instances[0].Live)
}

// ForEach makes a request for each item. It makes many at a time, so that silent replicas do not add up their timeouts.
func ForEach[T any](items []T, request func(*T) error) error {
	const atOnce = 32
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i := range items {
		group.Go(func() error { return request(&items[i]) })
	}
	return group.Wait()
}
