package status

import (
	"cmp"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/ctl/term"
	"example.com/coredns-upstreams/internal/printable"
	"example.com/coredns-upstreams/internal/resolvers"
)

// printBrief gives a verdict and the version, and then shows the replicas that agree once.
func (r Report) printBrief(w io.Writer) error {
	colour, verdict := r.verdict()
	fmt.Fprintln(w, term.Paint(w, colour, verdict))
	if versions := r.versions(); len(versions) > 0 {
		fmt.Fprintln(w, "Version:", printable.Text(strings.Join(versions, ", ")))
	}
	for _, group := range r.groups() {
		fmt.Fprintln(w)
		if err := group[0].print(w, groupName(group)); err != nil {
			return err
		}
	}
	return r.printSidecars(w)
}

// printSidecars shows only the largest group, since there may be one for each node.
func (r Report) printSidecars(w io.Writer) error {
	if len(r.Sidecars) == 0 {
		return nil
	}
	working := slices.DeleteFunc(slices.Clone(r.Sidecars), func(sidecar Replica) bool { return !sidecar.working })
	fmt.Fprintf(w, "\nNodeLocal DNSCache: upstreams works in %d of %d sidecars.\n", len(working), len(r.Sidecars))
	if len(working) == 0 {
		return nil
	}
	largest := slices.MaxFunc(Report{Replicas: working}.groups(), func(a, b []Replica) int { return len(a) - len(b) })
	err := largest[0].print(w, groupName(largest))
	if others := len(r.Sidecars) - len(largest); others > 0 {
		fmt.Fprintf(w, "To see the other %d, add --all.\n", others)
	}
	return err
}

func (r Report) verdict() (term.Colour, string) {
	working := len(slices.DeleteFunc(slices.Clone(r.Replicas), func(replica Replica) bool { return !replica.working }))
	verdict := fmt.Sprintf("Upstreams works on %d of %d replicas", working, len(r.Replicas))
	if len(r.Replicas) == 1 {
		verdict = strings.TrimSuffix(verdict, "s")
	}
	switch {
	case working < len(r.Replicas):
		return term.Red, verdict + ". Run `upstreamsctl doctor`."
	case r.Failed():
		return term.Red, verdict + ", but cluster DNS has a problem. Run `upstreamsctl doctor`."
	case len(r.Findings) > 0:
		return term.Yellow, verdict + ". Something needs attention: run `upstreamsctl doctor`."
	default:
		return term.Green, verdict + "."
	}
}

// versions counts the replicas of each release, unless all have the same.
func (r Report) versions() (versions []string) {
	counts := map[string]int{}
	for _, replica := range r.Replicas {
		if counts[replica.version]++; counts[replica.version] == 1 && replica.version != "" {
			versions = append(versions, replica.version)
		}
	}
	for i, version := range versions {
		if len(counts) > 1 {
			versions[i] = fmt.Sprintf("%s on %d", version, counts[version])
		}
	}
	return versions
}

// groups are the replicas whose brief view is the same.
func (r Report) groups() (groups [][]Replica) {
	for _, replica := range r.Replicas {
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
		return group[0].name()
	}
	var nodes []string
	for _, replica := range group {
		nodes = append(nodes, cmp.Or(replica.Node, "no node"))
	}
	slices.Sort(nodes)
	return fmt.Sprintf("%d replicas on %s", len(group), term.Some(slices.Compact(nodes)))
}
