package check

import (
	"fmt"
	"strings"
)

// checkNodeLocal leaves stock CoreDNS to a note. On nodes that list the cache, as kubespray's do, the fix would
// make it loop and exit, and leave the image alone without a resolver. An install excludes the cache, and has a pin.
func checkNodeLocal(s facts) []Finding {
	if !s.followsNodes() {
		return nil
	}
	return s.cacheBypasses()
}

func (s facts) cacheBypasses() (findings []Finding) {
	for _, route := range s.DNS.Bypasses(".") {
		// The cache may answer at the Service's own address, so the way to CoreDNS is the one that it
		// already takes for cluster names.
		way, d := "ADDRESS", route.Forward
		for _, inside := range s.DNS.CacheRoutes(s.InternalName() + ".") {
			if inside.ToCoreDNS && inside.Cache.ConfigMap == route.Cache.ConfigMap {
				way = strings.Join(inside.Servers, " ")
			}
		}
		old, wanted := "forward "+strings.Join(d.Words(), " "), "forward . "+way
		findings = append(findings, Finding{
			Object:  "configmap/" + route.Cache.ConfigMap,
			Problem: fmt.Sprintf("NodeLocal DNSCache sends outside names to %s, past CoreDNS.", strings.Join(route.Servers, " ")),
			Cost:    "For those names, pods get nothing from upstreams or from CoreDNS's stub zones.",
			Fixes: []Fix{{
				fmt.Sprintf("Make that line `%s`, here and in whatever deploys the cache; undo it before CoreDNS is stock again", wanted),
				s.replaceIn(route.Cache.ConfigMap, old, wanted),
			}},
		})
	}
	return findings
}
