package cluster

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/coredns-upstreams/internal/ctl/manifest"
)

// Owner is what would undo a change that is made with kubectl.
type Owner int

// The owners.
const (
	OwnerNobody Owner = iota
	OwnerK3s
	OwnerHelm
)

const (
	// HelmRelease is the annotation that names an object's release.
	HelmRelease = "meta.helm.sh/release-name"
	// KubeadmNote is what to tell of an install on a cluster that kubeadm made.
	KubeadmNote = "`kubeadm upgrade` refuses this image: run `upstreamsctl uninstall` before it and `upstreamsctl install` after it"
	// SyncNote is what to tell of an install on a CoreDNS that is FromManifests.
	SyncNote = "if CoreDNS comes from git, the next sync undoes an install: change the manifests instead, as in docs/gitops.md"
)

// Owner returns the owner of the instance's workload or ConfigMap, and that object.
func (i Instance) Owner() (Owner, *manifest.Object) {
	for _, object := range []*manifest.Object{i.Workload, i.ConfigMap} {
		if owner := OwnerOf(object); owner != OwnerNobody {
			return owner, object
		}
	}
	return OwnerNobody, nil
}

// OwnerOf goes by the marks that owners leave.
func OwnerOf(object metav1.Object) Owner {
	switch annotations := object.GetAnnotations(); {
	case strings.Contains(annotations["objectset.rio.cattle.io/owner-gvk"], "k3s.cattle.io"):
		return OwnerK3s
	case annotations[HelmRelease] != "", object.GetLabels()["app.kubernetes.io/managed-by"] == "Helm":
		return OwnerHelm
	}
	return OwnerNobody
}

// FluxKustomization names the one that applies the workload, as NAMESPACE/NAME.
func (w Workload) FluxKustomization() (name string, found bool) {
	const group = "kustomize.toolkit.fluxcd.io"
	return w.Labels[group+"/namespace"] + "/" + w.Labels[group+"/name"], w.Labels[group+"/name"] != ""
}

// ArgoApplication names the one that applies the workload. Argo CD does not always leave the name.
func (w Workload) ArgoApplication() (name string, found bool) {
	tracked, labelled := w.Annotations["argocd.argoproj.io/tracking-id"], w.Labels["argocd.argoproj.io/instance"]
	name, _, _ = strings.Cut(tracked, ":")
	return cmp.Or(name, labelled, w.Labels["app.kubernetes.io/instance"]), tracked != "" || labelled != "" ||
		slices.ContainsFunc(w.ManagedFields, func(m metav1.ManagedFieldsEntry) bool { return strings.HasPrefix(m.Manager, "argocd") })
}

// FromManifests reports whether the user seems to keep an instance in manifests of their own: Flux or
// Argo CD applies it, or it has our changes although no install has recorded them.
func (d DNS) FromManifests(i Instance) bool {
	_, byFlux := i.Live.FluxKustomization()
	_, byArgo := i.Live.ArgoApplication()
	return byFlux || byArgo || i.Patched() && d.Record == nil
}
