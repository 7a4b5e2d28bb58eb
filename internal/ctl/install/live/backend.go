// Package live is the back end that patches a cluster's objects, and saves each change in the record.
package live

import (
	"context"
	"slices"

	"k8s.io/client-go/util/retry"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/stored"
)

type backend struct {
	*install.Installer
	given  manifest.Options
	dns    cluster.DNS // as last read
	record stored.Record
	// removed is what an uninstall has changed so far.
	removed []stored.Change
}

// Install installs, upgrades or rolls back, and returns the diff of the whole change.
func Install(ctx context.Context, in *install.Installer, request install.Request) (diff string, err error) {
	b := &backend{Installer: in, given: request.Options}
	return b.locked(ctx, request.DryRun, install.NodePermissions, func(ctx context.Context) (string, error) { return in.Install(ctx, b, request) })
}

// Uninstall takes out of the live objects what Install put in, and returns the diff of the whole change.
func Uninstall(ctx context.Context, in *install.Installer, dryRun bool) (diff string, err error) {
	b := &backend{Installer: in}
	return b.locked(ctx, dryRun, nil, func(ctx context.Context) (string, error) { return in.Uninstall(ctx, b, dryRun) })
}

func (b *backend) locked(ctx context.Context, dryRun bool, needed []cluster.Permission, work func(context.Context) (string, error)) (diff string, err error) {
	err = b.Locked(ctx, dryRun, needed, func(ctx context.Context) (err error) {
		if err = b.open(ctx, dryRun); err == nil {
			diff, err = work(ctx)
		}
		return err
	})
	return diff, err
}

func (b *backend) open(ctx context.Context, dryRun bool) error {
	dns, err := b.Cluster.CoreDNS(ctx)
	if err == nil {
		err = checkPatchable(dns)
	}
	if err == nil && !dryRun && slices.ContainsFunc(dns.Instances, func(i cluster.Instance) bool { return i.Live.Kind == cluster.KindDaemonSet }) {
		err = b.Cluster.Require(ctx, b.Cluster.Permission("patch", "daemonsets.apps"))
	}
	if err != nil {
		return err
	}
	b.record, err = stored.Load(ctx, b.Cluster)
	if live := dns.Instances[0].Image(); b.record.Pending == nil && isOurImage(live, "", b.record.Options.Image) {
		b.record.Options.Image = live
	}
	return err
}

func (b *backend) Read(ctx context.Context) (state install.State, err error) {
	b.dns, err = b.Cluster.CoreDNS(ctx)
	return b.state(), err
}

func (b *backend) state() install.State {
	state := install.StateOf(b.dns)
	state.Record = b.record
	for _, change := range slices.Concat(b.record.Changes, b.pending()) {
		state.Furthest = install.Later(state.Furthest, change.Step)
	}
	return state
}

func (b *backend) Propose(p *install.Proposal) {
	p.DNS, p.ClusterDNS = b.dns, b.dns.ClusterIPs()
	p.Render = func(spec stored.Spec) (manifest.Result, error) {
		return b.render(b.dns, install.Move{Step: p.Last, Last: true, Spec: spec, Obsolete: install.Obsolete(b.record, spec)})
	}
}

func (b *backend) Preview(ctx context.Context, goal install.Move) (install.Preview, error) {
	result, err := b.wanted(b.dns, goal)
	switch {
	case err != nil:
	case goal.Action == install.Apply:
		err = install.CheckRunsUpstreams(result)
		result.Notes = append(result.Notes, b.distributionNotes(ctx, b.dns)...)
	case goal.Action == install.Remove:
		err = checkStock(b.dns, result.Stream)
	}
	if err != nil {
		return install.Preview{}, err
	}
	if b.Progress.Note(result.Notes...); goal.Action == install.Remove {
		b.NoteLosses(ctx, b.dns, b.record.Saved().Options)
	}
	return install.Preview{Diff: manifest.Diff(b.dns.Objects, result.Stream)}, nil
}

// Apply patches the objects one by one, ConfigMaps first, and lets each workload roll out before the next.
func (b *backend) Apply(ctx context.Context, m install.Move) error {
	if m.Saves() {
		b.record = m.Save(b.record)
		return stored.Save(ctx, b.Cluster, b.record)
	}
	if m.Action != install.Apply && len(b.toUndo(m)) == 0 {
		return nil
	}
	dns, err := b.Cluster.CoreDNS(ctx)
	if err != nil {
		return err
	}
	for _, object := range dns.Objects.Objects() {
		if err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return b.patch(ctx, m, object.Ref()) }); err != nil {
			return err
		}
		i := slices.IndexFunc(dns.Instances, func(i cluster.Instance) bool { return i.Workload.Ref() == object.Ref() })
		if i >= 0 && m.Step != manifest.Drain {
			if err := b.AwaitMove(ctx, m, dns.Instances[i].Live); err != nil {
				return err
			}
		}
	}
	return nil
}

// patch reads the objects anew, so no edit made meanwhile is lost.
func (b *backend) patch(ctx context.Context, m install.Move, ref manifest.Ref) error {
	dns, err := b.Cluster.CoreDNS(ctx)
	if err != nil {
		return err
	}
	wanted, err := b.wanted(dns, m)
	if err != nil {
		return err
	}
	changes, err := manifest.Changes(dns.Objects, wanted.Stream)
	i := slices.IndexFunc(changes, func(change manifest.Change) bool { return change.Ref == ref })
	if err != nil || i < 0 {
		return err
	}
	objects := dns.Objects.Objects()
	before := objects[slices.IndexFunc(objects, func(o *manifest.Object) bool { return o.Ref() == ref })]
	patch := cluster.Patch{Kind: cluster.Kind(ref.Kind), Name: ref.Name, JSON: changes[i].Patch}
	if patch.Kind == cluster.KindConfigMap { // a Corefile is one field, so its patch would replace an edit
		if patch, err = patch.IfUnchanged(before.GetResourceVersion()); err != nil {
			return err
		}
	}
	// What is saved must be what the server will store, defaults included, or it would pass for an edit.
	after, err := b.Cluster.DryRunPatch(ctx, patch)
	if err != nil {
		return err
	}
	change, changed := newChange(m.Step, &before.Unstructured, after)
	if !changed {
		return nil
	}
	if b.remember(m, change); m.Action == install.Apply {
		if err := stored.Save(ctx, b.Cluster, b.record); err != nil {
			return err
		}
	}
	b.Progress.Sayf("  patching %s", ref)
	return b.Cluster.Apply(ctx, patch)
}
