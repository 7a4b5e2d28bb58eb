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

// wranglerApplied holds what k3s, Rancher or Fleet applied last.
const wranglerApplied = "objectset.rio.cattle.io/applied"

// owner keeps a workload as a manifest says.
type owner struct {
	// title names it in a sentence. It is empty where there is none.
	title              string
	isHelm, isOperator bool
}

// ownerOf goes by the marks that each tool leaves.
func ownerOf(w *cluster.Workload) owner {
	labels, annotations := w.Labels, w.Annotations
	kustomization, byFlux := w.FluxKustomization()
	application, byArgo := w.ArgoApplication()
	managedBy := labels["app.kubernetes.io/managed-by"]
	switch {
	case len(w.OwnerReferences) > 0:
		return owner{title: "the " + w.OwnerReferences[0].Kind + " " + w.OwnerReferences[0].Name, isOperator: true}
	case manifest.AddOnManager(w) != "":
		return owner{title: manifest.AddOnManager(w), isOperator: true}
	case labels["helm.toolkit.fluxcd.io/name"] != "":
		return owner{title: "Flux's HelmRelease " + labels["helm.toolkit.fluxcd.io/namespace"] + "/" + labels["helm.toolkit.fluxcd.io/name"]}
	case annotations[cluster.HelmRelease] != "":
		return owner{title: "the Helm release " + annotations[cluster.HelmRelease], isHelm: true}
	case byFlux:
		return owner{title: "Flux's Kustomization " + kustomization}
	case byArgo:
		return owner{title: strings.TrimSpace("Argo CD's Application " + application)}
	case annotations[wranglerApplied] != "":
		return owner{title: strings.TrimSpace("the add-on " + annotations["objectset.rio.cattle.io/owner-name"])}
	case managedBy != "" && managedBy != "Helm" && !strings.HasPrefix(managedBy, "kustomize"): // those two may only have rendered it
		return owner{title: managedBy, isOperator: true}
	}
	return owner{}
}

// setsDNS is the objection of an owner that is known to write those fields.
const setsDNS = "sets its dnsPolicy or dnsConfig"

// objection says why the owner would undo a pin, or fail on one. It is empty only if the owner leaves both fields alone.
func (p *planner) objection(s *subject) (o owner, why string) {
	o = ownerOf(s.workload)
	switch applier, setter := managersOf(s); {
	case o.isOperator:
		return o, "manages it, and may put its own pod template back"
	case setter != "":
		o.title = cmp.Or(o.title, "the field manager "+setter)
		return o, setsDNS
	case strings.Contains(s.workload.Annotations["argocd.argoproj.io/sync-options"], "Replace=true"):
		return o, "replaces it at each sync"
	case o.title == "" || applier != "":
		return o, ""
	}
	manifests, unread := p.lastApplied(s.workload)
	if declared, err := declares(manifests, s); declared {
		return o, setsDNS
	} else if err != nil {
		return o, fmt.Sprintf("may set its dnsPolicy (%v)", cmp.Or(unread, err))
	}
	return o, ""
}

// managersOf names who has applied the pod's spec on the server side, and who has set its DNS there. Other
// writers are also listed as the managers of mere defaults, so one counts only if it has undone a pin.
func managersOf(s *subject) (applier, setter string) {
	var path []string
	for _, key := range podSpecPath(s.workload.Kind) {
		path = append(path, "f:"+key)
	}
	for _, entry := range s.workload.ManagedFields {
		var fields map[string]any
		if entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) != nil {
			continue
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

// lastApplied gives the manifests from which Helm, k3s or kubectl has made a workload.
func (p *planner) lastApplied(w *cluster.Workload) (string, error) {
	if w.Annotations[cluster.HelmRelease] != "" {
		release, err := p.release(w)
		return release.Manifest, err
	}
	if packed := w.Annotations[wranglerApplied]; packed != "" {
		text, err := unpack(packed)
		return string(text), err
	}
	return w.Annotations[corev1.LastAppliedConfigAnnotation], nil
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
