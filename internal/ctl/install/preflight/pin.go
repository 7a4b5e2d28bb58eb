package preflight

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/resolvers/resolvconf"
)

// resolverList is the resolvers that a CoreDNS on some node has now.
type resolverList struct {
	node  string
	addrs []netip.Addr
	// pinned says that they come from its dnsConfig, and not from kubelet.
	pinned bool
}

// observed is what is known of the resolvers before an install.
type observed struct {
	// nodes lack Read where the disk is out of reach, and ResolvConf where kubelet does not tell.
	nodes []install.Disk
	// pods is what each has in its own resolver file.
	pods       []resolverList
	replicas   []snapshot.Replica
	clusterDNS []netip.Addr
	// installed means that this is an upgrade, and following that CoreDNS has the mounts too.
	installed, following bool
	// keepsForward means that some forward cannot be converted, and will have only the pin.
	keepsForward bool
}

func (o observed) node(name string) install.Disk {
	if i := slices.IndexFunc(o.nodes, func(node install.Disk) bool { return node.Name == name }); i >= 0 {
		return o.nodes[i]
	}
	return install.Disk{Name: name}
}

// choosePin fills in the pin if none was given, and fails if CoreDNS would lose a resolver.
// Without mounts a pin would be all that the pods have, so they keep what kubelet gives each.
func (o observed) choosePin(opts manifest.Options) (manifest.Options, error) {
	given := opts.Resolvers.Given()
	if opts.Resolvers.None || opts.NoMounts && !given {
		return opts, nil
	}
	now := o.now(opts)
	if !given {
		opts.Resolvers.Nameservers = firstThree(o.reachableFirst(byRank(now)))
	}
	if len(opts.Resolvers.Nameservers) == 0 {
		return opts, errors.New("nothing tells which resolvers CoreDNS has now: give a copy of a node's resolver file with --resolv-conf, or --nameserver; " + manifest.NoResolverHint)
	}
	pin := firstThree(o.usable(opts.Resolvers.Nameservers, opts))
	if o.following || len(pin) == 0 { // rendering says best why none is usable
		return opts, nil
	}
	if o.keepsForward && len(now) > 0 && !o.servesForward(pin, now, given) {
		return opts, fmt.Errorf("a forward to %s cannot become upstreams, and would have only the pin, %s, on all nodes. CoreDNS has %s: "+
			"give resolvers that every node reaches with --nameserver, or install with --no-mounts", etcFile, join(pin), join(byRank(now)))
	}
	for _, list := range now {
		for _, addr := range list.addrs {
			if !slices.Contains(pin, addr) && !o.unreachable(addr) && !o.follows(list, addr, opts) {
				return opts, fmt.Errorf("CoreDNS on %s would lose its resolver %s: keep it with --nameserver %[2]s", list.node, addr)
			}
		}
	}
	return opts, nil
}

// servesForward holds a pin to what a forward needs, which asks any of it on every node.
func (o observed) servesForward(pin []netip.Addr, now []resolverList, given bool) bool {
	shares := func(addrs []netip.Addr) bool {
		return slices.ContainsFunc(addrs, func(addr netip.Addr) bool { return slices.Contains(now[0].addrs, addr) })
	}
	if slices.ContainsFunc(now, func(list resolverList) bool { return !shares(list.addrs) }) { // only the user knows what all sites reach
		return given
	}
	// Metrics show only the servers that were asked.
	whole := given || now[0].pinned || len(pin) == resolvconf.LibcLimit || o.node(now[0].node).Read != nil
	return whole && shares(pin)
}

// follows reports whether a resolver is in the files that the pod will see.
func (o observed) follows(list resolverList, addr netip.Addr, opts manifest.Options) bool {
	node := o.node(list.node)
	if node.Read != nil {
		return slices.ContainsFunc(nodeFiles(opts), func(file string) bool { return slices.Contains(node.Read(file), addr) })
	}
	// A dnsConfig of the user's own need not come from the node. Ours did.
	return (!list.pinned || o.installed) && seesFileOf(node, opts)
}

// now is the usable part of what the pods tell. Metrics show only the servers that were asked, so unless the pods
// have a pin, what kubelet would give them follows.
func (o observed) now(opts manifest.Options) (now []resolverList) {
	add := func(list resolverList) {
		if list.addrs = o.usable(list.addrs, opts); len(list.addrs) > 0 {
			now = append(now, list)
		}
	}
	for _, list := range o.pods {
		add(list)
	}
	podsTell := len(now) > 0
	for _, node := range o.nodes {
		if node.Read != nil && node.ResolvConf != "" && (!podsTell || !now[0].pinned && kubeletFile(node) != "") {
			add(resolverList{node: node.Name, addrs: firstThree(o.reachableFirst(node.Read(node.ResolvConf)))})
		}
	}
	return now
}

// byRank takes each node's first resolver before any node's second, so that all keep one in the pin if they can.
func byRank(lists []resolverList) (addrs []netip.Addr) {
	for rank := range resolvconf.LibcLimit {
		for _, list := range lists {
			if rank < len(list.addrs) && !slices.Contains(addrs, list.addrs[rank]) {
				addrs = append(addrs, list.addrs[rank])
			}
		}
	}
	return addrs
}

// unreachable reports whether every replica shows that it cannot reach a resolver.
func (o observed) unreachable(addr netip.Addr) bool {
	return len(o.replicas) > 0 && !slices.ContainsFunc(o.replicas, func(r snapshot.Replica) bool { return r.WhyUnreachable(addr) == "" })
}

func (o observed) reachableFirst(addrs []netip.Addr) []netip.Addr {
	last := slices.DeleteFunc(slices.Clone(addrs), func(addr netip.Addr) bool { return !o.unreachable(addr) })
	return append(slices.DeleteFunc(slices.Clone(addrs), o.unreachable), last...)
}

func firstThree(addrs []netip.Addr) []netip.Addr {
	return addrs[:min(len(addrs), resolvconf.LibcLimit)]
}

func (o observed) usable(addrs []netip.Addr, opts manifest.Options) []netip.Addr {
	usable, _ := manifest.Pinnable(addrs, slices.Concat(o.clusterDNS, opts.ClusterDNS))
	return usable
}

func join(addrs []netip.Addr) string { return strings.Trim(fmt.Sprint(addrs), "[]") }
