package pin

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/resolvers"
	"example.com/coredns-upstreams/internal/resolvers/resolvconf"
)

// node is what is known of a node's resolver files.
type node struct {
	*corev1.Node
	// kubeletFile is empty where kubelet has not told.
	kubeletFile string
	// files are those that a replica there sees, by their paths on the node.
	files map[string]state.File
	// kept are the nameservers of kubelet's warning.
	kept []netip.Addr
	// unfit says why its /etc/resolv.conf cannot stand in for kubelet's file. If unsure, that is only not known.
	unfit  string
	unsure bool
}

func (inv *Inventory) readNodes() (nodes []*node) {
	byName := map[string]*node{}
	for i, object := range inv.Nodes {
		file := strings.Replace(inv.KubeletFiles[object.Name], "/var/run/", "/run/", 1)
		byName[object.Name] = &node{Node: &inv.Nodes[i], kubeletFile: file, files: map[string]state.File{}}
		nodes = append(nodes, byName[object.Name])
	}
	for i := range inv.Pods {
		pod := &inv.Pods[i]
		// A pod's own nameservers would pass for the node's.
		if n := byName[pod.Spec.NodeName]; n != nil && n.kept == nil && len(nameserversOf(&pod.Spec)) == 0 {
			n.kept = cluster.AppliedNameservers(inv.warning(pod))
		}
	}
	for _, r := range inv.Replicas {
		if n := byName[r.Pod.Spec.NodeName]; n != nil {
			n.addFiles(r)
		}
	}
	// A node without a replica is taken to be like those whose kubelets read the same file. That of systemd-resolved
	// comes with the stub, unless a node shows otherwise.
	unfitWith := map[string]string{resolvers.ResolvedFile: ""}
	for _, n := range nodes {
		if n.seen() {
			n.unfit = n.compareFiles()
			unfitWith[n.kubeletFile] = cmp.Or(unfitWith[n.kubeletFile], n.unfit)
		}
	}
	for _, n := range nodes {
		switch unfit, known := unfitWith[n.kubeletFile]; {
		case n.Labels[corev1.LabelOSStable] == string(corev1.Windows):
			n.unfit = n.Name + " runs Windows"
		case n.seen(), n.kubeletFile == resolvers.NodeFile, !cluster.NodeReady(n.Node):
		case known:
			n.unfit, n.unsure = unfit, true
		default:
			n.unfit, n.unsure = fmt.Sprintf("nothing shows that /etc/resolv.conf of %s has the resolvers of %s",
				n.Name, cmp.Or(n.kubeletFile, "its kubelet, which did not answer on nodes/proxy")), true
		}
	}
	return nodes
}

func (n *node) addFiles(r snapshot.Replica) {
	for _, zone := range r.Zones {
		for _, source := range zone.Sources {
			if path, isNodes := snapshot.OnNode(source.Path); isNodes && source.State == resolvers.Empty {
				n.files[path] = state.File{}
			}
		}
	}
	for _, file := range r.Files {
		if path, isNodes := snapshot.OnNode(file.Path); isNodes {
			n.files[path] = file
		}
	}
}

// seen reports whether a replica sees both files that a pin swaps.
func (n *node) seen() bool {
	_, etc := n.files[resolvers.NodeFile]
	_, kubelets := n.files[n.kubeletFile]
	return etc && kubelets
}

// compareFiles says why a pod would get other answers from /etc/resolv.conf than from kubelet's file, or is empty.
func (n *node) compareFiles() string {
	etc, kubelets := n.files[resolvers.NodeFile], n.files[n.kubeletFile]
	firstThree := func(f state.File) []string { return f.Nameservers[:min(len(f.Nameservers), resolvconf.LibcLimit)] }
	domains := func(f state.File) []string {
		return slices.DeleteFunc(slices.Clone(f.Search), func(domain string) bool { return domain == "." })
	}
	isStub := slices.Equal(etc.Nameservers, []string{resolvers.ResolvedStub.Addr().String()})
	notBehindStub := func(server string) bool { return !slices.Contains(n.files[resolvers.ResolvedFile].Nameservers, server) }
	begins := slices.Equal(firstThree(kubelets), etc.Nameservers[:min(len(etc.Nameservers), len(firstThree(kubelets)))])
	switch {
	case !begins && (!isStub || slices.ContainsFunc(kubelets.Nameservers, notBehindStub)):
		return fmt.Sprintf("/etc/resolv.conf of %s has other resolvers than kubelet's file", n.Name)
	case !slices.Equal(domains(etc), domains(kubelets)):
		return fmt.Sprintf("/etc/resolv.conf of %s has other search domains than kubelet's file", n.Name)
	}
	return ""
}

// overflows reports whether kubelet warns there.
func (n *node) overflows() bool {
	return len(n.kept) > 0 || len(n.files[n.kubeletFile].Nameservers) > resolvconf.LibcLimit
}

// listsNoneOf is false where nothing is known.
func (n *node) listsNoneOf(servers []string) bool {
	listed := slices.Clone(n.kept)
	for _, file := range n.files {
		for _, server := range file.Nameservers {
			listed = append(listed, cluster.AddressIn(server).WithZone(""))
		}
	}
	return len(listed) > 0 && !slices.ContainsFunc(servers, func(server string) bool { return slices.Contains(listed, cluster.AddressIn(server)) })
}

// nodesOf lists the nodes that the subject's pods have or may get.
func (p *planner) nodesOf(s *subject) []*node {
	return slices.DeleteFunc(slices.Clone(p.nodes), func(n *node) bool {
		return !s.runsOn[n.Name] && (s.workload == nil || s.spec.NodeName != "" && s.spec.NodeName != n.Name || !cluster.MayRunOn(s.spec, n.Node))
	})
}

// whyUnfit names a node whose /etc/resolv.conf no pod may get. Doubt keeps a pin from being made, and ends none.
func whyUnfit(nodes []*node, pinned bool) string {
	if i := slices.IndexFunc(nodes, func(n *node) bool { return n.unfit != "" && (!pinned || !n.unsure) }); i >= 0 {
		return nodes[i].unfit
	}
	return ""
}

// staleOn names a node of the subject that lists nothing of its fixed list, or is empty.
func (p *planner) staleOn(s *subject) string {
	servers := nameserversOf(s.spec)
	sameEverywhere := func(server string) bool {
		addr := cluster.AddressIn(server)
		return resolvers.Classify(addr) != resolvers.Usable || slices.Contains(slices.Concat(p.clusterDNS(), manifest.NodeLocalDNS), addr)
	}
	// Off the host's network, another's dnsPolicy None is most often a choice of other servers.
	if (s.state == ourList || s.state == othersPin && s.spec.HostNetwork) && !s.skipped && !slices.ContainsFunc(servers, sameEverywhere) {
		for _, n := range p.nodesOf(s) {
			if n.listsNoneOf(servers) {
				return n.Name
			}
		}
	}
	return ""
}

func (p *planner) clusterDNS() []netip.Addr {
	return slices.Concat(p.DNS.ClusterIPs(), p.options.ClusterDNS)
}
