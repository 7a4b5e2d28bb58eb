package cluster

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/ctl/manifest"
)

// AutoSuffix ends the tag of the image that has api.ReplaceForwardVariable built in.
const AutoSuffix = "-auto"

// stockImages are the last part of the names under which distributions ship CoreDNS.
var stockImages = []string{"coredns", "mirrored-coredns-coredns", "hardened-coredns"}

// HasAutoTag reports whether the image's tag is that of the image that replaces forward.
func (i Instance) HasAutoTag() bool { return strings.HasSuffix(manifest.TagOf(i.Image()), AutoSuffix) }

// HasStockName reports whether the image's name is that of a stock CoreDNS. A mirror may give it to ours.
func (i Instance) HasStockName() bool { return IsStockImage(i.Image()) && !i.HasAutoTag() }

// IsStockImage goes by the last part of the name.
func IsStockImage(image string) bool {
	repository, _ := manifest.SplitImage(image)
	return slices.Contains(stockImages, path.Base(repository))
}

// SeemsToReplaceForward goes by the template's variable and the image's name. It is for when no pod's metrics tell.
func (i Instance) SeemsToReplaceForward() bool {
	isSwitch := func(v corev1.EnvVar) bool { return v.Name == api.ReplaceForwardVariable && v.ValueFrom == nil }
	if slices.ContainsFunc(i.Template.Spec.Containers[i.Container].Env, isSwitch) {
		return i.ReplacesForward() && !i.HasStockName()
	}
	return i.HasAutoTag()
}

// Patched reports whether install, patch or the kustomize component has changed the pod template.
func (i Instance) Patched() bool { return i.Template.Annotations[manifest.FormatAnnotation] != "" }

// ImageLabel is on the nodes to which k3s install has copied the image. It is empty for an image from a registry.
func (i Instance) ImageLabel() string {
	for label := range i.Template.Spec.NodeSelector {
		if strings.HasPrefix(label, ImageLabelPrefix) {
			return label
		}
	}
	return ""
}
