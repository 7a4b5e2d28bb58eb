package k3s

import (
	"context"
	"path"
	"strings"
	"time"

	"example.com/coredns-upstreams/internal/ctl/nodefs"
	"example.com/coredns-upstreams/internal/ctl/term"
)

// Hosts says where k3s's disks are.
type Hosts struct {
	Servers, Agents []nodefs.Host
	Dir             string
	// Unnamed says that the user has named no server: Servers is this machine, unless an install has saved others.
	Unnamed, DirGiven bool
	// savedAgents may hold an archive, or may have gone.
	savedAgents []nodefs.Host
}

// fleet is every node that a command works on.
type fleet struct {
	// members is empty without a cluster.
	members
	servers []*server
	agents  []*node
	dir     string
	shells  []*nodefs.Shell
}

// open logs in to the hosts one after the other, since each may ask for a password. It tells of each that
// it cannot read, or that is of another cluster.
func (f *fleet) open(ctx context.Context, hosts Hosts, lock bool) (states []ServerState, failures []error) {
	f.dir = hosts.Dir
	for _, host := range hosts.Servers {
		s := &server{dir: f.dir, backup: ".bak-" + time.Now().UTC().Format("20060102T150405Z")}
		var err error
		if s.node, err = f.logIn(ctx, host); err == nil {
			err = s.read(lock)
		}
		if err != nil {
			states, failures = append(states, ServerState{Server: host.String(), State: stateUnknown}), append(failures, err)
		} else {
			states, f.servers = append(states, s.state()), append(f.servers, s)
		}
	}
	for _, host := range hosts.Agents {
		if err := f.addAgent(ctx, host); err != nil {
			failures = append(failures, err)
		}
	}
	return states, append(failures, f.sortOut()...)
}

// logIn keeps the shell until the fleet is closed.
func (f *fleet) logIn(ctx context.Context, host nodefs.Host) (*node, error) {
	shell, err := nodefs.Open(ctx, host)
	if err != nil {
		return nil, err
	}
	f.shells = append(f.shells, shell)
	n := &node{shell, f.readAuthority(shell)}
	if f.nodes == nil && f.authorities == nil && n.authority != nil { // without a cluster, the first machine speaks for it
		f.authorities = [][]byte{n.authority}
	}
	return n, nil
}

func (f *fleet) addAgent(ctx context.Context, host nodefs.Host) error {
	agent, err := f.logIn(ctx, host)
	if err != nil {
		return err
	}
	if err = f.checkMember(agent, false); err == nil {
		f.agents = append(f.agents, agent)
	}
	return err
}

// inDataDir gives a path under k3s's --data-dir. It is empty unless the manifests folder tells where that is.
func (f *fleet) inDataDir(name string) string {
	if dir, ok := strings.CutSuffix(path.Clean(f.dir), "server/manifests"); ok {
		return dir + name
	}
	return ""
}

func (f *fleet) all() (nodes []*node) {
	for _, s := range f.servers {
		nodes = append(nodes, s.node)
	}
	return append(nodes, f.agents...)
}

func (f *fleet) close() {
	for _, shell := range f.shells {
		shell.Close()
	}
}

// ServerState is what one server's folder makes k3s apply.
type ServerState struct {
	Server string `json:"server"`
	// State is a step's name, or one of the constants below.
	State  string     `json:"state"`
	Image  string     `json:"image"`
	SHA256 nodefs.Sum `json:"sha256"`
}

// The states of a ServerState that are not steps. They appear in JSON, so they never change.
const (
	stateStock   = "stock"
	stateNothing = "nothing" // no folder, no coredns.yaml, or only the skip file
	stateEdited  = "edited"
	stateUnknown = "unknown"
)

func (s *server) state() ServerState {
	switch {
	case s.unsure:
		return ServerState{Server: s.String(), State: stateUnknown}
	case s.ours.edited():
		return ServerState{s.String(), stateEdited, "", s.ourSum}
	case s.ours != nil:
		return ServerState{s.String(), string(s.ours.Step), imageIn(s.ours.body), s.ourSum}
	case s.skipSum == "" && s.baseSum != "":
		return ServerState{s.String(), stateStock, imageIn(s.base), s.baseSum}
	default:
		return ServerState{Server: s.String(), State: stateNothing}
	}
}

// StateTable shows which server holds what.
func StateTable(states []ServerState) *term.Table {
	table := term.NewTable("SERVER", "HOLDS", "IMAGE", "SHA-256")
	for _, h := range states {
		table.Row(term.Plain, h.Server, h.State, h.Image, string(h.SHA256))
	}
	return table
}
