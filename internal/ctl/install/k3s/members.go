package k3s

import (
	"bytes"
	"cmp"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/nodefs"
)

// members is what a cluster tells of its machines, and of the file that they applied last.
type members struct {
	// nodes is nil only without a cluster.
	nodes []corev1.Node
	// authorities are the cluster's root certificates, and empty if they cannot be read.
	authorities [][]byte
	// apiServers are host names. They show the servers that run no agent, and so have no Node.
	apiServers []string
	addOn      cluster.AddOn
}

// readMembers needs only the nodes and the AddOn. The rest makes the checks sharper, where the user may read it.
func readMembers(ctx context.Context, client *cluster.Client) (m members, err error) {
	if m.addOn, err = client.AddOn(ctx, addOnName); err != nil {
		return m, err
	}
	if root, err := client.ConfigMap(ctx, "kube-root-ca.crt"); err == nil {
		m.authorities = certificatesIn([]byte(root.Data["ca.crt"]))
	}
	m.apiServers, _ = client.APIServers(ctx)
	m.nodes, err = client.Nodes(ctx, cluster.Query{})
	return m, err
}

func certificatesIn(text []byte) (all [][]byte) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		all = append(all, block.Bytes)
	}
	return all
}

// readAuthority gives the certificate of the cluster that the machine has joined, if any. Those that
// follow it in the file are its issuers, which other clusters may share.
func (f *fleet) readAuthority(shell *nodefs.Shell) []byte {
	for _, name := range []string{"server/tls/server-ca.crt", "agent/server-ca.crt"} {
		content, _ := shell.Read(f.inDataDir(name)) // without it, the names decide
		if chain := certificatesIn(content); len(chain) > 0 {
			return chain[0]
		}
	}
	return nil
}

// nodeOf finds a machine among the cluster's nodes, or gives nil. Its ID serves where --node-name has given it
// another name, unless clones share the ID.
func (m members) nodeOf(machine nodefs.Machine) *corev1.Node {
	var sameID []*corev1.Node
	for i, node := range m.nodes {
		id := node.Status.NodeInfo.MachineID
		if strings.EqualFold(node.Name, machine.Hostname) && (id == machine.ID || id == "" || machine.ID == "") {
			return &m.nodes[i]
		}
		if machine.ID != "" && id == machine.ID {
			sameID = append(sameID, &m.nodes[i])
		}
	}
	if len(sameID) != 1 {
		return nil
	}
	return sameID[0]
}

// nameOf is empty for a machine that is no node.
func (m members) nameOf(n *node) string {
	return cmp.Or(m.nodeOf(n.Machine), &corev1.Node{}).Name
}

// checkMember refuses a machine of another cluster. Clusters are often built alike, so the certificate decides,
// and a Node only where there is none to compare. A new server belongs to no cluster yet.
func (m members) checkMember(n *node, isNew bool) error {
	isNode := m.nodeOf(n.Machine) != nil
	belongs := isNode || isNew || m.nodes == nil
	if n.authority != nil && len(m.authorities) > 0 {
		belongs = slices.ContainsFunc(m.authorities, func(root []byte) bool { return bytes.Equal(root, n.authority) })
	}
	// A cluster that was restored from another's backup has its certificate too.
	if namesake := m.nodeOf(nodefs.Machine{Hostname: n.Machine.Hostname}); !belongs || !isNode && namesake != nil {
		return fmt.Errorf("%s (%s) is of another cluster, by its server-ca.crt or its machine ID; see --ssh, --kubeconfig and --context", n, n.Machine.Hostname)
	}
	return nil
}

// sortOut tells of each server of another cluster. One that has joined and has no manifests folder runs only etcd
// or an agent, and is an agent from here on.
func (f *fleet) sortOut() (foreign []error) {
	f.servers = slices.DeleteFunc(f.servers, func(s *server) bool {
		if err := f.checkMember(s.node, s.baseSum == ""); err != nil {
			foreign = append(foreign, err)
		}
		isAgent := f.nodes != nil && s.missing && s.authority != nil
		if isAgent {
			f.agents = append(f.agents, s.node)
		}
		return isAgent
	})
	return foreign
}

// leftOut names the cluster's servers that were not given. Names can fail to match, so it is the counts that decide.
func (f *fleet) leftOut() []string {
	var serverNodes []string
	for _, node := range f.nodes {
		if cluster.IsServer(node) {
			serverNodes = append(serverNodes, node.Name)
		}
	}
	running := slices.DeleteFunc(slices.Clone(f.servers), func(s *server) bool {
		return s.missing || f.nameOf(s.node) != "" && !slices.Contains(serverNodes, f.nameOf(s.node))
	})
	given := func(name string) bool {
		return slices.ContainsFunc(f.servers, func(s *server) bool { return name == f.nameOf(s.node) || strings.EqualFold(name, s.Machine.Hostname) })
	}
	for _, names := range [][]string{serverNodes, f.apiServers} {
		if others := slices.DeleteFunc(slices.Clone(names), given); len(names) > len(running) && len(others) > 0 {
			return others
		}
	}
	return nil
}

func (f *fleet) checkAllGiven() error {
	if names := f.leftOut(); len(names) > 0 {
		return fmt.Errorf("each server applies its own folder whenever it starts, and these were not given: %s; name every server with --ssh", strings.Join(names, ", "))
	}
	return nil
}

// checkManaged refuses a cluster in which k3s takes CoreDNS neither from its own file nor from ours.
func (f *fleet) checkManaged() error {
	switch disabled, source := slices.IndexFunc(f.servers, f.disablesCoreDNS), path.Base(f.addOn.Source); {
	case f.nodes == nil:
	case disabled >= 0:
		return fmt.Errorf("%s runs k3s with --disable=coredns. Restart it without the flag; or give every server the flag and run `upstreamsctl k3s uninstall`, "+
			"or else %s brings CoreDNS back. For a CoreDNS of your own, use `upstreamsctl install`", f.servers[disabled], ourName)
	case f.addOn.Source == "":
		return errors.New("the cluster has no AddOn coredns, so k3s does not manage its CoreDNS: use `upstreamsctl install`")
	case source != baseName && source != ourName:
		return fmt.Errorf("k3s takes CoreDNS from %s; move its edits to an --overlay, and remove it", f.addOn.Source)
	}
	return nil
}
