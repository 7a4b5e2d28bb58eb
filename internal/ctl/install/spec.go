package install

import (
	"cmp"
	"slices"

	"example.com/coredns-upstreams/internal/ctl/stored"
)

// Request is what the user asks of an install.
type Request struct {
	// Spec has only what was given. A list that is empty but not nil clears the saved one.
	stored.Spec
	// NoMountEtc is --mount-etc=false, as opposed to no flag.
	NoMountEtc bool
	// Mounts is --no-mounts=false.
	Mounts bool
	// NoFailover is --failover-nxdomain=false.
	NoFailover bool
	// NoNodeCache is --node-cache=false.
	NoNodeCache      bool
	DryRun, RollBack bool
}

// Merge lets all that was not given keep its saved value.
func (r Request) Merge(saved stored.Spec) stored.Spec {
	given, opts := r.Options, saved.Options
	opts.Image = cmp.Or(given.Image, opts.Image)
	opts.MountEtc = given.MountEtc || opts.MountEtc && !r.NoMountEtc
	opts.NoMounts = given.NoMounts || opts.NoMounts && !r.Mounts
	opts.FailoverNXDOMAIN = given.FailoverNXDOMAIN || opts.FailoverNXDOMAIN && !r.NoFailover
	opts.NodeCache = given.NodeCache || opts.NodeCache && !r.NoNodeCache
	opts.ClusterDNS = or(given.ClusterDNS, opts.ClusterDNS)
	opts.HostFiles = or(given.HostFiles, opts.HostFiles)
	opts.Overlays = or(given.Overlays, opts.Overlays)
	if opts.NodeAgent = cmp.Or(given.NodeAgent, opts.NodeAgent); !opts.NodeAgent.Wanted() {
		opts.NodeAgent = ""
	}
	if given.Resolvers.Given() {
		opts.Resolvers = given.Resolvers
	}
	stillSkipped := slices.DeleteFunc(slices.Clone(saved.SkipNames), func(name string) bool { return slices.Contains(r.Names, name) })
	return stored.Spec{Options: opts, Names: or(r.Names, saved.Names), VerifyNames: saved.VerifyNames, SkipNames: or(r.SkipNames, stillSkipped)}
}

func or[T any](given, saved []T) []T {
	if given == nil {
		return saved
	}
	return given
}
