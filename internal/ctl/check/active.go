package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/manifest"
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
		fixes := []Fix{s.install(r.Instance, "Bring one of them back, or pin a resolver that pods can reach", "--nameserver", "ADDRESS")}
		if r.ReplacesForward && r.Inherits() {
			fixes = append([]Fix{s.renewCopy(r, "Bring one of them back, or put a resolver that pods can reach first")}, fixes...)
		}
		findings = append(findings, Finding{
			Object:  nodeOf(r),
			Problem: fmt.Sprintf("CoreDNS has no working resolver for the zone %q (%s).", zone.Name, cmp.Or(strings.Join(states, "; "), "no file lists one")),
			Cost:    "Every outside name fails there.",
			Fixes:   append(s.agentForNoServer(r, zone), fixes...),
			Fault:   r.Pod.Spec.DNSConfig == nil || !slices.Contains(r.Pod.Spec.DNSConfig.Nameservers, manifest.Nowhere.String()),
		})
	}
	return findings
}
