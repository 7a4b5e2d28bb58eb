package check

import (
	"fmt"
	"slices"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/shell"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

// checkDegraded offers no removal: a resolver that drops some names may be the only one that knows others.
func checkDegraded(s facts) (findings []Finding) {
	for r, zone := range s.Zones() {
		active := zone.In(api.Active)
		for _, c := range active {
			if c.Reason != api.Degraded {
				continue
			}
			fixes := []Fix{{
				"Repair it: look for a lost uplink, a rate limit or a firewall that drops AAAA. This shows what it drops",
				s.Target.Upstreamsctl("lookup", "NAME", "--type", "AAAA"),
			}}
			// Once another has denied a name that this one may have resolved, the order matters.
			othersDeny := slices.ContainsFunc(active, func(other state.Candidate) bool { return other.Address != c.Address && other.Disagreements > 0 })
			if file, isNodes := snapshot.OnNode(c.Source); isNodes && len(active) > 1 && !othersDeny {
				program := fmt.Sprintf(`%s word[1] == "%s" { last = $0; next } { print } END { if (last) print last }`, awkWord, cluster.AddressIn(c.Address))
				fixes = append(fixes, Fix{
					fmt.Sprintf("If the others know all of its names: on %s, as root, list it last, in the network settings and in the file", r.Pod.Spec.NodeName),
					shell.Rewrite(file, shell.Join("awk", program, file)),
				})
			}
			findings = append(findings, Finding{
				Object:  nodeOf(r),
				Problem: fmt.Sprintf("The resolver %s is degraded: it drops questions that another one answers.", serverName(r, c)),
				Cost:    "Those questions wait before the next resolver is asked, and one that only it can answer may fail.",
				Fixes:   fixes,
			})
		}
	}
	return findings
}
