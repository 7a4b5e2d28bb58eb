// Package chart turns the steps into values for the CoreDNS chart: for Helm, RKE2 and Flux. The values change
// only the pod, so that the user's servers stay in force.
package chart

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/yamltext"
)

// configVolume is the volume that the chart always makes.
const configVolume = "config-volume"

// fields is a YAML mapping.
type fields = map[string]any

// HelmValues spells values for the CoreDNS chart.
func HelmValues(patched *manifest.Stream) (string, error) {
	found, err := manifest.Find(patched)
	if err != nil {
		return "", err
	}
	if len(found) > 1 {
		return "", found[1].Workload.Errorf("a release of the chart has one CoreDNS, and this is a second")
	}
	c := found[0]
	chartsOwn := []string{configVolume}
	for _, volume := range c.Template.Spec.Volumes {
		// The chart names each of its extraSecrets after the secret, and gives it a mode.
		if s := volume.Secret; s != nil && s.SecretName == volume.Name && s.DefaultMode != nil && *s.DefaultMode != corev1.SecretVolumeSourceDefaultMode {
			chartsOwn = append(chartsOwn, volume.Name)
		}
	}
	flat, err := podValues(c, chartsOwn...)
	values := fields{}
	for dotted, value := range flat {
		values = mergedValues(values, nested(strings.Split(dotted, "."), value))
	}
	return yamltext.Render(underSubcharts(patched.ChartSource(c.Workload), values)), err
}

// RKE2Config spells a HelmChartConfig for RKE2's copy of the chart.
func RKE2Config(patched *manifest.Stream) (string, error) {
	content, err := HelmValues(patched)
	return yamltext.Render(fields{
		"apiVersion": "helm.cattle.io/v1",
		"kind":       "HelmChartConfig",
		"metadata":   fields{"name": "rke2-coredns", "namespace": "kube-system"},
		"spec":       fields{"valuesContent": content},
	}), err
}

// podValues reads the values back from a patched workload, by their dotted paths. Helm replaces a list whole, so
// the lists hold the release's own items too, less the volumes that the chart makes by itself.
func podValues(c manifest.CoreDNS, chartsOwn ...string) (fields, error) {
	values := fields{}
	put := func(dotted string, value any) {
		if value != nil {
			values[dotted] = value
		}
	}
	if c.Surges() {
		put("rollingUpdate.maxUnavailable", valueAt(c.Workload.Object, "spec.strategy.rollingUpdate.maxUnavailable"))
		put("rollingUpdate.maxSurge", valueAt(c.Workload.Object, "spec.strategy.rollingUpdate.maxSurge"))
	}
	format := c.Template.Annotations[manifest.FormatAnnotation]
	if format == "" { // the step drain alone
		return values, nil
	}
	put("podAnnotations."+manifest.FormatAnnotation, format)

	pod, _ := valueAt(c.Workload.Object, "spec.template.spec").(fields)
	containers, _ := pod["containers"].([]any)
	if len(containers) == 0 {
		return nil, c.Workload.Errorf("the chart makes a Deployment")
	}
	container, _ := containers[c.Container].(fields)
	image := c.Template.Spec.Containers[c.Container].Image
	repository, rest := manifest.SplitImage(image)
	tag, tagged := strings.CutPrefix(rest, ":")
	if !tagged {
		return nil, fmt.Errorf("the chart needs an image with a tag, and %s has none", image)
	}
	put("image.repository", repository)
	put("image.tag", tag)
	if manifest.IsLocalImage(image) { // the release's own values may say Always
		put("image.pullPolicy", container["imagePullPolicy"])
	}
	if c.Template.Spec.DNSPolicy == corev1.DNSNone {
		put("deployment.dnsPolicy", pod["dnsPolicy"])
		put("deployment.dnsConfig", pod["dnsConfig"])
	}
	put("env", container["env"])
	put("extraVolumes", without(pod["volumes"], chartsOwn))
	put("extraVolumeMounts", without(container["volumeMounts"], chartsOwn))
	return values, nil
}

// without is a list less the items of some names, or nil if none is left.
func without(list any, names []string) any {
	items, _ := list.([]any)
	items = slices.DeleteFunc(slices.Clone(items), func(item any) bool {
		named, _ := item.(fields)
		name, _ := named["name"].(string)
		return slices.Contains(names, name)
	})
	if len(items) == 0 {
		return nil
	}
	return items
}

// underSubcharts puts values where the release's chart hands them down to the template at source.
func underSubcharts(source string, values fields) fields {
	folder, _, _ := strings.Cut(source, "/templates/")
	return nested(strings.Split(folder, "/charts/")[1:], values)
}

// nested puts a value under some keys. Without a key, it must be a mapping itself.
func nested(keys []string, value any) fields {
	for _, key := range slices.Backward(keys) {
		value = fields{key: value}
	}
	return value.(fields)
}
