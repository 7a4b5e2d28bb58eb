package live

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/ctl/cluster"
)

// checkPatchable refuses objects whose owner would undo a patch, or that would not roll it out.
func checkPatchable(dns cluster.DNS) error {
	for _, instance := range dns.Instances {
		switch owner, object := instance.Owner(); owner {
		case cluster.OwnerK3s:
			return fmt.Errorf("k3s owns %s and would undo a patch: use `upstreamsctl k3s install` and `upstreamsctl k3s uninstall`", object.Ref())
		case cluster.OwnerHelm:
			return fmt.Errorf("the owner of %s is Helm, which would undo a patch: give the chart the values from `upstreamsctl patch -o helm-values`, "+
				"or on RKE2 apply `upstreamsctl patch -o rke2`", object.Ref())
		case cluster.OwnerNobody:
		}
		if reason := instance.Live.Held(); reason != "" {
			return fmt.Errorf("%s would not roll out: %s", instance.Live, reason)
		}
	}
	return nil
}

// distributionNotes say what the cluster's own tools will do to an install.
func (b *backend) distributionNotes(ctx context.Context, dns cluster.DNS) (notes []string) {
	query := cluster.Query{Namespace: cluster.DefaultNamespace, Fields: "metadata.name=kubeadm-config"}
	if found, _ := cluster.List[corev1.ConfigMap](ctx, b.Cluster, query); len(found) > 0 {
		notes = append(notes, cluster.KubeadmNote)
	}
	if slices.ContainsFunc(dns.Instances, func(i cluster.Instance) bool { return i.Template.Annotations["createdby"] == "kubespray" }) {
		notes = append(notes, "a run of kubespray half undoes the install, unless the inventory says `deploy_coredns: false`")
	}
	if slices.ContainsFunc(dns.Instances, dns.FromManifests) {
		notes = append(notes, cluster.SyncNote)
	}
	return notes
}
