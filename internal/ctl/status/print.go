package status

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/ctl/term"
	"example.com/coredns-upstreams/internal/printable"
	"example.com/coredns-upstreams/internal/resolvers"
)

// Print gives a verdict, the replicas and then each fault. Unless All is set, replicas that agree are shown once.
func (r Report) Print(w io.Writer) (err error) {
	colour, verdict := r.verdict()
	fmt.Fprintln(w, term.Paint(w, colour, verdict))
	var versions []string
	for _, replica := range r.Replicas {
		if replica.version != "" && !slices.Contains(versions, replica.version) {
			versions = append(versions, replica.version)
		}
	}
	if len(versions) > 0 {
		fmt.Fprintln(w, "Version:", printable.Text(strings.Join(versions, ", ")))
	}
	groups, sidecars := groupsOf(r.Replicas), working(r.Sidecars)
	if r.All {
		groups = slices.Collect(slices.Chunk(slices.Concat(r.Replicas, r.Sidecars), 1))
	}
	for _, group := range groups {
		err = cmp.Or(err, printGroup(w, group))
	}
	if len(r.Sidecars) > 0 {
		fmt.Fprintf(w, "\nNodeLocal DNSCache: upstreams works in %d of %d sidecars.\n", len(sidecars), len(r.Sidecars))
	}
	if len(sidecars) > 0 && !r.All { // only the largest group, since there may be one for each node
		fmt.Fprintln(w, "This is the largest group that agrees; --all shows each.")
		err = cmp.Or(err, printGroup(w, slices.MaxFunc(groupsOf(sidecars), func(a, b []Replica) int { return len(a) - len(b) })))
	}
	for _, fault := range r.Faults() {
		fmt.Fprintf(w, "\n%s %s\n", term.Paint(w, term.Red, "problem:"), printable.Text(fault.String()))
	}
	return err
}

func (r Report) verdict() (term.Colour, string) {
	verdict := fmt.Sprintf("Upstreams works on %d of %d replicas.", len(working(r.Replicas)), len(r.Replicas))
	switch {
	case r.Failed():
		return term.Red, verdict + " Cluster DNS has a problem: run `upstreamsctl doctor`."
	case len(r.Findings) > 0:
		return term.Yellow, verdict + " Something needs attention: run `upstreamsctl doctor`."
	default:
		return term.Green, verdict
	}
}

// printGroup shows the error or the zones that its replicas share.
func printGroup(w io.Writer, group []Replica) error {
	name := printable.Text(groupName(group))
	if group[0].Error != "" {
		_, err := fmt.Fprintf(w, "\n%s: %s\n", name, term.Paint(w, term.Red, printable.Text(group[0].Error)))
		return err
	}
	for _, zone := range group[0].Zones {
		verdict := term.Paint(w, term.Red, "no active server")
		if active := len(zone.In(api.Active)); active > 0 {
			verdict = term.Paint(w, term.Green, fmt.Sprint(active, " active"))
		}
		fmt.Fprintf(w, "\n%s, zone %q: %s\n", name, zone.Name, verdict)
		if err := zoneTable(zone).Print(w); err != nil {
			return err
		}
	}
	return nil
}

// zoneTable has a row for each server of each source, and one for each source that lists none.
func zoneTable(zone state.Zone) *term.Table {
	table := term.NewTable("SERVER", "STATE", "REASON", "SOURCE")
	for _, c := range zone.Candidates {
		from := snapshot.SourceName(c.Source)
		if zone.Stale(c.Source) {
			from += " (stale)"
		}
		table.Row(candidateColour(c), c.Address, string(c.State), string(c.Reason), from)
	}
	for _, file := range zone.Sources {
		if !slices.ContainsFunc(zone.Candidates, func(c state.Candidate) bool { return c.Source == file.Path }) {
			colour := term.Dim
			if file.State == resolvers.Unreadable {
				colour = term.Red
			}
			table.Row(colour, "-", "", "", fmt.Sprintf("%s (%s)", file.Path, file.State))
		}
	}
	return table
}

func candidateColour(c state.Candidate) term.Colour {
	switch {
	case c.Reason == api.Degraded:
		return term.Yellow
	case c.State == api.Active:
		return term.Green
	case c.State == api.Skipped, c.Reason == api.NoRoute:
		return term.Dim
	case c.State == api.Standby:
		return term.Plain
	default:
		return term.Red
	}
}
