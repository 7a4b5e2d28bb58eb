package check

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/corefile"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

// checkReachable is for a CoreDNS that has only the three resolvers that kubelet gave it.
func checkReachable(s facts) (findings []Finding) {
	for _, r := range s.Replicas {
		if s.wasInstalled(r.Instance) || r.Pod.Status.Phase != corev1.PodRunning || !usesOwnFile(r.Instance) {
			continue
		}
		var reached, lost []string
		given, _ := s.OwnResolvers(r)
		for _, addr := range given {
			if why := r.WhyUnreachable(addr); why == "" {
				reached = append(reached, addr.String())
			} else {
				lost = append(lost, fmt.Sprintf("%s %s", addr, why))
			}
		}
		if len(lost) < 2 || len(reached) > 1 {
			continue
		}
		finding := Finding{
			Object:  nodeOf(r),
			Problem: fmt.Sprintf("CoreDNS can reach none of its resolvers: %s.", strings.Join(lost, "; ")),
			Cost:    "Every outside name fails there.",
			Fixes:   []Fix{s.install(r.Instance, "Let CoreDNS choose among all of the node's resolvers")},
			Cure:    ByInstall,
		}
		if len(reached) == 1 {
			finding.Problem = fmt.Sprintf("CoreDNS can reach only one of its three resolvers, %s: %s.", reached[0], strings.Join(lost, "; "))
			finding.Cost = "When that one fails, every outside name does."
		}
		findings = append(findings, finding)
	}
	return findings
}

func usesOwnFile(instance cluster.Instance) bool {
	file, err := corefile.Parse(instance.Corefile)
	return err == nil && slices.ContainsFunc(file.Running("forward"), func(d corefile.Directive) bool { return slices.Contains(d.Words(), snapshot.OwnFile) })
}
