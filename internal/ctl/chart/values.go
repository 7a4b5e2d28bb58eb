// Package chart turns the steps into values for the CoreDNS chart: for Helm, RKE2 and Flux.
package chart

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/yamltext"
)

// configVolume is the volume that the chart always makes.
const configVolume = "config-volume"

type values struct {
	Image             image                `json:"image,omitzero"`
	Deployment        deployment           `json:"deployment,omitzero"`
	PodAnnotations    map[string]string    `json:"podAnnotations,omitempty"`
	RollingUpdate     map[string]any       `json:"rollingUpdate,omitempty"`
	ExtraVolumes      []corev1.Volume      `json:"extraVolumes,omitempty"`
	ExtraVolumeMounts []corev1.VolumeMount `json:"extraVolumeMounts,omitempty"`
	Env               []corev1.EnvVar      `json:"env,omitempty"`
	Servers           []server             `json:"servers,omitempty"`
}

type image struct {
	Repository string            `json:"repository"`
	Tag        string            `json:"tag"`
	PullPolicy corev1.PullPolicy `json:"pullPolicy,omitempty"`
}

type deployment struct {
	DNSPolicy corev1.DNSPolicy     `json:"dnsPolicy"`
	DNSConfig *corev1.PodDNSConfig `json:"dnsConfig"`
}

// HelmValues spells values for the CoreDNS chart, from version 1.45.2 on.
func HelmValues(before, patched *manifest.Stream) (string, error) {
	return render(before, patched, false)
}

// RKE2Config spells a HelmChartConfig for RKE2's copy of the chart.
func RKE2Config(before, patched *manifest.Stream) (string, error) {
	content, err := render(before, patched, true)
	if err != nil {
		return "", err
	}
	return yamltext.Render(map[string]any{
		"apiVersion": "helm.cattle.io/v1",
		"kind":       "HelmChartConfig",
		"metadata":   map[string]any{"name": "rke2-coredns", "namespace": "kube-system"},
		"spec":       map[string]any{"valuesContent": content},
	}), nil
}

func render(before, patched *manifest.Stream, rke2 bool) (string, error) {
	was, errBefore := manifest.Find(before)
	found, err := manifest.Find(patched)
	if err := errors.Join(errBefore, err); err != nil {
		return "", err
	}
	if len(found) > 1 {
		return "", found[1].Workload.Errorf("a release of the chart has one CoreDNS, and this is a second")
	}
	c := found[0]
	var v values
	// Values that repeat servers hide every later change to them. A Corefile that says upstreams
	// may have come from the values that these replace.
	if c.Corefile != was[0].Corefile || c.Applied(manifest.Plugin) {
		if v.Servers, err = serversOf(c, rke2); err != nil {
			return "", c.ConfigMap.Errorf("%v; use patch as a post-renderer instead", err)
		}
	}
	if c.Surges() {
		if err := c.Workload.Decode(&v.RollingUpdate, "spec", "strategy", "rollingUpdate"); err != nil {
			return "", err
		}
	}
	if c.Template.Annotations[manifest.FormatAnnotation] != "" {
		if err := v.setPod(c); err != nil {
			return "", err
		}
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&v)
	return yamltext.Render(underSubcharts(patched.ChartSource(c.Workload), fields)), err
}

// underSubcharts puts values where the release's chart hands them down to the template at source.
func underSubcharts(source string, values map[string]any) map[string]any {
	folder, _, _ := strings.Cut(source, "/templates/")
	for _, name := range slices.Backward(strings.Split(folder, "/charts/")[1:]) {
		values = map[string]any{name: values}
	}
	return values
}

// setPod needs no checksum of the Corefile: the chart has its own.
func (v *values) setPod(c manifest.CoreDNS) error {
	pod := c.Template.Spec
	container := pod.Containers[c.Container]
	repository, tag, err := splitTag(container.Image)
	if err != nil {
		return err
	}
	v.Image = image{Repository: repository, Tag: tag}
	if strings.HasPrefix(repository, "localhost/") { // the release's own values may say Always
		v.Image.PullPolicy = container.ImagePullPolicy
	}
	v.PodAnnotations = map[string]string{manifest.FormatAnnotation: c.Template.Annotations[manifest.FormatAnnotation]}
	if pod.DNSPolicy == corev1.DNSNone {
		v.Deployment = deployment{pod.DNSPolicy, pod.DNSConfig}
	}

	// Helm replaces a list whole, so these hold the release's own variables and extra volumes too.
	v.Env = container.Env
	chartsOwn := map[string]bool{configVolume: true}
	for _, volume := range pod.Volumes {
		isExtraSecret := volume.Secret != nil && volume.Secret.SecretName == volume.Name
		chartsOwn[volume.Name] = chartsOwn[volume.Name] || isExtraSecret
	}
	v.ExtraVolumes = slices.DeleteFunc(slices.Clone(pod.Volumes), func(volume corev1.Volume) bool { return chartsOwn[volume.Name] })
	v.ExtraVolumeMounts = slices.DeleteFunc(slices.Clone(container.VolumeMounts), func(m corev1.VolumeMount) bool { return chartsOwn[m.Name] })
	return nil
}

func splitTag(image string) (repository, tag string, err error) {
	repository, rest := manifest.SplitImage(image)
	tag, tagged := strings.CutPrefix(rest, ":")
	if !tagged {
		return "", "", fmt.Errorf("the chart needs an image with a tag, and %s has none", image)
	}
	return repository, tag, nil
}
