package k3s

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/aymanbagabas/go-udiff"

	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/stored"
	"example.com/coredns-upstreams/internal/resolvers"
)

func (b *backend) Propose(p *install.Proposal) {
	p.DNS, p.ClusterDNS = b.dns, b.dns.ClusterIPs()
	if b.Cluster == nil {
		p.Installed, p.ClusterDNS = b.previous != nil, []netip.Addr{b.specFor(p.Spec).ClusterIP}
	}
	for _, s := range b.servers {
		if name := b.nameOf(s.node); name != "" {
			p.Disks = append(p.Disks, install.Disk{Name: name, Read: s.nameservers})
		} else if s.baseSum != "" { // otherwise k3s has not run there, and it may be no node at all
			p.Disks = append(p.Disks, install.Disk{Name: s.String(), ResolvConf: s.kubeletFile(), Read: s.nameservers})
		}
	}
	p.Render = func(spec stored.Spec) (manifest.Result, error) { return b.specFor(spec).render(p.Last) }
}

// specFor adds what only k3s needs.
func (b *backend) specFor(wanted stored.Spec) Spec {
	var saved Spec
	if b.previous != nil {
		saved = b.previous.Spec
	}
	base, _ := parseBase(baseName, b.base) // rendering reports it
	spec := Spec{Serial: saved.Serial, Base: b.base, Options: wanted.Options, ClusterIP: cmp.Or(b.liveClusterIP(base), saved.ClusterIP, base.clusterIP)}
	spec.LeaveForward = !b.previous.writesDirective()
	if b.request.Archives != nil {
		spec.NodeLabel = b.request.Archives.label()
	} else if spec.Options.Image == saved.Options.Image {
		spec.NodeLabel = saved.NodeLabel
	}
	if !spec.sameAs(saved) {
		spec.Serial++
		if file := newest(b.servers); file != nil {
			spec.Serial = max(spec.Serial, file.Spec.Serial+1)
		}
	}
	return spec
}

func (b *backend) Preview(ctx context.Context, goal install.Move) (preview install.Preview, err error) {
	if b.Cluster != nil && !b.request.OverwriteEdits {
		if err := b.checkLiveCorefile(); err != nil {
			return preview, err
		}
	}
	switch {
	case goal.Action == install.Apply:
		if err = b.prepare(goal.Spec, goal.Level); err == nil {
			preview.First, err = b.copySteps(b.spec.NodeLabel)
		}
	case goal.Level == install.Stock:
		err = b.checkWayBack()
	}
	if err != nil {
		return preview, err
	}
	if goal.Action == install.Remove {
		if preview.Last = []install.Step{{Name: "archives", Take: b.sweep}}; b.previous != nil {
			b.NoteLosses(ctx, b.dns, b.previous.Spec.Options)
		}
	}
	file, err := b.fileFor(goal)
	preview.Diff, preview.HasAgent = b.diffTo(file), true
	return preview, err
}

// prepare makes sure that k3s can take the spec.
func (b *backend) prepare(wanted stored.Spec, last manifest.Step) error {
	b.spec = b.specFor(wanted)
	switch {
	case wanted.Options.NodeCache && b.spec.NodeLabel != "":
		return manifest.ErrNotPullable
	case b.Cluster == nil && (b.request.Options.NodeCache || b.request.NoNodeCache):
		return errors.New("--node-cache restarts the caches through the API server, so it does not go with --no-wait")
	}
	final, err := b.spec.render(last)
	if err != nil {
		return err
	}
	inForce := b.base
	if b.previous.whole() && (b.Cluster == nil || install.StateOf(b.dns).Whole) {
		inForce = b.previous.body
	}
	if err := cmp.Or(install.CheckRunsUpstreams(final), checkNothingReplaced(inForce, final.Stream)); err != nil {
		return err
	}
	b.Progress.Note(final.Notes...)
	return nil
}

// checkWayBack finds the base that k3s will apply, and makes sure that the cluster can take it.
func (b *backend) checkWayBack() (err error) {
	if b.base, err = commonBase(b.servers); err != nil {
		return err
	}
	base, _ := parseBase(baseName, b.base) // commonBase has checked it, unless there is none
	switch live := b.liveClusterIP(base); {
	case b.base == "":
		return fmt.Errorf("no server has a %s to go back to; k3s writes it when it starts", baseName)
	case live.IsValid() && live != base.clusterIP:
		return fmt.Errorf("%s gives the Service the clusterIP %s, but it has %s and cannot change: start k3s on every server with --cluster-dns=%[3]s first",
			baseName, base.clusterIP, live)
	case b.previous == nil && install.StateOf(b.dns).Reached != install.Stock:
		return errNoFile
	}
	return install.CheckImports(b.dns)
}

var errNoFile = errors.New("the cluster runs our image, but no server has a readable " + ourName + " to lead it back: run `upstreamsctl k3s install` first")

// fileFor gives what the servers are to hold after a move. It is nil for their own base.
func (b *backend) fileFor(m install.Move) (*Generated, error) {
	spec, file := b.spec, b.previous
	switch {
	case m.Level == install.Stock:
		return nil, nil
	case m.Action == install.Apply && m.Step != m.Level:
		// Old pods may reload the new Corefile, and do not see its new files. So it names the old ones too for now.
		spec.OldFiles = slices.DeleteFunc(slices.Clone(m.Obsolete.HostFiles), func(old string) bool { return slices.Contains(spec.Options.HostFiles, old) })
	case m.Action == install.Apply:
	case m.Upgrade && b.working == nil:
		return nil, errNoFile
	case m.Upgrade:
		spec, file, m.Level = b.working.Spec, b.working, b.working.Step
	default:
		if m.Action == install.RollBack {
			file = newest(b.servers)
		}
		if file == nil {
			return nil, errNoFile
		}
		if spec = file.Spec; m.Level == manifest.Drain {
			spec.Base = b.base // the stock pod is made from today's base, so that k3s's own file will restart nothing
		}
	}
	if file != nil && file.Step == m.Level && file.Spec.sameAs(spec) && !file.edited() {
		return file, nil // byte for byte, whichever version wrote it
	}
	return generate(spec, m.Level)
}

// diffTo shows the change for the first server that has one.
func (b *backend) diffTo(file *Generated) string {
	name, wanted := baseName, b.base
	if file != nil {
		name, wanted = ourName, file.body
	}
	for _, s := range b.servers {
		oldName, old := baseName, s.base
		if s.ours != nil {
			oldName, old = ourName, s.ours.body
		}
		if diff := udiff.Unified(s.String()+": "+oldName, s.String()+": "+name, old, wanted); diff != "" {
			return diff
		}
	}
	return ""
}

// kubeletFile is what k3s gives kubelet unless it was started with --resolv-conf.
func (n *node) kubeletFile() string {
	for _, file := range []string{"/etc/resolv.conf", "/run/systemd/resolve/resolv.conf"} {
		addrs := n.nameservers(file)
		if len(addrs) > 0 && !slices.ContainsFunc(addrs, func(addr netip.Addr) bool { return resolvers.Classify(addr) != resolvers.Usable }) {
			return file
		}
	}
	return ""
}
