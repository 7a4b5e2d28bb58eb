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
	needed := slices.Clone(install.NodePermissions)
	if request.Archives != nil {
		needed, request.Options.Image = append(needed, labelPermission), request.Archives.image
	}
	b := &backend{Installer: in, request: request}
	defer b.close()
	if err := b.open(ctx, hosts, needed...); err != nil {
		return Outcome{}, err
	}
	return b.outcome(b.install(ctx))
}

func (b *backend) install(ctx context.Context) (diff string, err error) {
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
		b.Progress.Note(disableNote)
	}
	return diff, err
}

// Uninstall goes back step by step through our file, and then hands CoreDNS back to k3s's own.
func Uninstall(ctx context.Context, in *install.Installer, hosts Hosts, request UninstallRequest) (Outcome, error) {
	b := &backend{Installer: in}
	b.request.DryRun, b.request.OverwriteEdits = request.DryRun, request.OverwriteEdits
	defer b.close()
	err := b.open(ctx, hosts, cluster.Permission{Verb: "list", Resource: "nodes"})
	if disabled, ok := errors.AsType[disabledError](err); ok && disabled.other == nil {
		outcome, err := b.outcome(b.removeDisabled(ctx))
		outcome.Disabled = true
		return outcome, err
	}
	if err != nil {
		return Outcome{}, err
	}
	return b.outcome(in.Uninstall(ctx, b, request.DryRun))
}

// open reads and locks every server, so that none is written to unless all can be. It makes sure that they are the
// ones that decide on the cluster's CoreDNS. The logins are one after the other, since each may ask for a password.
func (b *backend) open(ctx context.Context, hosts Hosts, needed ...cluster.Permission) (err error) {
	if b.Cluster != nil && !b.request.DryRun {
		if err := b.Require(ctx, append(needed, cluster.AddOnPermission)...); err != nil {
			return err
		}
	}
	if b.Cluster != nil {
		record, _ := stored.Load(ctx, b.Cluster) // readCluster reports it, once the servers are locked
		if hosts, err = hosts.recallHere(record.Hosts, b.Progress); err != nil {
			return err
		}
	}
	b.dir = hosts.Dir
	for _, host := range hosts.Servers {
		if err := b.addServer(ctx, host, !b.request.DryRun); err != nil {
			return err
		}
	}
	for _, host := range hosts.Agents {
		agent, err := b.logIn(ctx, host)
		if err != nil {
			return err
		}
		b.agents = append(b.agents, agent)
	}
	b.previous = newest(b.servers)
	if b.Cluster == nil {
		err = b.checkOneCluster()
	} else {
		err = b.readCluster(ctx, hosts)
	}
	return cmp.Or(err, checkFolders(b.servers, b.request.From != nil, b.request.OverwriteEdits))
}

func (b *backend) outcome(diff string, err error) (Outcome, error) {
	outcome := Outcome{Diff: diff}
	if err == nil && !b.request.DryRun || b.wrote {
		for _, s := range b.servers {
			outcome.States = append(outcome.States, s.state())
		}
	}
	return outcome, err
}
