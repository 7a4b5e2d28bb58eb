package snapshot

import (
	"context"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/cluster"
)

const (
	// mostNames bounds the queries on nodes with long search lines.
	mostNames = 16
	// chanceDisagreements is how many may come from caches that differ on a new name. The alert allows as many.
	chanceDisagreements = 10
)

// Disagrees reports whether a server has denied more names that another resolved than chance explains.
// Only an active one counts: the count never falls, and others are not asked.
func Disagrees(c state.Candidate) bool {
	return c.State == api.Active && c.Disagreements > chanceDisagreements
}

// AskToCompare sends nothing on a cluster whose replicas have the same resolvers, and no disagreement among them.
func (s *Snapshot) AskToCompare(ctx context.Context, c *cluster.Client, given ...string) {
	var kinds, disagreeing []Replica // kinds has one replica for each set of active resolvers
	for _, r := range s.Replicas {
		if r.Working() && !slices.ContainsFunc(kinds, func(other Replica) bool { return other.Active() == r.Active() }) {
			kinds = append(kinds, r)
		}
		if slices.ContainsFunc(r.Zones, func(z state.Zone) bool { return slices.ContainsFunc(z.Candidates, Disagrees) }) {
			disagreeing = append(disagreeing, r)
		}
	}
	s.Compared = AskAll(ctx, c, disagreeing, Question{Type: dns.TypeA}, DefaultName)
	if len(kinds) > 1 {
		s.Compared = append(s.Compared, AskAll(ctx, c, kinds, Question{Type: dns.TypeA}, s.likelyPrivate(given)...)...)
	}
}

// likelyPrivate gives the user's names, the install's, and the nodes' search domains.
func (s *Snapshot) likelyPrivate(given []string) (names []string) {
	all := slices.Concat(given, []string{DefaultName}, s.Record.Saved().Names)
	for _, r := range s.Replicas {
		for _, file := range r.Files {
			all = append(all, file.Search...)
		}
	}
	for _, name := range all {
		name = strings.ToLower(strings.TrimSuffix(name, "."))
		if name != "" && CheckName(name) == nil && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names[:min(len(names), max(mostNames, len(given)+1))]
}

// Active names the resolvers that it uses. Replicas with the node agent all differ, since each asks its own node.
func (r Replica) Active() string {
	var active []string
	for _, zone := range r.Zones {
		for _, c := range zone.In(api.Active) {
			if api.IsAgentSocket(c.Source) {
				active = append(active, "the local resolver of "+r.Pod.Spec.NodeName)
			} else {
				active = append(active, cluster.AddressIn(c.Address).String())
			}
		}
	}
	slices.Sort(active)
	return strings.Join(slices.Compact(active), " ")
}
