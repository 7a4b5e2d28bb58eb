package rollout

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"example.com/coredns-upstreams/internal/cluster"
	"example.com/coredns-upstreams/internal/manifest"
)

// Render gives the objects as they are to be after a step. Overlays wait until they are safe: one for a
// workload restarts pods, so it comes with the image; one for a ConfigMap may use upstreams, so it comes last.
func Render(in *manifest.Stream, opts manifest.Options, step manifest.Step) (result manifest.Result, err error) {
	switch step {
	case manifest.Drain:
		opts.Overlays = nil
	case manifest.Image:
		if opts.Overlays, err = withoutConfigMaps(opts.Overlays); err != nil {
			return result, err
		}
	case manifest.Plugin:
	}
	return manifest.Patch(in, opts, step)
}

func withoutConfigMaps(overlays []manifest.Overlay) (kept []manifest.Overlay, err error) {
	for _, overlay := range overlays {
		patches, err := manifest.Parse(overlay.Name, []byte(overlay.Text))
		if err != nil {
			return nil, err
		}
		for _, patch := range patches.Objects() {
			text, err := patch.MarshalJSON()
			if err != nil {
				return nil, err
			}
			if cluster.Kind(patch.GetKind()) != cluster.KindConfigMap {
				kept = append(kept, manifest.Overlay{Name: overlay.Name, Text: string(text)})
			}
		}
	}
	return kept, nil
}

// Merge lets each option that was not given keep its saved value.
func Merge(given, saved manifest.Options) manifest.Options {
	given.Image = cmp.Or(given.Image, saved.Image)
	given.MountEtc = given.MountEtc || saved.MountEtc
	given.ClusterDNS = or(given.ClusterDNS, saved.ClusterDNS)
	given.HostFiles = or(given.HostFiles, saved.HostFiles)
	given.Overlays = or(given.Overlays, saved.Overlays)
	if len(given.Resolvers.Nameservers) == 0 {
		given.Resolvers = saved.Resolvers
	}
	return given
}

func or[T any](given, saved []T) []T {
	if len(given) == 0 {
		return saved
	}
	return given
}

// CheckRunsUpstreams refuses a result in which the plugin would have nothing to do.
func CheckRunsUpstreams(result manifest.Result) error {
	found, err := manifest.Find(result.Stream)
	for _, one := range found {
		if !one.Taken(manifest.Plugin) {
			return fmt.Errorf("%s: no forward to /etc/resolv.conf can become upstreams, so there is nothing to install\n%s",
				one.ConfigMap.Ref(), strings.Join(result.Notes, "\n"))
		}
	}
	return err
}

var upstreamsLine = regexp.MustCompile(`(?m)^\s*upstreams\s`)

// CheckImports refuses an uninstall while a file that the Corefile may import uses the plugin.
func CheckImports(dns cluster.CoreDNS) error {
	for _, configMap := range dns.ConfigMaps {
		for key, text := range configMap.Data {
			if upstreamsLine.MatchString(text) && !isCorefile(dns, configMap.Name, key) {
				return fmt.Errorf("%q of the ConfigMap %s uses upstreams, on which stock CoreDNS does not start; change it first", key, configMap.Name)
			}
		}
	}
	return nil
}

func isCorefile(dns cluster.CoreDNS, configMap, key string) bool {
	for _, instance := range dns.Instances {
		if instance.ConfigMap.GetName() == configMap && instance.Key == key {
			return true
		}
	}
	return false
}
