package status

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/ctl/term"
	"example.com/coredns-upstreams/internal/printable"
	"example.com/coredns-upstreams/internal/resolvers"
)

func (r Replica) name() string { return r.Pod + " on " + cmp.Or(r.Node, "no node") }

func (r Report) printAll(w io.Writer) error {
	for i, replica := range slices.Concat(r.Replicas, r.Sidecars) {
		if i > 0 {
			fmt.Fprintln(w)
		}
		if err := replica.print(w, replica.name()); err != nil {
			return err
		}
	}
	return nil
}

// print shows the replica's error or its zones, under a name.
func (r Replica) print(w io.Writer, name string) error {
	name = printable.Text(name)
	if r.Error != "" {
		_, err := fmt.Fprintf(w, "%s: %s\n", name, term.Paint(w, term.Red, printable.Text(r.Error)))
		return err
	}
	gap := ""
	for _, zone := range r.Zones {
		verdict := term.Paint(w, term.Red, "no active server")
		if active := len(zone.In(api.Active)); active > 0 {
			verdict = term.Paint(w, term.Green, fmt.Sprint(active, " active"))
		}
		fmt.Fprintf(w, "%s%s, zone %q: %s\n", gap, name, zone.Name, verdict)
		gap = "\n"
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
