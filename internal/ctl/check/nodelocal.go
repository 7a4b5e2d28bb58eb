package check

import (
	"errors"
	"fmt"
	"strings"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
)

// checkNodeLocal leaves stock CoreDNS to a note: its cache is no worse than itself.
func checkNodeLocal(s facts) []Finding {
	if !s.followsNodes() {
		return nil
	}
	return s.cacheBypasses()
}

func (s facts) cacheBypasses() (findings []Finding) {
	for _, route := range s.Bypasses(".") {
		configMap := "configmap/" + route.Cache.ConfigMap
		fix := s.install(s.DNS.Instances[0], "Give the caches upstreams too; "+cluster.CacheRestartCost, "--node-cache")
		if !s.installed() || !s.ByPolicy() && cluster.OwnerOf(&route.Cache.Workload) != cluster.OwnerNobody {
			fix = Fix{"Give the caches upstreams too, in their manifests, as in docs/node-cache.md", "upstreamsctl patch MANIFESTS --image IMAGE --node-cache"}
		}
		// The cache may answer at the Service's own address, so the way to CoreDNS is the one that it takes for cluster names.
		if err := route.Cache.Unfit(); errors.Is(err, manifest.ErrCacheBindsAll) {
			fix = Fix{"It has no address for a sidecar. Forward all names to the servers that it has for the cluster's, " +
				"here and in whatever deploys the cache; undo that before CoreDNS is stock again", s.kubectl("edit", configMap)}
		} else if err != nil {
			fix.Description = "Let the cache use the node's resolvers (now " + err.Error() + "). Then give it upstreams too"
		}
		findings = append(findings, Finding{
			Object:  configMap,
			Problem: fmt.Sprintf("NodeLocal DNSCache sends outside names to %s, past CoreDNS.", strings.Join(route.Servers, " ")),
			Cost:    "For those names, pods get nothing from upstreams.",
			Fixes:   []Fix{fix},
		})
	}
	return findings
}
