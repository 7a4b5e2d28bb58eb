package k3s

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/nodefs"
	"example.com/coredns-upstreams/internal/ctl/stored"
)

// backend makes a move by writing a file to every server and waiting until k3s has applied it.
type backend struct {
	*install.Installer
	fleet
	request InstallRequest
	// These are empty with --no-wait.
	dns    cluster.DNS // as last read
	record stored.Record

	// base is the coredns.yaml that this command patches, or goes back to.
	base string
	// previous is the file whose options carry over, and working the one that a failed upgrade returns to.
	previous, working *Generated
	// spec is what Preview has made of the wanted one.
	spec Spec
	// wrote is set once a server may have been changed.
	wrote bool
}

var errNoAddOn = errors.New("the cluster has no AddOn coredns, so k3s does not manage its CoreDNS: use `upstreamsctl install`")

// readCluster gives a disabledError only for servers that are all of this cluster.
func (b *backend) readCluster(ctx context.Context, hosts Hosts) (err error) {
	b.Cluster = b.Cluster.Only(deploymentName) // the namespace may hold a CoreDNS of the user's own, too
	if b.members, err = readMembers(ctx, b.Cluster); err != nil {
		return err
	}
	disabled := checkEnabled(b.servers, b.nodes)
	if disabled == nil {
		if err := b.checkAddOn(ctx); err != nil {
			return err
		}
	}
	notes, err := b.checkMembers()
	if err != nil {
		return err
	}
	b.Progress.Note(notes...)
	if b.record, err = stored.Load(ctx, b.Cluster); err != nil {
		return err
	}
	if hosts.Unnamed {
		b.Progress.Note(b.addSavedAgents(ctx, hosts, b.record.Hosts)...)
	}
	if disabled != nil {
		return disabled
	}
	b.dns, err = b.Cluster.CoreDNS(ctx)
	return err
}

func (b *backend) checkAddOn(ctx context.Context) error {
	addOn, err := b.Cluster.AddOn(ctx, addOnName)
	if apierrors.IsNotFound(err) {
		return errNoAddOn
	}
	if source := path.Base(addOn.Source); err == nil && source != baseName && source != ourName {
		return fmt.Errorf("k3s takes CoreDNS from %s; move its edits to an --overlay, and remove it", addOn.Source)
	}
	return err
}

// liveClusterIP is that of the Service which the base names. It is not valid if there is none.
func (b *backend) liveClusterIP(base addOn) (addr netip.Addr) {
	for _, instance := range b.dns.Instances {
		if i := slices.IndexFunc(instance.Services, func(s corev1.Service) bool { return s.Name == base.service.Name }); i >= 0 {
			addr, _ = netip.ParseAddr(instance.Services[i].Spec.ClusterIP)
		}
	}
	return addr
}

func (b *backend) Apply(ctx context.Context, m install.Move) error {
	if m.Saves() {
		b.record = m.Save(b.record)
		if p := b.record.Pending; p != nil && p.Upgrade && b.working != nil {
			p.K3sFile = b.working.text
		}
		return stored.Save(ctx, b.Cluster, b.record)
	}
	file, err := b.fileFor(m)
	if err != nil {
		return err
	}
	if b.Cluster == nil {
		return b.write(file, false)
	}
	before, err := b.Cluster.CoreDNS(ctx)
	if err != nil {
		return err
	}
	if err := b.putInForce(ctx, file); err != nil {
		return err
	}
	// The step drain restarts pods only where the base is a new one.
	after, err := b.Cluster.CoreDNS(ctx)
	if err != nil || m.Step == manifest.Drain && equality.Semantic.DeepEqual(before.Instances[0].Template, after.Instances[0].Template) {
		return err
	}
	return b.AwaitMove(ctx, m, after.Instances[0].Live)
}

// write makes every server hold the file, or its own base if that is nil.
func (b *backend) write(file *Generated, touch bool) (err error) {
	b.wrote = true
	for _, s := range b.servers {
		if file == nil {
			err = s.release()
		} else {
			err = s.hold(file, touch)
		}
		if err != nil {
			return install.StoreError{Err: err}
		}
	}
	return nil
}

// putInForce writes, and waits until the AddOn has the checksum of what was written.
func (b *backend) putInForce(ctx context.Context, file *Generated) error {
	applied := func(ctx context.Context) (bool, error) {
		addOn, err := b.Cluster.AddOn(ctx, addOnName)
		sum := nodefs.Sum(addOn.Checksum)
		if file != nil {
			return sum == file.sum(), err
		}
		return sum != "" && slices.ContainsFunc(b.servers, func(s *server) bool { return s.baseSum == sum }), err
	}
	already, err := applied(ctx)
	if err != nil {
		return err
	}
	if err := b.write(file, !already); err != nil {
		return err
	}
	return b.Until(ctx, "k3s to apply it", func(ctx context.Context) error {
		if done, err := applied(ctx); done || err != nil {
			return err
		}
		if warning := b.Cluster.AddOnWarning(ctx, addOnName); warning != "" {
			return errors.New("it looks every 15 s, and its last warning was: " + warning)
		}
		return errors.New("it looks every 15 s")
	})
}
