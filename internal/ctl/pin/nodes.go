package pin

import (
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/resolvers"
	"example.com/coredns-upstreams/internal/resolvers/resolvconf"
)

// nodeResolvers is what is known of the file that a node's kubelet reads.
type nodeResolvers struct {
	manifest.Resolvers
	// whole says that a replica has read the file. A warning tells only its first three nameservers.
	whole bool
	// overflows says that kubelet warns there.
	overflows bool
	// listed are the servers of all its files; noRoute and down are those that a replica there cannot use.
	listed, noRoute, down []netip.Addr
}

// nodeResolvers leaves out the nodes of which nothing is known.
func (inv *Inventory) nodeResolvers() map[string]*nodeResolvers {
	nodes := map[string]*nodeResolvers{}
	for i := range inv.Pods {
		pod := &inv.Pods[i]
		// A pod's own nameservers would pass for the node's.
		if kept := cluster.AppliedNameservers(inv.warning(pod)); len(kept) > 0 && len(dnsOf(&pod.Spec).nameservers()) == 0 {
			nodes[pod.Spec.NodeName] = &nodeResolvers{Resolvers: manifest.Resolvers{Nameservers: kept}, overflows: true, listed: kept}
		}
	}
	for _, r := range inv.Replicas {
		name := r.Pod.Spec.NodeName
		files := filesOf(r)
		if len(files) == 0 {
			continue
		}
		if nodes[name] == nil {
			nodes[name] = &nodeResolvers{}
		}
		nodes[name].add(r, files, inv.KubeletFiles[name])
	}
	return nodes
}

type nodeFile struct {
	path string
	manifest.Resolvers
}

// filesOf lists the node's files that a replica sees as they are now, by their paths on the node.
func filesOf(r snapshot.Replica) (files []nodeFile) {
	for _, file := range r.Files {
		if path, isNodes := snapshot.OnNode(file.Path); isNodes {
			files = append(files, nodeFile{path, manifest.Resolvers{Nameservers: addressesIn(file.Nameservers), Search: file.Search, Options: file.Options}})
		}
	}
	slices.SortFunc(files, func(a, b nodeFile) int { return strings.Compare(a.path, b.path) })
	return files
}

// add finds kubelet's file by its name, or else by the servers of its warning, or else takes the first
// that is more than a stub.
func (n *nodeResolvers) add(r snapshot.Replica, files []nodeFile, kubeletFile string) {
	isKubelets := func(f nodeFile) bool { return f.path == strings.Replace(kubeletFile, "/var/run/", "/run/", 1) }
	switch {
	case slices.ContainsFunc(files, isKubelets):
	case n.overflows:
		isKubelets = func(f nodeFile) bool { return slices.Equal(firstThree(f.Nameservers), firstThree(n.Nameservers)) }
	case kubeletFile == "":
		isKubelets = func(f nodeFile) bool {
			return slices.ContainsFunc(f.Nameservers, func(addr netip.Addr) bool { return resolvers.Classify(addr) == resolvers.Usable })
		}
	}
	if i := slices.IndexFunc(files, isKubelets); i >= 0 {
		n.Resolvers, n.whole, n.listed = files[i].Resolvers, true, nil
		n.overflows = len(n.Nameservers) > resolvconf.LibcLimit
	}
	for _, file := range files {
		n.listed = slices.Concat(n.listed, file.Nameservers)
	}
	for _, zone := range r.Zones {
		for _, c := range zone.In(api.Down) {
			if c.Reason == api.NoRoute {
				n.noRoute = append(n.noRoute, cluster.AddressIn(c.Address))
			} else {
				n.down = append(n.down, cluster.AddressIn(c.Address))
			}
		}
	}
}

// pinFor gives what kubelet gives the pod, so that no answer changes. Only where that includes a server
// to which the pod has no route does the next one move up.
func (n *nodeResolvers) pinFor(pod *corev1.PodSpec, own []string) []netip.Addr {
	var usable []netip.Addr
	for _, addr := range slices.Concat(n.Nameservers, addressesIn(own)) {
		needsZone := resolvers.Classify(addr) == resolvers.LinkLocal // which a dnsConfig cannot hold
		if !needsZone && !slices.Contains(usable, addr) && (pod.HostNetwork || !slices.Contains(n.noRoute, addr)) {
			usable = append(usable, addr)
		}
	}
	return firstThree(usable)
}

func firstThree(addrs []netip.Addr) []netip.Addr {
	return addrs[:min(len(addrs), resolvconf.LibcLimit)]
}

func addressesIn(texts []string) (addrs []netip.Addr) {
	for _, text := range texts {
		if addr, err := netip.ParseAddr(text); err == nil {
			addrs = append(addrs, addr.Unmap())
		}
	}
	return addrs
}

func texts(addrs []netip.Addr) (all []string) {
	for _, addr := range addrs {
		all = append(all, addr.String())
	}
	return all
}
