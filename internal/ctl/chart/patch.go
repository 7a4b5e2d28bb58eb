package chart

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/ctl/manifest"
)

const postRenderer = "use patch as Helm's post-renderer, as in docs/helm.md"

// PatchForValues patches what a chart has rendered, for HelmValues.
func PatchForValues(in *manifest.Stream, opts manifest.Options, last manifest.Step) (manifest.Result, error) {
	found, err := manifest.Find(in)
	if err != nil {
		return manifest.Result{}, err
	}
	c := found[0]
	// Earlier releases put servers into the values. New ones would replace those, and drop what they set.
	if c.Applied(manifest.Plugin) && c.Template.Annotations[manifest.FormatAnnotation] != "" {
		return manifest.Result{}, c.ConfigMap.Errorf("its upstreams may come from the servers of earlier generated values, and new values hold no servers. " +
			"Move your edits of those servers to your own values, and patch `helm template` of these alone, with all the flags that you gave then")
	}
	_, chartVersion, _ := strings.Cut(c.Workload.GetLabels()["helm.sh/chart"], "coredns-")
	return patchPod(in, chartVersion, opts, last)
}

// patchPod takes the steps that values can take, on what a chart renders.
func patchPod(in *manifest.Stream, chartVersion string, opts manifest.Options, last manifest.Step) (result manifest.Result, err error) {
	switch last = cmp.Or(last, manifest.Image); {
	case last == manifest.Plugin:
		return result, errors.New("values change only the pod; stop at --step image, which is a complete install, or " + postRenderer)
	case last == manifest.Image && olderThan(chartVersion, envSince):
		return result, fmt.Errorf("the chart %s has no value env; upgrade it to %s or later, or %s", chartVersion, dnsConfigSince, postRenderer)
	}
	if result, err = manifest.Patch(in, opts, last); err != nil {
		return result, err
	}
	if changes, _ := manifest.Changes(in, result.Stream); slices.ContainsFunc(changes, func(c manifest.Change) bool { return c.Ref.Kind == "ConfigMap" }) {
		result.Notes = append(result.Notes, "values change only the pod; first give health a `lameduck 5s` in your servers, or a stopping pod drops queries")
	}
	if last == manifest.Image && olderThan(chartVersion, dnsConfigSince) {
		result.Notes = append(result.Notes, fmt.Sprintf("a chart before %s ignores the pin, so DNSConfigForming stays; yours is %s", dnsConfigSince, chartVersion))
	}
	return result, nil
}

// PatchAll patches the workloads of a stream, and its Flux HelmReleases of the CoreDNS chart. Without a
// step, a workload takes all three and a release stops after image.
func PatchAll(in *manifest.Stream, opts manifest.Options, last manifest.Step) (manifest.Result, error) {
	result, err := manifest.Patch(in, opts, cmp.Or(last, manifest.Plugin))
	switch releases := releasesIn(in.Objects()); {
	case len(releases) == 0, err != nil && !errors.Is(err, manifest.ErrNoCoreDNS):
		return result, err
	case err != nil && len(opts.Overlays) > 0:
		return result, releases[0].Errorf("an --overlay cannot change it; put such changes in its values")
	}
	opts.Overlays = nil
	result.Stream, err = cmp.Or(result.Stream, in).Edit(func(objects []*manifest.Object) error {
		for _, r := range releasesIn(objects) {
			one, err := r.patch(objects, opts, last)
			if err != nil {
				return err
			}
			result.Notes, result.EtcLeads = append(result.Notes, one.Notes...), result.EtcLeads || one.EtcLeads
		}
		return nil
	})
	return result, err
}
