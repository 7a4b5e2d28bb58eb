package doctor

import (
	"fmt"

	"example.com/coredns-upstreams/internal/pool"
)

// checkDown leaves a zone with no server at all to checkActive. A server without a route is no
// fault: IPv4-only pods see the IPv6 resolvers of a dual-stack node.
func checkDown(s *Snapshot) (findings []Finding) {
	for r, zone := range s.zones() {
		for _, c := range zone.In(pool.Down) {
			if active := len(zone.In(pool.Active)); active > 0 && c.Reason != pool.NoRoute {
				findings = append(findings, Finding{
					Object:  nodeOf(r),
					Problem: fmt.Sprintf("The resolver %s is down: %s.", serverName(c), c.Reason),
					Cost:    fmt.Sprintf("Less redundancy (active servers: %d), and names that only it knows fail.", active),
					Fixes:   []Fix{s.remove(r, zone, c, "Bring it back, and it is used again by itself. If it is gone for good")},
				})
			}
		}
	}
	return findings
}
