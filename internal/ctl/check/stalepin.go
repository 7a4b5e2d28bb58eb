package check

import (
	"fmt"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

func checkOwnPin(s facts) (findings []Finding) {
	for r, zone := range s.Zones() {
		if dead := deadPin(r, zone); dead != nil {
			findings = append(findings, Finding{
				Object:  r.Instance.Live.String(),
				Problem: fmt.Sprintf("Its dnsConfig pins %s, which are down and which the nodes no longer list.", strings.Join(dead, " ")),
				Cost:    "CoreDNS has no last resort for a node whose files list no working resolver. If anything puts the stock image back, no outside name resolves.",
				Fixes:   []Fix{s.pinOthers(r, zone, "", "Pin the resolvers that CoreDNS uses now")},
			})
		}
	}
	return slices.CompactFunc(findings, func(a, b Finding) bool { return a.Object == b.Object })
}

// deadPin gives the pin of a CoreDNS that follows its node, if the node has moved on and none of it answers.
func deadPin(r snapshot.Replica, zone state.Zone) (dead []string) {
	for _, c := range zone.Candidates {
		if c.Source != pinnedFile {
			continue
		}
		if r.Inherits() || c.State != api.Down || !onlyPinned(zone, c) {
			return nil
		}
		dead = append(dead, c.Address)
	}
	return dead
}

// pinIsDown also counts the pinned servers that the node still lists, which may well come back.
func pinIsDown(r snapshot.Replica, zone state.Zone) bool {
	if r.Inherits() || r.Pod.Spec.DNSConfig == nil || len(zone.In(api.Active)) == 0 {
		return false
	}
	return !slices.ContainsFunc(r.Pod.Spec.DNSConfig.Nameservers, func(pinned string) bool {
		return !slices.ContainsFunc(zone.In(api.Down), func(c state.Candidate) bool { return cluster.AddressIn(c.Address) == cluster.AddressIn(pinned) })
	})
}
