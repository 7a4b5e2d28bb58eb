package doctor

import (
	"cmp"
	"fmt"
	"strings"

	"example.com/coredns-upstreams/internal/pool"
	"example.com/coredns-upstreams/internal/source"
)

func checkActive(s *Snapshot) (findings []Finding) {
	for r, zone := range s.zones() {
		if len(zone.In(pool.Active)) > 0 {
			continue
		}
		var states []string
		for _, c := range zone.Candidates {
			if c.Reason != pool.Reason(source.Duplicate) {
				states = append(states, fmt.Sprintf("%s is %s", c.Address, strings.TrimSuffix(string(c.State)+": "+string(c.Reason), ": ")))
			}
		}
		findings = append(findings, Finding{
			Object:  nodeOf(r),
			Problem: fmt.Sprintf("CoreDNS has no working resolver for the zone %q (%s).", zone.Name, cmp.Or(strings.Join(states, "; "), "no file lists one")),
			Cost:    "Every outside name fails there.",
			Fixes:   []Fix{s.install(r.Instance, "Bring one of them back, or pin a resolver that pods can reach", "--nameserver", "ADDRESS")},
		})
	}
	return findings
}
