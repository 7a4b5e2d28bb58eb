package chart

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"example.com/coredns-upstreams/internal/ctl/manifest"
)

// PatchForValues patches what a chart has rendered. Without a step it stops after image, so that the
// values need not repeat servers, unless the chart is too old for that.
func PatchForValues(in *manifest.Stream, opts manifest.Options, last manifest.Step) (manifest.Result, error) {
	found, err := manifest.Find(in)
	if releases, _ := releasesIn(in.Objects()); errors.Is(err, manifest.ErrNoCoreDNS) && len(releases) > 0 {
		return manifest.Result{}, releases[0].Errorf("it holds its values itself; leave out -o, and patch writes them there")
	}
	if err != nil {
		return manifest.Result{}, err
	}
	c := found[0]
	_, chartVersion, _ := strings.Cut(c.Workload.GetLabels()["helm.sh/chart"], "coredns-")
	var notes []string
	if olderThan(chartVersion, envSince) && last != manifest.Drain {
		last = cmp.Or(last, manifest.Plugin)
		notes = append(notes, fmt.Sprintf("the chart %s has no value env, so only the step plugin starts upstreams, and its values repeat servers; "+
			"on a running cluster, apply --step image first", chartVersion))
	}
	last = cmp.Or(last, manifest.Image)
	result, err := manifest.Patch(in, opts, last)
	if err != nil {
		return result, err
	}
	if patched, err := manifest.Find(result.Stream); err == nil && last == manifest.Image {
		switch {
		case c.Applied(manifest.Plugin):
			notes = append(notes, "the values repeat servers, because the Corefile says upstreams; to leave them out, patch `helm template` of your own values")
		case patched[0].Corefile != c.Corefile:
			notes = append(notes, "the values repeat servers, to give health a lameduck; to leave them out, add it to your own values")
		}
	}
	result.Notes = append(result.Notes, notes...)
	return result, nil
}

// PatchAll patches the workloads of a stream, and its Flux HelmReleases of the CoreDNS chart. Without a
// step, a workload takes all three and a release stops after image.
func PatchAll(in *manifest.Stream, opts manifest.Options, last manifest.Step) (manifest.Result, error) {
	releases, passedOver := releasesIn(in.Objects())
	result := manifest.Result{Stream: in}
	_, err := manifest.Find(in)
	switch noWorkload := errors.Is(err, manifest.ErrNoCoreDNS); {
	case noWorkload && len(releases) == 0:
		return result, cmp.Or(passedOver, err)
	case noWorkload && len(opts.Overlays) > 0:
		return result, releases[0].Errorf("an --overlay cannot change it; put such changes in its values")
	case !noWorkload:
		if result, err = manifest.Patch(in, opts, cmp.Or(last, manifest.Plugin)); err != nil || len(releases) == 0 {
			return result, err
		}
	}
	opts.Overlays = nil
	result.Stream, err = result.Edit(func(objects []*manifest.Object) error {
		releases, _ := releasesIn(objects)
		for _, r := range releases {
			one, err := r.patch(objects, opts, cmp.Or(last, manifest.Image))
			if err != nil {
				return err
			}
			result.Notes, result.EtcLeads = append(result.Notes, one.Notes...), result.EtcLeads || one.EtcLeads
		}
		return nil
	})
	return result, err
}
