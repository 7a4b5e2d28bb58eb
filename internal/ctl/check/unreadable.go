package check

import (
	"fmt"

	"example.com/coredns-upstreams/internal/ctl/shell"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/resolvers"
)

func checkUnreadable(s facts) (findings []Finding) {
	for r, zone := range s.Zones() {
		for _, file := range zone.Sources {
			if file.State != resolvers.Unreadable {
				continue
			}
			fixes := []Fix{{"See the cause in the log", s.kubectl("logs", "pod/"+r.Pod.Name)}}
			if nodePath, isNodes := snapshot.OnNode(file.Path); isNodes {
				fixes = append([]Fix{{"On " + r.Pod.Spec.NodeName + ", as root, let every user read it", shell.Join("chmod", "a+r", nodePath)}}, fixes...)
			}
			findings = append(findings, Finding{
				Object:  nodeOf(r),
				Problem: fmt.Sprintf("CoreDNS cannot read %s.", sourceName(file.Path)),
				Cost:    "The resolvers in it are not used.",
				Fixes:   fixes,
			})
		}
	}
	return findings
}
