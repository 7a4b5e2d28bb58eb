package check

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/ctl/term"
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

// checkSidecars finds those that give no answers.
func checkSidecars(s facts) (findings []Finding) {
	for _, r := range s.Replicas {
		finding := Finding{Object: nodeOf(r), Cost: "Every outside name fails there.", Fault: true}
		switch {
		case manifest.SlotOf(&r.Pod.Spec) == 0:
			continue
		case r.Trouble.Broken:
			finding.Problem = "NodeLocal DNSCache does not work: " + r.Trouble.Reason + "."
			finding.Fixes = []Fix{{"See what its pod says", s.kubectl("describe", "pod/"+r.Pod.Name)}}
		case slices.ContainsFunc(r.Zones, hasNoServer):
			finding.Problem, finding.Fault = "The sidecar of NodeLocal DNSCache has no working resolver.", !s.Record.Options.Resolvers.None
			finding.Fixes = []Fix{{"Give the node one. To see those that it lists", s.Target.Upstreamsctl("status", "--all")}}
		default:
			continue
		}
		findings = append(findings, finding)
	}
	return findings
}

// withSidecars runs a check of a node's resolvers on the sidecars too. They may be hundreds, so they share one finding.
func withSidecars(run func(facts) []Finding) func(facts) []Finding {
	return func(s facts) []Finding {
		own := run(s)
		s.Snapshot = new(*s.Snapshot)
		s.Replicas = s.Sidecars
		found := slices.DeleteFunc(run(s), func(f Finding) bool {
			return slices.ContainsFunc(own, func(known Finding) bool { return known.Object == f.Object && known.Problem == f.Problem })
		})
		if len(found) == 0 {
			return own
		}
		var others []string
		for _, f := range found {
			if f.Object != found[0].Object && !slices.Contains(others, f.Object) {
				others = append(others, f.Object)
			}
		}
		if len(others) > 0 {
			found[0].Problem += " It is much the same on " + term.Some(others) + "."
		}
		return append(own, found[0])
	}
}

func (s facts) unreadSidecars() []string {
	unread := slices.DeleteFunc(slices.Clone(s.Sidecars), func(r snapshot.Replica) bool { return r.Err == nil || r.Trouble.Broken })
	if len(unread) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%d of %d sidecars were not checked, such as that on %s: %v", len(unread), len(s.Sidecars), unread[0].Pod.Spec.NodeName, unread[0].Err)}
}
