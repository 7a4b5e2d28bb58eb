package status

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/ctl/term"
	"example.com/coredns-upstreams/internal/resolvers"
)

// groupsOf gathers the replicas whose brief view is the same.
func groupsOf(replicas []Replica) (groups [][]Replica) {
	for _, replica := range replicas {
		replica.Zones = slices.Clone(replica.Zones)
		for i, zone := range replica.Zones {
			replica.Zones[i] = brief(zone)
		}
		i := slices.IndexFunc(groups, func(group []Replica) bool {
			return group[0].Error == replica.Error && reflect.DeepEqual(group[0].Zones, replica.Zones)
		})
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], replica)
	}
	return groups
}

// brief leaves out what every healthy node has: files that list nothing, and servers that are listed
// twice or are the node's stub. Where no server is active, those may be the reason, and stay.
func brief(z state.Zone) state.Zone {
	if len(z.In(api.Active)) == 0 {
		return z
	}
	z.Candidates = slices.DeleteFunc(slices.Clone(z.Candidates), func(c state.Candidate) bool { return snapshot.IsRoutineSkip(c.Reason) })
	for i := range z.Candidates {
		z.Candidates[i].Disagreements = 0 // counts differ between replicas that agree
	}
	z.Sources = slices.DeleteFunc(slices.Clone(z.Sources), func(s state.Source) bool {
		return s.State != resolvers.Unreadable && !slices.ContainsFunc(z.Candidates, func(c state.Candidate) bool { return c.Source == s.Path })
	})
	return z
}

func groupName(group []Replica) string {
	if len(group) == 1 {
		return group[0].Pod + " on " + cmp.Or(group[0].Node, "no node")
	}
	var nodes []string
	for _, replica := range group {
		nodes = append(nodes, cmp.Or(replica.Node, "no node"))
	}
	slices.Sort(nodes)
	return fmt.Sprintf("%d replicas on %s", len(group), term.Some(slices.Compact(nodes)))
}
