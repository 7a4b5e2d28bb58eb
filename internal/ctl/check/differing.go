package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/ctl/check/cause"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

// knowledge ranks answers. Addresses that differ are no difference: large sites vary them. A name without
// an address counts as known, as a search domain's own often is.
type knowledge int

const (
	denied knowledge = iota
	public
	private
)

func knowledgeOf(answer api.Answer) knowledge {
	switch {
	case answer.Outcome == api.Resolved && answer.Private():
		return private
	case answer.Outcome == api.Resolved || answer.Outcome == api.NoData:
		return public
	default:
		return denied
	}
}

func checkDiffering(s facts) (findings []Finding) {
	byName := map[string][]snapshot.Answer{}
	for _, a := range s.Compared {
		if a.Err == nil && a.Fresh().Outcome != api.NoReply {
			byName[a.Name] = append(byName[a.Name], a)
		}
	}
	byKnowledge := func(a, b snapshot.Answer) int {
		return cmp.Compare(knowledgeOf(a.Fresh().Answer), knowledgeOf(b.Fresh().Answer))
	}
	describe := func(a snapshot.Answer) string {
		return fmt.Sprintf("the one on %s uses %s and answers %s", a.Replica.Pod.Spec.NodeName, a.Replica.Active(), cause.Summary(a.Fresh().Answer))
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		best, worst := slices.MaxFunc(byName[name], byKnowledge), slices.MinFunc(byName[name], byKnowledge)
		if byKnowledge(best, worst) != 0 {
			findings = append(findings, Finding{
				Object:  worst.Replica.Instance.Live.String(),
				Problem: fmt.Sprintf("Replicas differ on %s: %s; %s.", name, describe(best), describe(worst)),
				Cost:    "That name, and others like it, work or fail by which replica a pod happens to reach.",
				Fixes:   []Fix{s.lookup("Give the nodes resolvers that know the same names, or send the zone to those that do with a `forward`")},
			})
		}
	}
	return findings
}
