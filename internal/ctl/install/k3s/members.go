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

// members is what a cluster tells of its machines.
type members struct {
	// nodes is nil only without a cluster.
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
func readAuthority(shell *nodefs.Shell, manifestsDir string) []byte {
	dir, ok := dataDir(manifestsDir)
	if !ok {
		return nil
	}
	for _, file := range []string{"server/tls/server-ca.crt", "agent/server-ca.crt"} {
		content, _ := shell.Read(path.Join(dir, file)) // without it, the names decide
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

// nameOf is empty for a machine that is no node.
func (m members) nameOf(n *node) string {
	return cmp.Or(nodeOf(m.nodes, n.Machine), &corev1.Node{}).Name
}

func (m members) vouchesFor(n *node) bool {
	return slices.ContainsFunc(m.authorities, func(root []byte) bool { return bytes.Equal(root, n.authority) })
}

// checkMember refuses a machine of another cluster. Names prove little, since clusters are often built alike.
// hasRun says that k3s has run there; a machine that is new belongs to no cluster yet.
func (m members) checkMember(n *node, hasRun bool) error {
	known := nodeOf(m.nodes, n.Machine) != nil
	var reason string
	switch {
	case n.authority != nil && len(m.authorities) > 0 && !m.vouchesFor(n):
		reason = "its server-ca.crt is another cluster's"
	case known:
		return nil
	case nodeOf(m.nodes, nodefs.Machine{Hostname: n.Machine.Hostname}) != nil:
		reason = "the node of that name has another machine ID"
	case hasRun && !m.vouchesFor(n):
		reason = "no node has its name or its machine ID"
	default:
		return nil
	}
	return fmt.Errorf("%s (%s) is not of the cluster that the kubeconfig names: %s; see --ssh, --kubeconfig and --context", n, n.Machine.Hostname, reason)
}

// checkOneCluster is all that can be told without a cluster.
func (f *fleet) checkOneCluster() error {
	joined := slices.DeleteFunc(f.all(), func(n *node) bool { return n.authority == nil })
	for _, n := range joined {
		if !bytes.Equal(n.authority, joined[0].authority) {
			return fmt.Errorf("%s and %s are of different clusters, since their server-ca.crt differ; see --ssh", joined[0], n)
		}
	}
	return nil
}

// appliesNothing knows an agent, or a server that runs only etcd, among the hosts that were given as servers.
func (m members) appliesNothing(s *server) bool {
	if node := nodeOf(m.nodes, s.Machine); node != nil {
		return s.missing && !cluster.IsServer(*node)
	}
	return s.missing && m.vouchesFor(s.node)
}

// leftOut names the cluster's servers that were not given. Names can fail to match, so it is the counts that decide.
func (f *fleet) leftOut() (names []string) {
	nameless := len(f.unread)
	for _, s := range f.servers {
		if f.nameOf(s.node) == "" && !s.missing {
			nameless++
		}
	}
	for _, node := range f.nodes {
		if cluster.IsServer(node) && !slices.ContainsFunc(f.servers, func(s *server) bool { return f.nameOf(s.node) == node.Name }) {
			names = append(names, node.Name)
		}
	}
	if len(names) > nameless {
		return names
	}
	if len(f.apiServers) <= len(f.servers)+len(f.unread) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(f.apiServers), func(name string) bool {
		return slices.ContainsFunc(f.servers, func(s *server) bool { return strings.EqualFold(s.Machine.Hostname, name) })
	})
}

// sortOut drops the servers of another cluster. A host that applies no manifests is an agent from here on.
func (f *fleet) sortOut() (notes []string, foreign []error) {
	// With no other host, the folder is more likely to be the wrong one, which a later check says.
	someApply := slices.ContainsFunc(f.servers, func(s *server) bool { return !f.appliesNothing(s) })
	f.servers = slices.DeleteFunc(f.servers, func(s *server) bool {
		switch err := f.checkMember(s.node, s.baseSum != ""); {
		case err != nil:
			foreign = append(foreign, err)
		case someApply && f.appliesNothing(s):
			f.agents, notes = append(f.agents, s.node), append(notes, fmt.Sprintf("%s runs only etcd or an agent, so it needs no manifest", s))
		default:
			return false
		}
		return true
	})
	return notes, foreign
}

// checkMembers refuses to work on some of a cluster's servers, or on a machine of another cluster.
func (f *fleet) checkMembers() (notes []string, err error) {
	notes, foreign := f.sortOut()
	for _, agent := range f.agents {
		foreign = append(foreign, f.checkMember(agent, true))
	}
	err = errors.Join(foreign...)
	if names := f.leftOut(); err == nil && len(names) > 0 {
		err = fmt.Errorf("each server applies its own folder, and these were not given: %s; name every server with --ssh", strings.Join(names, ", "))
	}
	return notes, err
}
