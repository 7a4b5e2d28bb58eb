package k3s

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/remote"
	"example.com/coredns-upstreams/internal/term"
)

// Hosts says where k3s's disks are.
type Hosts struct {
	Servers, Agents []remote.Host
	Dir             string
}

// fleet is every node that a command works on.
type fleet struct {
	servers []*server
	agents  []*node
}

// openFleet reads every server, so that none is written to unless all can be. The logins are one after
// the other, since each may ask for a password.
func openFleet(ctx context.Context, hosts Hosts, lock bool) (*fleet, error) {
	f := &fleet{}
	backup := ".bak-" + time.Now().UTC().Format("20060102T150405Z")
	for _, host := range hosts.Servers {
		s, err := openServer(ctx, host, hosts.Dir, lock)
		if err != nil {
			f.close()
			return nil, err
		}
		s.backup, f.servers = backup, append(f.servers, s)
	}
	for _, host := range hosts.Agents {
		agent, err := openNode(ctx, host)
		if err != nil {
			f.close()
			return nil, err
		}
		f.agents = append(f.agents, agent)
	}
	return f, nil
}

func (f *fleet) nodes() (nodes []*node) {
	for _, s := range f.servers {
		nodes = append(nodes, s.node)
	}
	return append(nodes, f.agents...)
}

func (f *fleet) close() {
	for _, n := range f.nodes() {
		n.Close()
	}
}

// Holding is what one server's folder makes k3s apply.
type Holding struct {
	Server string `json:"server"`
	// State is a step's name, or one of the constants below.
	State  string     `json:"state"`
	Image  string     `json:"image"`
	SHA256 remote.Sum `json:"sha256"`
}

// The states of a Holding that are not steps. They appear in JSON, so they never change.
const (
	stateStock   = "stock"
	stateNothing = "nothing" // no folder, no coredns.yaml, or only the skip file
	stateEdited  = "edited"
	stateUnknown = "unknown"
)

func (s *server) holding() Holding {
	h := Holding{Server: s.String()}
	switch {
	case s.unsure:
		h.State = stateUnknown
	case s.ours.edited():
		h.State, h.SHA256 = stateEdited, s.ourSum
	case s.ours != nil:
		h.State, h.SHA256, h.Image = string(s.ours.Step), s.ourSum, imageIn(s.ours.body)
	case s.skipSum == "" && s.baseSum != "":
		h.State, h.SHA256, h.Image = stateStock, s.baseSum, imageIn(s.base)
	default:
		h.State = stateNothing
	}
	return h
}

func (f *fleet) holdings() (all []Holding) {
	for _, s := range f.servers {
		all = append(all, s.holding())
	}
	return all
}

// HoldingsTable shows which server holds what.
func HoldingsTable(holdings []Holding) *term.Table {
	table := term.NewTable("SERVER", "HOLDS", "IMAGE", "SHA-256")
	for _, h := range holdings {
		table.Row(term.Plain, h.Server, h.State, h.Image, string(h.SHA256))
	}
	return table
}

// nameIn finds a machine among the cluster's nodes. Its ID serves where --node-name has given it
// another name, unless clones share the ID.
func nameIn(nodes []corev1.Node, machine remote.Machine) (name string, found bool) {
	var sameID []string
	for _, node := range nodes {
		if strings.EqualFold(node.Name, machine.Hostname) {
			return node.Name, true
		}
		if machine.ID != "" && node.Status.NodeInfo.MachineID == machine.ID {
			sameID = append(sameID, node.Name)
		}
	}
	if len(sameID) != 1 {
		return "", false
	}
	return sameID[0], true
}

// isServer leaves out a node that runs only etcd: it applies no manifests.
func isServer(node corev1.Node) bool {
	_, controlPlane := node.Labels["node-role.kubernetes.io/control-plane"]
	_, master := node.Labels["node-role.kubernetes.io/master"]
	return controlPlane || master
}

// leftOut names the cluster's servers that were not given. Names can fail to match, so it is the count that decides.
func leftOut(nodes []corev1.Node, given int, servers []*server) (names []string) {
	total := 0
	for _, node := range nodes {
		if !isServer(node) {
			continue
		}
		total++
		if !slices.ContainsFunc(servers, func(s *server) bool { name, _ := nameIn(nodes, s.machine); return name == node.Name }) {
			names = append(names, node.Name)
		}
	}
	if total <= given {
		return nil
	}
	return names
}

// checkMembers refuses to work on some of a cluster's servers, or on those of another cluster.
func (f *fleet) checkMembers(nodes []corev1.Node) error {
	if !slices.ContainsFunc(f.servers, func(s *server) bool { _, found := nameIn(nodes, s.machine); return found }) {
		return fmt.Errorf("%s (%s) is no node of the cluster that the kubeconfig names; see --ssh, --kubeconfig and --context", f.servers[0], f.servers[0].machine.Hostname)
	}
	if names := leftOut(nodes, len(f.servers), f.servers); len(names) > 0 {
		return fmt.Errorf("each server applies its own folder, and these were not given: %s; name every server with --ssh", strings.Join(names, ", "))
	}
	return nil
}
