package preflight

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/ctl/term"
)

type row struct{ when, addresses, from string }

// resolverTable gives the nodes of each row, so that nodes that are alike share one.
type resolverTable map[row][]string

func (t resolverTable) table() *term.Table {
	table := term.NewTable("RESOLVERS", "NODE", "ADDRESSES", "FROM")
	inOrder := func(a, b row) int { return cmp.Or(cmp.Compare(a.when, b.when), cmp.Compare(a.addresses, b.addresses)) }
	for _, r := range slices.SortedFunc(maps.Keys(t), inOrder) {
		slices.Sort(t[r])
		table.Row(term.Plain, r.when, term.Some(slices.Compact(t[r])), r.addresses, r.from)
	}
	return table
}

// table shows the resolvers in the pods' own files, and the pin that will take their place.
func (o observed) table(opts manifest.Options) *term.Table {
	t := resolverTable{{"pin", cmp.Or(join(o.pin(opts)), "none"), string(snapshot.FromPin)}: {"every node"}}
	for _, list := range o.now(opts) {
		r := row{"own file", join(list.addrs), string(list.from)}
		t[r] = append(t[r], list.node)
	}
	return t.table()
}

// inUse has each replica's resolvers from the file that leads, in the order in which it asks them.
func inUse(answers []answer) resolverTable {
	t := resolverTable{}
	for _, a := range answers {
		var words []string
		for _, r := range a.leading() {
			if r.State == api.Active {
				words = append(words, snapshot.ServerName(r.Address))
			} else if r.State != api.Skipped {
				words = append(words, fmt.Sprintf("%s (%s)", snapshot.ServerName(r.Address), r.State))
			}
		}
		// A node's first answer stands for all, since states may change between two.
		if len(words) > 0 && !slices.Contains(slices.Concat(slices.Collect(maps.Values(t))...), a.node) {
			r := row{"in use", strings.Join(words, " "), sourceName(a.leadingSource())}
			t[r] = append(t[r], a.node)
		}
	}
	return t
}

// table shows how each name resolves now.
func (b baseline) table(names []name) *term.Table {
	table := term.NewTable("NAME", "FROM", "NOW")
	for _, n := range names {
		all := about(b.answers, n.text)
		failing := slices.DeleteFunc(slices.Clone(all), answer.resolves)
		switch {
		case len(all) == 0:
			table.Row(term.Plain, n.text, n.from, "could not be asked")
		case len(failing) == 0:
			table.Row(term.Plain, n.text, n.from, "resolves")
		case len(failing) == len(all):
			table.Row(term.Plain, n.text, n.from, snapshot.Failure(failing[0].Answer))
		default:
			table.Row(term.Plain, n.text, n.from, "resolves, but not on "+failing[0].node)
		}
	}
	return table
}
