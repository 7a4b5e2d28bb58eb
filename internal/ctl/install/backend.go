package install

import (
	"context"
	"net/netip"
	"slices"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/ctl/stored"
)

// Backend is where an install is kept. It holds its lock before the Installer gets it, and decides nothing.
type Backend interface {
	// Read gives the state as it is now.
	Read(context.Context) (State, error)
	// Propose fills in what the checks need to know of the cluster and the nodes.
	Propose(*Proposal)
	// Preview changes nothing. It fails if the goal, the last move of a plan that changes CoreDNS, is out of reach.
	Preview(ctx context.Context, goal Move) (Preview, error)
	// Apply makes a move that changes CoreDNS or the Record, and awaits the rollouts that it starts.
	Apply(context.Context, Move) error
}

// Preview is what a plan would do.
type Preview struct {
	Diff string
	// HasAgent says that the diff covers the node agent's DaemonSet.
	HasAgent bool
	// First and Last are the back end's own steps around the plan. They are never rolled back.
	First, Last []Step
}

// Step is some work, with the wait for it. Taking it again is harmless.
type Step struct {
	Name string // empty for one that is not shown
	Take func(context.Context) error
}

// StoreError is a part of the store that could not be written to. Going on without it, in either
// direction, would leave the parts more than one step apart. So it ends a command where it is.
type StoreError struct{ Err error }

func (e StoreError) Error() string {
	return e.Err.Error() + "\nDNS is not affected. Fix that server and run the command again"
}

// Checks decide whether an install may begin, and whether it may stay.
type Checks interface {
	// Before runs before the first change, also in a dry run. It gives the spec to install, or stops the command.
	Before(context.Context, Proposal) (stored.Spec, error)
	// Trial judges pods that have the change, and get no queries. An error stops the install before a real pod has it.
	Trial(context.Context, []snapshot.Replica, stored.Spec) error
	// After runs after each rollout. An error rolls the install back.
	After(ctx context.Context, last bool, spec stored.Spec) error
}

// Proposal is an install that has not begun.
type Proposal struct {
	Spec    stored.Spec
	Request Request
	// Installed means that CoreDNS follows the nodes' files already.
	Installed bool
	// Last is the step with which it will end.
	Last manifest.Step
	// Resumed means that an earlier command has begun the install.
	Resumed bool
	// DNS is empty without a cluster.
	DNS        cluster.DNS
	ClusterDNS []netip.Addr
	Disks      []Disk
	// Render gives the objects as a spec would leave them. The spec needs its pin.
	Render func(stored.Spec) (manifest.Result, error)
}

// Disk is a machine whose files can be read.
type Disk struct {
	// Name is that of its Node, if it has one.
	Name string
	// ResolvConf is what its kubelet would read by default. It is empty for a Node, whose kubelet can be asked.
	ResolvConf string
	// Read gives a file's nameservers.
	Read func(path string) []netip.Addr
}

// StateOf goes by the marks that an install saved in the objects, so no later default makes it look unfinished.
func StateOf(dns cluster.DNS) State {
	every := func(holds func(cluster.Instance) bool) bool {
		return len(dns.Instances) > 0 && !slices.ContainsFunc(dns.Instances, func(i cluster.Instance) bool { return !holds(i) })
	}
	state := State{Reached: Stock, Furthest: Stock, Drains: dns.Applied(manifest.Drain)}
	state.Directive = every(func(i cluster.Instance) bool { return i.Applied(manifest.Plugin) })
	if every(cluster.Instance.Patched) {
		state.Reached, state.Whole = manifest.Image, state.Directive || every(cluster.Instance.ReplacesForward)
		if state.Directive || every(func(i cluster.Instance) bool { return i.Template.Annotations[manifest.ChecksumAnnotation] != "" }) {
			state.Reached = manifest.Plugin
		}
	}
	return state
}
