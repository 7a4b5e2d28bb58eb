package k3s

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/stored"
)

// InstallRequest is what the user asks of Install.
type InstallRequest struct {
	install.Request
	From                       *From
	Archives                   *Archives
	AcceptBase, OverwriteEdits bool
}

// UninstallRequest is what the user asks of Uninstall.
type UninstallRequest struct{ DryRun, OverwriteEdits bool }

// Outcome is what a command did, or with --dry-run would do.
type Outcome struct {
	Diff string
	// States is empty in a dry run, and after a failure that came before the first write.
	States []ServerState
	// Disabled says that k3s runs with --disable=coredns, so an uninstall has only removed our files.
	Disabled bool
}

// Install installs, upgrades or rolls back. Without a Cluster it writes the last step at once.
func Install(ctx context.Context, in *install.Installer, hosts Hosts, request InstallRequest) (Outcome, error) {
	b := &backend{Installer: in, request: request}
	defer b.close()
	return b.outcome(b.install(ctx, hosts))
}

func (b *backend) install(ctx context.Context, hosts Hosts) (diff string, err error) {
	needed := slices.Clone(install.NodePermissions)
	if b.request.Archives != nil {
		needed, b.request.Options.Image = append(needed, labelPermission), b.request.Archives.image
	}
	if err := b.open(ctx, hosts, needed...); err != nil {
		return "", err
	}
	if err := cmp.Or(b.checkManaged(), b.checkServers()); err != nil {
		return "", err
	}
	if !b.request.RollBack {
		if b.base, b.previous, err = chooseBase(b.servers, b.request.From, b.request.AcceptBase); err != nil {
			return "", err
		}
	}
	if err := b.recall(ctx); err != nil {
		return "", err
	}
	b.record.Hosts = b.remember(b.record.Hosts)
	if diff, err = b.Install(ctx, b, b.request.Request); err == nil && b.previous == nil && !b.request.RollBack {
		b.Progress.Note("before you ever start k3s with --disable=coredns, run `upstreamsctl k3s uninstall`: that flag does not disable " + ourName)
	}
	return diff, err
}

// Uninstall goes back step by step through our file, and then hands CoreDNS back to k3s's own.
func Uninstall(ctx context.Context, in *install.Installer, hosts Hosts, request UninstallRequest) (Outcome, error) {
	b := &backend{Installer: in}
	b.request.DryRun, b.request.OverwriteEdits = request.DryRun, request.OverwriteEdits
	defer b.close()
	if err := b.open(ctx, hosts, cluster.Permission{Verb: "list", Resource: "nodes"}); err != nil {
		return Outcome{}, err
	}
	if b.disabledEverywhere() {
		return b.outcome(b.removeDisabled(ctx))
	}
	if err := cmp.Or(b.checkManaged(), b.checkServers()); err != nil {
		return Outcome{}, err
	}
	return b.outcome(in.Uninstall(ctx, b, request.DryRun))
}

// open reads and locks every server, so that none is written to unless all can be.
func (b *backend) open(ctx context.Context, hosts Hosts, needed ...cluster.Permission) (err error) {
	if b.Cluster != nil && !b.request.DryRun {
		if err := b.Require(ctx, append(needed, cluster.AddOnPermission)...); err != nil {
			return err
		}
	}
	if b.Cluster != nil {
		b.Cluster = b.Cluster.Only(deploymentName) // the namespace may hold a CoreDNS of the user's own, too
		if b.members, err = readMembers(ctx, b.Cluster); err != nil {
			return err
		}
		record, _ := stored.Load(ctx, b.Cluster) // it is read again once the servers are locked
		if hosts, err = hosts.recall(record.Hosts, b.Progress); err != nil {
			return err
		}
	}
	if _, failures := b.fleet.open(ctx, hosts, !b.request.DryRun); len(failures) > 0 {
		return errors.Join(failures...)
	}
	for _, host := range hosts.savedAgents {
		if err := b.addAgent(ctx, host); err != nil {
			b.Progress.Note("going on without an agent of the last install: " + err.Error())
		}
	}
	if b.previous = newest(b.servers); b.Cluster != nil {
		b.record, err = stored.Load(ctx, b.Cluster)
	}
	return err
}

func (b *backend) outcome(diff string, err error) (Outcome, error) {
	outcome := Outcome{Diff: diff, Disabled: b.disabledEverywhere()}
	if err == nil && !b.request.DryRun || b.wrote {
		for _, s := range b.servers {
			outcome.States = append(outcome.States, s.state())
		}
	}
	return outcome, err
}
