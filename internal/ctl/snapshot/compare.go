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
func Disagrees(c state.Candidate) bool { return c.Disagreements > chanceDisagreements }

// AskToCompare sends nothing on a cluster whose replicas have the same resolvers, and no disagreement among them.
func (s *Snapshot) AskToCompare(ctx context.Context, c *cluster.Client, given ...string) {
	differing, question := slices.Concat(s.DifferingReplicas()...), Question{Type: dns.TypeA}
	disagreeing := slices.DeleteFunc(slices.Clone(s.Replicas), func(r Replica) bool {
		return slices.ContainsFunc(differing, func(other Replica) bool { return other.Pod == r.Pod }) ||
			!slices.ContainsFunc(r.Zones, func(z state.Zone) bool { return slices.ContainsFunc(z.In(api.Active), Disagrees) })
	})
	s.Compared = append(AskAll(ctx, c, differing, question, s.likelyPrivate(given)...), AskAll(ctx, c, disagreeing, question, DefaultName)...)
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

// DifferingReplicas gives, for each workload whose replicas differ in their active resolvers, one of each kind.
// Those with the node agent all differ, since each asks its own node.
func (s *Snapshot) DifferingReplicas() (groups [][]Replica) {
	for _, instance := range s.DNS.Instances {
		var kinds []Replica
		for _, r := range s.ReplicasOf(instance) {
			if r.Working() && !slices.ContainsFunc(kinds, func(other Replica) bool { return other.Active() == r.Active() }) {
				kinds = append(kinds, r)
			}
		}
		if len(kinds) > 1 {
			groups = append(groups, kinds)
		}
	}
	return groups
}

// Active names the resolvers that it uses.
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
