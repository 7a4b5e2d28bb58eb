package lookup

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/ctl/check/cause"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/ctl/term"
	"example.com/coredns-upstreams/internal/printable"
)

// Print ends with the verdict.
func (r Report) Print(w io.Writer) error {
	if r.Pod != nil {
		search := cmp.Or(strings.Join(r.Pod.Search, " "), "no domain")
		fmt.Fprintf(w, "%s\n\n", printable.Text(fmt.Sprintf("The pod %s searches %s, with ndots %d.", r.Pod, search, r.Pod.Ndots)))
	}
	for _, replica := range r.Replicas {
		if name := printable.Text(replica.String()); replica.Error != "" {
			fmt.Fprintf(w, "%s: %s\n", name, term.Paint(w, term.Red, printable.Text(replica.Error)))
		} else {
			fmt.Fprintln(w, name)
			if err := answerTable(replica, r.Type).Print(w); err != nil {
				return err
			}
		}
		fmt.Fprintln(w)
	}
	colour := term.Red
	if r.Verdict.Resolves {
		colour = term.Green
	}
	text := term.Paint(w, colour, printable.Text(r.Verdict.Sentence)) + "\n"
	if r.Verdict.Fix != "" {
		text += "Fix: " + printable.Text(r.Verdict.Fix) + "\n"
	}
	_, err := io.WriteString(w, text)
	return err
}

// answerTable has a row for what a pod gets for each name, and under it one for each resolver.
func answerTable(replica cause.Replica, qtype string) *term.Table {
	table := term.NewTable("ASKED", "ANSWER", "TIME", "FROM")
	row := func(colour term.Colour, asked string, answer api.Answer, from string) {
		took := fmt.Sprintf("%.1f ms", answer.Milliseconds)
		if answer.Outcome == api.NotAsked {
			took = ""
		}
		table.Row(colour, asked, cause.Summary(answer), took, from)
	}
	for _, name := range replica.Names {
		row(term.Plain, name.Name+" "+qtype, name.Reply.Answer, cmp.Or(name.Origin(name.Reply), "CoreDNS"))
		if name.RewrittenTo != "" {
			table.Row(term.Dim, "  as "+name.RewrittenTo)
		}
		if name.Uncached != nil {
			row(term.Plain, "  without the cache", name.Uncached.Answer, name.Origin(*name.Uncached))
		}
		for _, r := range name.Resolvers {
			if !snapshot.IsRoutineSkip(r.Reason) {
				state := strings.TrimSuffix(fmt.Sprintf("%s, %s", r.State, r.Reason), ", ")
				if r.PrivateZone != "" {
					state += ", private zone " + r.PrivateZone
				}
				row(term.Dim, "  at "+snapshot.ServerName(r.Address), r.Answer, fmt.Sprintf("%s (%s)", snapshot.SourceName(r.Source), state))
			}
		}
	}
	return table
}
