package check

import (
	"fmt"
	"slices"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

// role is what a resolver that denies names is there for, going by who resolves a public name.
type role int

const (
	unknownRole role = iota
	spare            // one before it resolves public names too
	complement       // it has the public names and another the private ones, or the reverse
)

func (s facts) roleOf(r snapshot.Replica, c state.Candidate) role {
	asked := slices.IndexFunc(s.Compared, func(a snapshot.Answer) bool { return a.Replica.Pod == r.Pod && a.Name == snapshot.DefaultName })
	if asked < 0 {
		return unknownRole
	}
	answers := slices.DeleteFunc(slices.Clone(s.Compared[asked].Resolvers), func(a api.ResolverAnswer) bool { return a.State != api.Active })
	resolves := func(a api.ResolverAnswer) bool { return a.Outcome == api.Resolved }
	refuses := func(a api.ResolverAnswer) bool { return a.Outcome == api.NXDomain || a.Outcome == api.Failed }
	switch i := slices.IndexFunc(answers, func(a api.ResolverAnswer) bool { return a.Address == c.Address }); {
	case i < 0:
		return unknownRole
	case slices.ContainsFunc(answers[:i], resolves):
		return spare
	case resolves(answers[i]) && slices.ContainsFunc(answers[:i], refuses), refuses(answers[i]) && slices.ContainsFunc(answers[i:], resolves):
		return complement
	}
	return unknownRole
}

// checkDisagreeing looks only at active servers: the count never falls, and others are not asked.
func checkDisagreeing(s facts) (findings []Finding) {
	for r, zone := range s.Zones() {
		for _, c := range zone.In(api.Active) {
			if !snapshot.Disagrees(c) || s.roleOf(r, c) == complement {
				continue
			}
			fixes := []Fix{s.restart(r, "Make it resolve the same names, and then reset the count")}
			if s.roleOf(r, c) == spare {
				fixes = append(fixes, s.remove(r, zone, c, "If you can do without it while the other is down, stop using it"))
			}
			findings = append(findings, Finding{
				Object:  nodeOf(r),
				Problem: fmt.Sprintf("The resolver %s has denied names that another one resolves.", serverName(r, c)),
				Cost:    "Those names fail whenever the other is down, and at random for programs that treat the two as equal.",
				Fixes:   fixes,
			})
		}
	}
	return findings
}
