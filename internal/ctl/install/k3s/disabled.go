package k3s

import (
	"context"
	"path"
	"slices"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/stored"
)

// k3s's --disable goes by the file's name without its last extension. So --disable=coredns deletes the objects and
// coredns.yaml, but not our file, which k3s applies again at its next start.

// disablesCoreDNS goes by the folder alone for a server that has no Node to show its flags.
func (m members) disablesCoreDNS(s *server) bool {
	flags := cluster.K3sFlagsOf(m.nodeOf(s.Machine))
	return s.baseSum == "" && (flags.Disables(addOnName) || flags == nil && s.staged)
}

func (f *fleet) disabledEverywhere() bool {
	return slices.ContainsFunc(f.servers, f.disablesCoreDNS) && !slices.ContainsFunc(f.servers, func(s *server) bool { return s.baseSum != "" })
}

// removeDisabled is the uninstall where there is no CoreDNS of k3s's to go back to.
func (b *backend) removeDisabled(ctx context.Context) (diff string, err error) {
	if err := b.checkServers(); err != nil {
		return "", err
	}
	if path.Base(b.addOn.Source) == ourName {
		remove := b.Cluster.Target.Kubectl(cluster.DefaultNamespace, "delete", "addon/coredns", "deployment/coredns", "configmap/coredns", "service/kube-dns")
		b.Progress.Note(ourName + " has brought CoreDNS back, and its objects stay. If they have replaced your own, apply yours again; otherwise run `" + remove + "`")
	}
	if diff = b.diffTo(nil); b.request.DryRun {
		return diff, nil
	}
	if err = b.write(nil); err == nil {
		err = b.sweep(ctx)
	}
	if err == nil && b.record.K3s { // it may be that of a live install on the user's own CoreDNS
		err = stored.Save(ctx, b.Cluster, stored.Record{})
	}
	return diff, err
}
