package preflight

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/ctl/term"
)

// inUse shows each replica's resolvers from the file that leads, in the order in which it asks them.
func inUse(answers []answer) *term.Table {
	type row struct{ addresses, from string }
	nodes := map[row][]string{}
	for _, a := range answers {
		words, source := []string{}, ""
		for _, r := range a.leading() {
			source = sourceName(r.Source)
			if r.State == api.Active {
				words = append(words, snapshot.ServerName(r.Address))
			} else if r.State != api.Skipped {
				words = append(words, fmt.Sprintf("%s (%s)", snapshot.ServerName(r.Address), r.State))
			}
		}
		r := row{cmp.Or(strings.Join(words, " "), "unknown"), source}
		nodes[r] = append(nodes[r], a.node)
	}
	table := term.NewTable("RESOLVERS", "NODE", "ADDRESSES", "FROM")
	for _, r := range slices.SortedFunc(maps.Keys(nodes), func(a, b row) int { return cmp.Compare(nodes[a][0], nodes[b][0]) }) {
		table.Row(term.Plain, "in use", term.Some(nodes[r]), r.addresses, r.from)
	}
	return table
}

// table shows how each name resolves now.
func (b baseline) table() *term.Table {
	table := term.NewTable("NAME", "FROM", "NOW")
	for _, name := range b.names {
		all, now := about(b.answers, name), "resolves"
		if failing := slices.DeleteFunc(slices.Clone(all), answer.resolves); len(failing) > 0 {
			now = fmt.Sprintf("%s on %d of %d nodes", snapshot.Failure(failing[0].Answer), len(failing), len(all))
		} else if len(all) == 0 {
			now = "could not be asked"
		}
		table.Row(term.Plain, name, b.from[name], now)
	}
	return table
}
