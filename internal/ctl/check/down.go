package check

import (
	"fmt"
	"slices"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/resolvers"
)

// checkDown leaves a zone with no server at all to checkActive. A server without a route is no
// fault: IPv4-only pods see the IPv6 resolvers of a dual-stack node. Nor is one that the node has dropped.
func checkDown(s facts) (findings []Finding) {
	for r, zone := range s.Zones() {
		for _, c := range zone.In(api.Down) {
			if active := len(zone.In(api.Active)); active > 0 && c.Reason != api.NoRoute && !zone.Stale(c.Source) && !onlyPinned(zone, c) && !isLocalResolver(c) {
				fix := s.remove(r, zone, c, "Bring it back, and it is used again by itself. If it is gone for good")
				if c.Reason == api.Failing { // it answers, and may serve only zones of its own that nobody has asked for lately
					fix = Fix{"Find out why it refuses names. It may serve only zones of its own, so keep it if it has private names", s.Target.Upstreamsctl("lookup", "NAME")}
				}
				findings = append(findings, Finding{
					Object:  nodeOf(r),
					Problem: fmt.Sprintf("The resolver %s is down: %s.", serverName(r, c), c.Reason),
					Cost:    fmt.Sprintf("Less redundancy (active servers: %d), and names that only it knows fail.", active),
					Fixes:   []Fix{fix},
				})
			}
		}
	}
	return findings
}

// onlyPinned reports whether the node has moved on to other servers, and only the pod's dnsConfig still names this one.
func onlyPinned(zone state.Zone, c state.Candidate) bool {
	return c.Source == pinnedFile && slices.ContainsFunc(zone.In(api.Active), func(active state.Candidate) bool {
		return active.Source != pinnedFile && active.Source != resolvers.Fallback
	})
}
