package check

import (
	"fmt"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

// checkOwnPin is for a CoreDNS that follows its node, when the node has moved on and none of the pin answers.
func checkOwnPin(s facts) (findings []Finding) {
	for r, zone := range s.Zones() {
		pinned := slices.DeleteFunc(slices.Clone(zone.Candidates), func(c state.Candidate) bool { return c.Source != snapshot.OwnFile })
		needed := func(c state.Candidate) bool { return c.State != api.Down || !onlyPinned(zone, c) }
		if len(pinned) > 0 && !slices.ContainsFunc(pinned, needed) && !r.Inherits() && r.Pod.Spec.DNSConfig != nil {
			findings = append(findings, Finding{
				Object:  r.Instance.Live.String(),
				Problem: fmt.Sprintf("Its dnsConfig pins %s, which are down and which the nodes no longer list.", strings.Join(r.Pod.Spec.DNSConfig.Nameservers, " ")),
				Cost:    "CoreDNS has no last resort for a node whose files list no working resolver. If anything puts the stock image back, no outside name resolves.",
				Fixes:   []Fix{s.install(r.Instance, "Pin up to three of those that `upstreamsctl status` shows as active", "--nameserver", "ADDRESS")},
			})
		}
	}
	return findings
}
