package check

import (
	"fmt"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/ctl/term"
)

// Forming is the finding, without its object and fixes, for a workload about which the kubelets of some nodes warn.
func Forming(nodes []string, warning string) Finding {
	finding := Finding{Check: DNSConfigForming, Cost: "Short names in the search domains that were cut off do not resolve."}
	if kept := cluster.AppliedNameservers(warning); len(kept) > 0 {
		warning = fmt.Sprintf("it passes on only three nameservers, %s.", strings.Trim(fmt.Sprint(kept), "[]"))
		finding.Cost = "The other resolvers are never asked, and the warning repeats for as long as a pod lives."
	}
	finding.Problem = fmt.Sprintf("Kubelet on %s raises DNSConfigForming: %s", term.Some(nodes), warning)
	return finding
}

// checkForming looks at CoreDNS's own pods. Without the mounts, which the user may have chosen, it is only a warning.
func checkForming(s facts) (findings []Finding) {
	for _, instance := range s.DNS.Instances {
		warned := slices.DeleteFunc(s.ReplicasOf(instance), func(r snapshot.Replica) bool { return s.Warnings[r.Pod.UID] == "" })
		if len(warned) == 0 {
			continue
		}
		var nodes []string
		for _, r := range warned {
			nodes = append(nodes, r.Pod.Spec.NodeName)
		}
		r, warning := warned[0], s.Warnings[warned[0].Pod.UID]
		finding := Forming(slices.Compact(slices.Sorted(slices.Values(nodes))), warning)
		finding.Object = instance.Live.String()
		finding.Fault = !r.Inherits() || !r.RunsUpstreams() || r.Instance.Patched() && !r.Instance.WithoutMounts()
		switch {
		case len(cluster.AppliedNameservers(warning)) == 0:
			finding.Fixes = []Fix{{"Shorten the search domains, of the node or of the pod's dnsConfig", s.kubectl("describe", "pod/"+r.Pod.Name)}}
		case r.Instance.WithoutMounts():
			finding.Fixes = []Fix{s.install(instance, "Let CoreDNS use all of them", "--no-mounts=false")}
		default:
			finding.Fixes, finding.Cure = []Fix{s.install(instance, "Let CoreDNS use all of them")}, ByInstall
		}
		findings = append(findings, finding)
	}
	return findings
}
