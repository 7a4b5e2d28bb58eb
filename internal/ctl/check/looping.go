package check

import (
	"fmt"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/resolvers"
)

func checkLooping(s facts) (findings []Finding) {
	for r, zone := range s.Zones() {
		for _, c := range slices.DeleteFunc(zone.In(api.Looping), isLocalResolver) {
			findings = append(findings, Finding{
				Object:  nodeOf(r),
				Problem: fmt.Sprintf("The resolver %s sends queries back to this cluster's DNS.", serverName(r, c)),
				Cost:    "It is never asked, so there is one resolver fewer than the file suggests. Stock CoreDNS would exit on it.",
				Fixes: []Fix{
					s.exclude(r, "If it is meant to serve cluster names, exclude it", toExclude(zone)),
					s.remove(r, zone, c, "If not"),
				},
			})
		}
	}
	return findings
}

// exclude asks no install of the image alone.
func (s facts) exclude(r snapshot.Replica, description, addresses string) Fix {
	if !r.ReplacesForward || s.wasInstalled(r.Instance) {
		return s.install(r.Instance, description, "--cluster-dns", addresses)
	}
	container := r.Instance.Template.Spec.Containers[r.Instance.Container].Name
	return byKubectl(r.Instance, description+", here and in whatever deploys CoreDNS",
		s.kubectl("set", "env", r.Instance.Live.String(), "-c", container, api.ExcludeVariable+"="+addresses))
}

// toExclude repeats what is excluded already, because the flag replaces its saved value.
func toExclude(zone state.Zone) string {
	var addresses []string
	for _, c := range zone.Candidates {
		if c.State == api.Looping && !isLocalResolver(c) || c.Reason == api.Reason(resolvers.Excluded) {
			addresses = append(addresses, cluster.AddressIn(c.Address).String())
		}
	}
	slices.Sort(addresses)
	return strings.Join(slices.Compact(addresses), ",")
}
