package k3s

import (
	"bytes"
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

// members is what a cluster tells of its machines.
type members struct {
	nodes []corev1.Node
	// authorities are the cluster's root certificates, and empty if they cannot be read.
	authorities [][]byte
	// apiServers are host names. They show the servers that run no agent, and so have no Node.
	apiServers []string
}

// readMembers needs only the nodes. The rest makes the checks sharper, where the user may read it.
func readMembers(ctx context.Context, client *cluster.Client) (m members, err error) {
	if m.nodes, err = client.Nodes(ctx, cluster.Query{}); err != nil {
		return m, err
	}
	if root, err := client.ConfigMap(ctx, "kube-root-ca.crt"); err == nil {
		m.authorities = certificatesIn([]byte(root.Data["ca.crt"]))
	}
	m.apiServers, _ = client.APIServers(ctx)
	return m, nil
}

func certificatesIn(text []byte) (all [][]byte) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		all = append(all, block.Bytes)
	}
	return all
}

// dataDir is k3s's --data-dir, if the manifests folder tells it.
func dataDir(manifestsDir string) (string, bool) {
	return strings.CutSuffix(path.Clean(manifestsDir), "server/manifests")
}

// readAuthority gives the certificate of the cluster that the machine has joined, if any. Those that
// follow it in the file are its issuers, which other clusters may share.
func (n *node) readAuthority(manifestsDir string) []byte {
	dir, ok := dataDir(manifestsDir)
	if !ok {
		return nil
	}
	for _, file := range []string{"server/tls/server-ca.crt", "agent/server-ca.crt"} {
		content, _ := n.Read(path.Join(dir, file)) // without it, the names decide
		if chain := certificatesIn(content); len(chain) > 0 {
			return chain[0]
		}
	}
	return nil
}

// nodeOf finds a machine among the cluster's nodes, or gives nil. Its ID serves where --node-name has given it
// another name, unless clones share the ID.
func nodeOf(nodes []corev1.Node, machine nodefs.Machine) *corev1.Node {
	var sameID []*corev1.Node
	for i, node := range nodes {
		id := node.Status.NodeInfo.MachineID
		if strings.EqualFold(node.Name, machine.Hostname) && (id == machine.ID || id == "" || machine.ID == "") {
			return &nodes[i]
		}
		if machine.ID != "" && id == machine.ID {
			sameID = append(sameID, &nodes[i])
		}
	}
	if len(sameID) != 1 {
		return nil
	}
	return sameID[0]
}

func nameIn(nodes []corev1.Node, machine nodefs.Machine) (name string, found bool) {
	if node := nodeOf(nodes, machine); node != nil {
		return node.Name, true
	}
	return "", false
}

func (m members) vouchesFor(n *node) bool {
	return slices.ContainsFunc(m.authorities, func(root []byte) bool { return bytes.Equal(root, n.authority) })
}

// checkMember refuses a machine of another cluster. Names prove little, since clusters are often built alike.
// hasRun says that k3s has run there; a machine that is new belongs to no cluster yet.
func (m members) checkMember(n *node, hasRun bool) error {
	known := nodeOf(m.nodes, n.machine) != nil
	var reason string
	switch {
	case n.authority != nil && len(m.authorities) > 0 && !m.vouchesFor(n):
		reason = "its server-ca.crt is another cluster's"
	case known:
		return nil
	case nodeOf(m.nodes, nodefs.Machine{Hostname: n.machine.Hostname}) != nil:
		reason = "the node of that name has another machine ID"
	case hasRun && !m.vouchesFor(n):
		reason = "no node has its name or its machine ID"
	default:
		return nil
	}
	return fmt.Errorf("%s (%s) is not of the cluster that the kubeconfig names: %s; see --ssh, --kubeconfig and --context", n, n.machine.Hostname, reason)
}

// checkOneCluster is all that can be told without a cluster.
func (f *fleet) checkOneCluster() error {
	joined := slices.DeleteFunc(f.nodes(), func(n *node) bool { return n.authority == nil })
	for _, n := range joined {
		if !bytes.Equal(n.authority, joined[0].authority) {
			return fmt.Errorf("%s and %s are of different clusters, since their server-ca.crt differ; see --ssh", joined[0], n)
		}
	}
	return nil
}

// appliesNothing knows an agent, or a server that runs only etcd, among the hosts that were given as servers.
func (m members) appliesNothing(s *server) bool {
	if node := nodeOf(m.nodes, s.machine); node != nil {
		return s.missing && !cluster.IsServer(*node)
	}
	return s.missing && m.vouchesFor(s.node)
}

// leftOut names the cluster's servers that were not given. unread counts those that were given and could not be
// read. Names can fail to match, so it is the counts that decide.
func (m members) leftOut(servers []*server, unread int) (names []string) {
	var given, hostnames []string
	nameless := unread
	for _, s := range servers {
		name, found := nameIn(m.nodes, s.machine)
		if given, hostnames = append(given, name), append(hostnames, s.machine.Hostname); !found && !s.missing {
			nameless++
		}
	}
	for _, node := range m.nodes {
		if cluster.IsServer(node) && !slices.Contains(given, node.Name) {
			names = append(names, node.Name)
		}
	}
	if len(names) > nameless {
		return names
	}
	if len(m.apiServers) <= len(servers)+unread {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(m.apiServers), func(name string) bool {
		return slices.ContainsFunc(hostnames, func(hostname string) bool { return strings.EqualFold(hostname, name) })
	})
}

// checkMembers refuses to work on some of a cluster's servers, or on a machine of another cluster.
// A host that applies no manifests is an agent from here on.
func (f *fleet) checkMembers(m members) (notes []string, err error) {
	for _, s := range f.servers {
		err = errors.Join(err, m.checkMember(s.node, s.baseSum != ""))
	}
	for _, agent := range f.agents {
		err = errors.Join(err, m.checkMember(agent, true))
	}
	if err != nil {
		return nil, err
	}
	// With no other host, the folder is more likely to be the wrong one, which a later check says.
	if slices.ContainsFunc(f.servers, func(s *server) bool { return !m.appliesNothing(s) }) {
		f.servers = slices.DeleteFunc(f.servers, func(s *server) bool {
			if !m.appliesNothing(s) {
				return false
			}
			f.agents, notes = append(f.agents, s.node), append(notes, fmt.Sprintf("%s runs only etcd or an agent, so it needs no manifest", s))
			return true
		})
	}
	if names := m.leftOut(f.servers, 0); len(names) > 0 {
		return nil, fmt.Errorf("each server applies its own folder, and these were not given: %s; name every server with --ssh", strings.Join(names, ", "))
	}
	return notes, nil
}
