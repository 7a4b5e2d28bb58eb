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

const stays = "a forward to " + etcFile + " cannot become upstreams"

const fromFile snapshot.Evidence = "the server's file"

// resolverList is the resolvers that a CoreDNS on some node has now.
type resolverList struct {
	node  string
	addrs []netip.Addr
	from  snapshot.Evidence
}

// observed is what is known of the resolvers before an install.
type observed struct {
	// nodes lack Read where the disk is out of reach, and ResolvConf where kubelet does not tell.
	nodes []install.Disk
	// pods is what each has in its own resolver file.
	pods       []resolverList
	replicas   []snapshot.Replica
	clusterDNS []netip.Addr
	// following means that CoreDNS already follows the nodes' files.
	following bool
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
		opts.Resolvers.Nameservers = o.defaultPin(now, opts)
	}
	if len(opts.Resolvers.Nameservers) == 0 {
		return opts, errors.New("nothing tells which resolvers CoreDNS has now: give a copy of a node's resolver file with --resolv-conf, or --nameserver; " + manifest.NoResolverHint)
	}
	pin := o.pin(opts)
	if o.following || len(pin) == 0 { // rendering says best why none is usable
		return opts, nil
	}
	if o.keepsForward {
		guessed := !given && len(o.inFiles()) == 0 && len(now) > 0 && now[0].from == snapshot.FromMetrics
		if guessed && len(pin) < resolvconf.LibcLimit { // metrics show only the servers that were asked
			return opts, fmt.Errorf("%s, and would have only %s, which may not be all of its resolvers: give a copy of a node's file with --resolv-conf, or --nameserver", stays, join(pin))
		}
		if err := checkPinForForward(now, pin, given); err != nil {
			return opts, err
		}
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

// checkPinForForward holds the pin to what a forward needs, which asks any of it on every node.
func checkPinForForward(now []resolverList, pin []netip.Addr, given bool) error {
	other := slices.IndexFunc(now, func(list resolverList) bool { return !overlap(list.addrs, now[0].addrs) })
	switch {
	case other >= 0 && !given:
		return fmt.Errorf("%s, and would use one pin on all nodes; but %s has %s, and %s has %s: give resolvers that every node reaches with --nameserver, or install with --no-mounts",
			stays, now[0].node, join(now[0].addrs), now[other].node, join(now[other].addrs))
	case other < 0 && len(now) > 0 && !overlap(pin, now[0].addrs):
		return fmt.Errorf("%s, and would have only %s instead of %s: keep one with --nameserver", stays, join(pin), join(now[0].addrs))
	default:
		return nil
	}
}

// follows reports whether a resolver is in the files that the pod will see.
func (o observed) follows(list resolverList, addr netip.Addr, opts manifest.Options) bool {
	node := o.node(list.node)
	if node.Read != nil {
		return slices.ContainsFunc(nodeFiles(opts), func(file string) bool { return slices.Contains(node.Read(file), addr) })
	}
	return list.from != snapshot.FromPin && seesFileOf(node, opts)
}

// now is the usable part of what the pods tell, or else of what kubelet would give them.
func (o observed) now(opts manifest.Options) (now []resolverList) {
	for _, lists := range [][]resolverList{o.pods, o.inFiles()} {
		for _, list := range lists {
			if list.addrs = o.usable(list.addrs, opts); len(list.addrs) > 0 {
				now = append(now, list)
			}
		}
		if len(now) > 0 {
			break
		}
	}
	return now
}

func (o observed) inFiles() (all []resolverList) {
	for _, node := range o.nodes {
		if node.Read != nil && node.ResolvConf != "" {
			addrs := o.reachableFirst(node.Read(node.ResolvConf))
			all = append(all, resolverList{node.Name, addrs[:min(len(addrs), resolvconf.LibcLimit)], fromFile})
		}
	}
	return all
}

// defaultPin takes each node's first resolver before any node's second, so that all keep one if they can.
// Metrics show only the servers that were asked, so the files may add to them.
func (o observed) defaultPin(now []resolverList, opts manifest.Options) []netip.Addr {
	var addrs []netip.Addr
	for _, lists := range [][]resolverList{now, o.inFiles()} {
		for rank := range resolvconf.LibcLimit {
			for _, list := range lists {
				if rank < len(list.addrs) {
					addrs = append(addrs, list.addrs[rank])
				}
			}
		}
		if len(now) > 0 && now[0].from == snapshot.FromPin {
			break
		}
	}
	opts.Resolvers.Nameservers = o.reachableFirst(addrs)
	return o.pin(opts)
}

// unreachable reports whether every replica shows that it cannot reach a resolver.
func (o observed) unreachable(addr netip.Addr) bool {
	return len(o.replicas) > 0 && !slices.ContainsFunc(o.replicas, func(r snapshot.Replica) bool { return r.WhyUnreachable(addr) == "" })
}

func (o observed) reachableFirst(addrs []netip.Addr) []netip.Addr {
	last := slices.DeleteFunc(slices.Clone(addrs), func(addr netip.Addr) bool { return !o.unreachable(addr) })
	return append(slices.DeleteFunc(slices.Clone(addrs), o.unreachable), last...)
}

func (o observed) pin(opts manifest.Options) []netip.Addr {
	addrs := o.usable(opts.Resolvers.Nameservers, opts)
	return addrs[:min(len(addrs), resolvconf.LibcLimit)]
}

func (o observed) usable(addrs []netip.Addr, opts manifest.Options) []netip.Addr {
	usable, _ := manifest.Pinnable(addrs, slices.Concat(o.clusterDNS, opts.ClusterDNS))
	return usable
}

func overlap(a, b []netip.Addr) bool {
	return slices.ContainsFunc(a, func(addr netip.Addr) bool { return slices.Contains(b, addr) })
}

func join(addrs []netip.Addr) string { return strings.Trim(fmt.Sprint(addrs), "[]") }
