package manifest

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/corefile"
)

// Drop takes out what Patch added for the host files, the cluster's addresses, the /etc, the agent and the failover of old.
// A Patch with wanted must follow: it names the files in their order, and mounts
// what a dropped folder held.
func Drop(in *Stream, old, wanted Options) (*Stream, error) {
	if len(old.HostFiles)+len(old.ClusterDNS) == 0 && !old.MountEtc && old.NodeAgent == "" && !old.FailoverNXDOMAIN {
		return in, nil
	}
	return in.Edit(func(objects []*Object) error {
		found, err := find(in.Name(), objects)
		if err != nil {
			return err
		}
		wanted.ClusterDNS = wanted.clusterDNS(found)
		given, gone, volumes := wanted.settings(), old.settings(), old.ownVolumes()
		gone.exclude = without(gone.exclude, given.exclude)
		for _, file := range old.HostFiles { // one by one, since they may come from several installs
			one := Options{HostFiles: []string{file}}
			gone.files, volumes = slices.Concat(gone.files, one.settings().files, given.files), append(volumes, one.ownVolumes()...)
		}
		volumes = without(volumes, wanted.ownVolumes())
		var p patcher
		for _, c := range found {
			have := c.container().settings()
			left := settings{without(have.files, gone.files), without(have.exclude, gone.exclude), without(have.failover, gone.failover)}
			if len(left.files) < len(have.files) {
				left.files = slices.Concat(given.files, left.files)
			}
			p.setSettings(c.container(), left)
			if old.NodeAgent == OnlyAgent && wanted.NodeAgent != OnlyAgent || slices.Contains(volumes, agentMount.name) {
				p.setVariable(c.container(), api.NodeAgentVariable, "")
			}
			unmount(&c.Template.Spec, func(v corev1.Volume) bool { return slices.Contains(volumes, v.Name) })
			errCorefile := c.setCorefile(corefile.Drop(c.Corefile, gone.files, gone.exclude, gone.failover))
			if err := cmp.Or(errCorefile, c.Workload.setTemplate(c.Template)); err != nil {
				return err
			}
		}
		return nil
	})
}

// ownVolumes names the volumes that only flags bring.
func (o Options) ownVolumes() (names []string) {
	for _, mount := range o.hostMounts(nil, o.RankedFiles()) {
		names = append(names, mount.name)
	}
	return names
}
