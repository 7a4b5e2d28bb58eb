package doctor

import (
	"fmt"

	"example.com/coredns-upstreams/internal/pool"
)

func checkLooping(s *Snapshot) (findings []Finding) {
	for r, zone := range s.zones() {
		for _, c := range zone.In(pool.Looping) {
			findings = append(findings, Finding{
				Object:  nodeOf(r),
				Problem: fmt.Sprintf("The resolver %s sends queries back to this cluster's DNS.", serverName(c)),
				Cost:    "It is never asked, so there is one resolver fewer than the file suggests. Stock CoreDNS would exit on it.",
				Fixes: []Fix{
					s.install(r.Instance, "If it is meant to serve cluster names, exclude it", "--cluster-dns", addressIn(c.Address).String()),
					s.remove(r, zone, c, "If not"),
				},
			})
		}
	}
	return findings
}
