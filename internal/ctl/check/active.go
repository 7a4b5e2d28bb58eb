package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/resolvers"
)

// hasNoServer spares a pod that has just started, and is not through its first loop checks.
func hasNoServer(zone state.Zone) bool {
	return len(zone.In(api.Active)) == 0 && !slices.ContainsFunc(zone.Candidates, func(c state.Candidate) bool { return c.Reason == api.Unchecked })
}

// checkActive only warns at a site that was said to have no resolver.
func checkActive(s facts) (findings []Finding) {
	for r, zone := range s.Zones() {
		if !hasNoServer(zone) {
			continue
		}
		var states []string
		for _, c := range zone.Candidates {
			if c.Reason != api.Reason(resolvers.Duplicate) {
				states = append(states, fmt.Sprintf("%s is %s", c.Address, strings.TrimSuffix(string(c.State)+": "+string(c.Reason), ": ")))
			}
		}
		findings = append(findings, Finding{
			Object:  nodeOf(r),
			Problem: fmt.Sprintf("CoreDNS has no working resolver for the zone %q (%s).", zone.Name, cmp.Or(strings.Join(states, "; "), "no file lists one")),
			Cost:    "Every outside name fails there.",
			Fixes:   []Fix{s.getServer(r, zone), s.install(r.Instance, "Pin a resolver that pods can reach", "--nameserver", "ADDRESS")},
			Fault:   r.Pod.Spec.DNSConfig == nil || !slices.Contains(r.Pod.Spec.DNSConfig.Nameservers, manifest.Nowhere.String()),
		})
	}
	return findings
}

// getServer is the usual fix where no server is active.
func (s facts) getServer(r snapshot.Replica, zone state.Zone) Fix {
	onLoopback := slices.ContainsFunc(zone.Candidates, func(c state.Candidate) bool { return snapshot.IsNodesLoopback(c.Source, c.Reason) })
	switch {
	case r.Instance.AgentUse() == api.AgentOnly:
		return s.install(r.Instance, "Give the node a local resolver that works, or let queries go around it, without its TLS", "--node-agent")
	case onLoopback && !manifest.UsesAgent(&r.Pod.Spec) && len(zone.In(api.Down)) == 0:
		return s.installAgent(r, "Run the node agent, through which CoreDNS reaches the node's local resolver")
	default:
		return s.lookup("Bring one of them back")
	}
}
