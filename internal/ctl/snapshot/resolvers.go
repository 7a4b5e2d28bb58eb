package snapshot

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/cluster"
)

// Evidence is how a replica's own resolvers became known.
type Evidence string

// The kinds of evidence, the best first.
const (
	FromPin     Evidence = "dnsConfig"
	FromEvent   Evidence = "kubelet's warning"
	FromMetrics Evidence = "CoreDNS's metrics"
)

// OwnResolvers lists those in a replica's own file. Stock CoreDNS shows only those that it has asked.
func (s *Snapshot) OwnResolvers(r Replica) (addrs []netip.Addr, from Evidence) {
	if config := r.Pod.Spec.DNSConfig; config != nil && r.Pod.Spec.DNSPolicy == corev1.DNSNone {
		for _, text := range config.Nameservers {
			addrs = append(addrs, cluster.AddressIn(text))
		}
		return addrs, FromPin
	}
	if addrs = cluster.AppliedNameservers(s.Warnings[r.Pod.UID]); len(addrs) > 0 {
		return addrs, FromEvent
	}
	if addrs = r.Listed(true); len(addrs) > 0 {
		return addrs, FromMetrics
	}
	for _, server := range r.Asked {
		if addr := server.Addr().WithZone(""); server.Port() == cluster.DNSPort && !s.isStubServer(addr) {
			addrs = append(addrs, addr)
		}
	}
	slices.SortFunc(addrs, netip.Addr.Compare)
	return slices.Compact(addrs), FromMetrics
}

// Listed gives the servers that upstreams may ask, from the pod's own file or from the others.
func (r Replica) Listed(inOwnFile bool) (addrs []netip.Addr) {
	for _, zone := range r.Zones {
		for _, c := range zone.Candidates {
			if addr := cluster.AddressIn(c.Address); c.State != api.Skipped && (c.Source == OwnFile) == inOwnFile && !slices.Contains(addrs, addr) {
				addrs = append(addrs, addr)
			}
		}
	}
	return addrs
}

// isStubServer reads lines, since an imported file need not be a whole Corefile.
func (s *Snapshot) isStubServer(addr netip.Addr) bool {
	for _, configMap := range s.DNS.ConfigMaps {
		for line := range strings.Lines(strings.Join(slices.Collect(maps.Values(configMap.Data)), "\n")) {
			line, _, _ = strings.Cut(line, "#")
			words := strings.Fields(line)
			if slices.Contains(words, "forward") && slices.ContainsFunc(words, func(word string) bool { return cluster.AddressIn(word) == addr }) {
				return true
			}
		}
	}
	return false
}

// WhyUnreachable is empty unless something shows that the replica cannot reach a resolver.
func (r Replica) WhyUnreachable(addr netip.Addr) string {
	is := func(server netip.AddrPort) bool { return server.Addr() == addr }
	sameFamily := func(ip corev1.PodIP) bool { return cluster.AddressIn(ip.IP).Is4() == addr.Is4() }
	isDown := func(zone state.Zone) bool {
		return slices.ContainsFunc(zone.In(api.Down), func(c state.Candidate) bool { return cluster.AddressIn(c.Address) == addr })
	}
	switch ips := r.Pod.Status.PodIPs; {
	case slices.ContainsFunc(r.Zones, isDown):
		return "is down"
	case slices.ContainsFunc(r.Answered, is):
		return ""
	case len(ips) > 0 && !r.Pod.Spec.HostNetwork && !slices.ContainsFunc(ips, sameFamily):
		if addr.Is4() {
			return "needs IPv4, which the pod lacks"
		}
		return "needs IPv6, which the pod lacks"
	case len(r.Zones) == 0 && slices.ContainsFunc(r.Unhealthy, is):
		return "has never answered"
	}
	return ""
}

// KubeletFiles asks the kubelets of those nodes that are ready which resolver file they read.
func KubeletFiles(ctx context.Context, c *cluster.Client, nodes []corev1.Node) (files map[string]string, failures []error) {
	var mu sync.Mutex
	files = map[string]string{}
	_ = ForEach(nodes, func(node *corev1.Node) error { // each failure is its node's own
		if !cluster.NodeReady(node) {
			return nil
		}
		file, err := c.KubeletResolvConf(ctx, node.Name)
		mu.Lock()
		defer mu.Unlock()
		if files[node.Name] = file; err != nil {
			failures = append(failures, fmt.Errorf("cannot tell which resolver file the kubelet of %s reads: %w", node.Name, err))
		}
		return nil
	})
	return files, failures
}
