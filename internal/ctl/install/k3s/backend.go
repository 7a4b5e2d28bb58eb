package k3s

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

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
	if err := b.write(file); err != nil || b.Cluster == nil {
		return err
	}
	if err := b.Until(ctx, "k3s to apply it", b.checkApplied); err != nil {
		return err
	}
	// The step drain restarts pods only where the base is a new one.
	after, err := b.Cluster.CoreDNS(ctx)
	if err != nil || m.Step == manifest.Drain && equality.Semantic.DeepEqual(b.dns.Instances[0].Template, after.Instances[0].Template) {
		return err
	}
	return b.AwaitMove(ctx, m, after.Instances[0].Live)
}

// write makes every server hold the file, or its own base if that is nil.
func (b *backend) write(file *Generated) error {
	b.wrote = true
	for _, s := range b.servers {
		if err := s.hold(file); err != nil {
			return install.StoreError{Err: err}
		}
	}
	return nil
}

// checkApplied fails until the AddOn has the checksum of what the servers hold.
func (b *backend) checkApplied(ctx context.Context) error {
	addOn, err := b.Cluster.AddOn(ctx, addOnName)
	sum := nodefs.Sum(addOn.Checksum)
	if err != nil || sum != "" && slices.ContainsFunc(b.servers, func(s *server) bool { return sum == cmp.Or(s.ourSum, s.baseSum) }) {
		return err
	}
	return errors.New("it looks every 15 s, and reports a failure as an event of addon/coredns")
}
