package k3s

import (
	"context"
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
}

// fleet is every node that a command works on.
type fleet struct {
	// members is empty without a cluster.
	members
	servers []*server
	agents  []*node
	dir     string
	// unread are the servers that were given and could not be read. Only a status goes on without them.
	unread []string
	shells []*nodefs.Shell
}

// logIn keeps the shell until the fleet is closed.
func (f *fleet) logIn(ctx context.Context, host nodefs.Host) (*node, error) {
	shell, err := nodefs.Open(ctx, host)
	if err != nil {
		return nil, err
	}
	f.shells = append(f.shells, shell)
	return &node{shell, readAuthority(shell, f.dir)}, nil
}

func (f *fleet) addServer(ctx context.Context, host nodefs.Host, lock bool) (err error) {
	s := &server{dir: f.dir, backup: backupMark + time.Now().UTC().Format("20060102T150405Z")}
	if s.node, err = f.logIn(ctx, host); err != nil {
		return err
	}
	if err = s.read(lock); err == nil {
		f.servers = append(f.servers, s)
	}
	return err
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
