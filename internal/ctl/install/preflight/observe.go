package preflight

import (
	"context"
	"slices"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

// observe asks the kubelets and the running pods which resolvers CoreDNS has. It comes after the names are asked,
// since stock CoreDNS shows only the resolvers that it has used.
func (c *checker) observe(ctx context.Context, p install.Proposal) (o observed, err error) {
	o = observed{clusterDNS: p.ClusterDNS, installed: p.Installed}
	o.following = p.Installed && !slices.ContainsFunc(p.DNS.Instances, cluster.Instance.WithoutMounts)
	if c.Cluster != nil {
		o.keepsForward = slices.ContainsFunc(p.DNS.Instances, cluster.Instance.KeepsForward)
		s, err := snapshot.Read(ctx, c.Cluster, snapshot.Everything)
		if err != nil {
			return o, err
		}
		files, failures := snapshot.KubeletFiles(ctx, c.Cluster, c.nodes)
		for _, failure := range failures {
			c.Progress.Note(failure.Error())
		}
		for _, node := range c.nodes {
			o.nodes = append(o.nodes, install.Disk{Name: node.Name, ResolvConf: files[node.Name]})
		}
		o.replicas = s.Ready()
		for _, r := range o.replicas {
			own, from := s.OwnResolvers(r)
			o.pods = append(o.pods, resolverList{r.Pod.Spec.NodeName, own, from == snapshot.FromPin})
		}
	}
	for _, disk := range p.Disks {
		if i := slices.IndexFunc(o.nodes, func(n install.Disk) bool { return n.Name == disk.Name }); i >= 0 {
			o.nodes[i].Read = disk.Read
		} else {
			o.nodes = append(o.nodes, disk)
		}
	}
	return o, ctx.Err()
}
