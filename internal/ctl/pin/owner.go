package pin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
)

// tool is the kind of thing that keeps a workload as a manifest says.
type tool int

const (
	nobody tool = iota
	helm
	fluxHelm
	fluxKustomize
	argoCD
	operator
	other
)

type owner struct {
	tool tool
	// title names it in a sentence.
	title string
	// sets says that it is known to set dnsPolicy or dnsConfig.
	sets bool
	// objection says why it would undo a pin, or fail on one. It is empty if it would let one be.
	objection string
	release   *release
}

const (
	helmNamespace = "meta.helm.sh/release-namespace"
	// wranglerApplied holds what k3s, Rancher or Fleet applied last.
	wranglerApplied = "objectset.rio.cattle.io/applied"
)

// identify goes by the marks that each tool leaves.
func identify(w *cluster.Workload) (tool, string) {
	labels, annotations := w.Labels, w.Annotations
	kustomization, byFlux := w.FluxKustomization()
	application, byArgo := w.ArgoApplication()
	managedBy := labels["app.kubernetes.io/managed-by"]
	switch {
	case len(w.OwnerReferences) > 0:
		return operator, "the " + w.OwnerReferences[0].Kind + " " + w.OwnerReferences[0].Name
	case manifest.AddOnManager(w) != "":
		return operator, manifest.AddOnManager(w)
	case labels["helm.toolkit.fluxcd.io/name"] != "":
		return fluxHelm, "Flux's HelmRelease " + labels["helm.toolkit.fluxcd.io/namespace"] + "/" + labels["helm.toolkit.fluxcd.io/name"]
	case annotations[cluster.HelmRelease] != "":
		return helm, "the Helm release " + annotations[cluster.HelmRelease]
	case byFlux:
		return fluxKustomize, "Flux's Kustomization " + kustomization
	case byArgo:
		return argoCD, strings.TrimSpace("Argo CD's Application " + application)
	case annotations[wranglerApplied] != "":
		return other, strings.TrimSpace("the add-on " + annotations["objectset.rio.cattle.io/owner-name"])
	case managedBy != "" && managedBy != "Helm" && !strings.HasPrefix(managedBy, "kustomize"): // those two may only have rendered it
		return operator, managedBy
	}
	return nobody, ""
}

// ownerOf objects unless it can show that the owner leaves both fields alone.
func (p *planner) ownerOf(s *subject) (o owner) {
	w := s.workload
	o.tool, o.title = identify(w)
	var unknown error
	applier, setter := managersOf(s)
	if (o.tool == helm || o.tool == fluxHelm) && (setter != "" || applier == "") {
		o.release, unknown = p.release(cmp.Or(w.Annotations[helmNamespace], w.Namespace), w.Annotations[cluster.HelmRelease])
	}
	switch {
	case o.tool == operator:
		o.objection = o.title + " manages it, and may put its own pod template back"
		return o
	case setter != "":
		o.sets, o.title, o.tool = true, cmp.Or(o.title, "the field manager "+setter), cmp.Or(o.tool, other)
	case strings.Contains(w.Annotations["argocd.argoproj.io/sync-options"], "Replace=true"):
		o.objection = o.title + " replaces it at each sync"
		return o
	case o.tool == nobody || applier != "":
		return o
	case o.release != nil:
		o.sets, unknown = declares(o.release.Manifest, s)
	case w.Annotations[wranglerApplied] != "" && unknown == nil:
		var applied []byte
		if applied, unknown = unpack(w.Annotations[wranglerApplied]); unknown == nil {
			o.sets, unknown = declares(string(applied), s)
		}
	case unknown == nil:
		o.sets, unknown = declares(w.Annotations[corev1.LastAppliedConfigAnnotation], s)
	}
	if o.sets {
		o.objection = o.title + " sets its dnsPolicy or dnsConfig"
	} else if unknown != nil {
		o.objection = fmt.Sprintf("%s may set its dnsPolicy (%v)", o.title, unknown)
	}
	return o
}

// managersOf names who has applied the pod's spec on the server side, and who has set its DNS there. Other
// writers are also listed as the managers of mere defaults, so one counts only if it has undone a pin.
func managersOf(s *subject) (applier, setter string) {
	for _, entry := range s.workload.ManagedFields {
		var fields map[string]any
		if entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) != nil {
			continue
		}
		var path []string
		for _, key := range podSpecPath(s.workload.Kind) {
			path = append(path, "f:"+key)
		}
		spec, _, _ := unstructured.NestedMap(fields, path...)
		applies := entry.Operation == metav1.ManagedFieldsOperationApply
		undid := s.record != nil && !s.ours() && !strings.HasPrefix(entry.Manager, "kubectl") && entry.Manager != fieldManager
		if applies && spec["f:containers"] != nil {
			applier = entry.Manager
		}
		if (applies || undid) && (spec["f:dnsPolicy"] != nil || spec["f:dnsConfig"] != nil) {
			setter = entry.Manager
		}
	}
	return applier, setter
}

func podSpecPath(kind cluster.Kind) []string {
	if kind == cluster.KindCronJob {
		return []string{"spec", "jobTemplate", "spec", "template", "spec"}
	}
	return []string{"spec", "template", "spec"}
}

// declares reports whether manifests give the subject a dnsPolicy or a dnsConfig.
func declares(manifests string, s *subject) (bool, error) {
	_, object, err := findIn(manifests, s)
	if err != nil {
		return false, err
	}
	template, err := object.PodTemplate()
	return template.Spec.DNSPolicy != "" || template.Spec.DNSConfig != nil, err
}

func findIn(manifests string, s *subject) (*manifest.Stream, *manifest.Object, error) {
	stream, err := manifest.Parse("its manifest", []byte(manifests))
	if err != nil {
		return nil, nil, err
	}
	for _, object := range stream.Objects() {
		if object.Ref().Matches(manifest.Ref{Kind: string(s.workload.Kind), Namespace: s.Namespace, Name: s.Name}) {
			return stream, object, nil
		}
	}
	return nil, nil, errNoManifest
}
