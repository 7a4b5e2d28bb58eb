package preflight

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/ctl/term"
)

type row struct{ when, addresses, from string }

// resolverTable lets nodes that are alike share a row.
type resolverTable struct {
	rows  []row
	nodes map[row][]string
}

func (t *resolverTable) add(node string, r row) {
	if t.nodes == nil {
		t.nodes = map[row][]string{}
	}
	if t.nodes[r] == nil {
		t.rows = append(t.rows, r)
	}
	if !slices.Contains(t.nodes[r], node) {
		t.nodes[r] = append(t.nodes[r], node)
	}
}

func (t *resolverTable) table() *term.Table {
	table := term.NewTable("RESOLVERS", "NODE", "ADDRESSES", "FROM")
	for _, r := range t.rows {
		table.Row(term.Plain, r.when, term.Some(slices.Sorted(slices.Values(t.nodes[r]))), r.addresses, r.from)
	}
	return table
}

// table shows which resolvers CoreDNS has and will have.
func (o observed) table(opts manifest.Options) *term.Table {
	var t resolverTable
	now := o.now(opts)
	if o.following {
		now = o.usableIn(o.inUse, opts)
	}
	slices.SortStableFunc(now, func(a, b resolverList) int { return cmp.Compare(a.node, b.node) })
	for _, list := range now {
		t.add(list.node, row{"now", join(list.addrs), string(list.from)})
	}
	pin := cmp.Or(join(o.pin(opts)), "none")
	switch {
	case opts.NoMounts && opts.Resolvers.Given():
		t.add("every node", row{"afterwards", pin, string(snapshot.FromPin)})
	case opts.NoMounts:
		for _, list := range now {
			t.add(list.node, row{"afterwards", join(list.addrs), "kubelet"})
		}
	default:
		for _, node := range o.nodes {
			if r := o.afterwards(node, now, opts); r.addresses != "" {
				t.add(node.Name, r)
			}
		}
		t.add("every node", row{"last resort", pin, string(snapshot.FromPin)})
	}
	return t.table()
}

// afterwards has addresses where the node's disk can be read, or a pod on the node has shown them.
func (o observed) afterwards(node install.Disk, now []resolverList, opts manifest.Options) row {
	r := row{when: "afterwards", from: kubeletFile(node)}
	i := slices.IndexFunc(now, func(list resolverList) bool { return list.node == node.Name && list.from != snapshot.FromPin })
	switch {
	case node.Read != nil:
		r.addresses, r.from = cmp.Or(join(o.usable(listedOn(node, opts), opts)), "none"), "the node's files"
	case !seesFileOf(node, opts):
	case len(opts.HostFiles) > 0:
		r.addresses, r.from = "all that the files list", strings.Join(opts.RankedFiles(), " ")
	case i < 0:
		r.addresses = "all that the file lists"
	case o.following:
		r.addresses, r.from = join(now[i].addrs), "the node's files"
	case now[i].from == snapshot.FromEvent:
		r.addresses = join(now[i].addrs) + " and those that kubelet left out"
	default:
		r.addresses = join(now[i].addrs)
	}
	return r
}

// tableInUse shows each replica's resolvers from the file that leads, in the order in which it asks them.
func tableInUse(answers []answer) *term.Table {
	var t resolverTable
	shown := map[string]bool{}
	for _, a := range answers {
		if source := a.leadingSource(); source != "" && !shown[a.node] {
			shown[a.node] = true
			var words []string
			for _, r := range a.listed() {
				if r.Source == source && r.State == api.Active {
					words = append(words, snapshot.ServerName(r.Address))
				} else if r.Source == source {
					words = append(words, fmt.Sprintf("%s (%s)", snapshot.ServerName(r.Address), r.State))
				}
			}
			t.add(a.node, row{"in use", strings.Join(words, " "), sourceName(source)})
		}
	}
	if len(t.rows) == 0 {
		return nil
	}
	return t.table()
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
			table.Row(term.Plain, n.text, n.from, failing[0].failure())
		default:
			table.Row(term.Plain, n.text, n.from, "resolves, but not on "+failing[0].node)
		}
	}
	return table
}
