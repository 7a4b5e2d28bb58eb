package check

import (
	"fmt"
	"slices"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/shell"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/resolvers"
)

// checkStale passes over a stale file that supplies no active server, such as systemd-resolved's stub.
func checkStale(s facts) (findings []Finding) {
	for r, zone := range s.Zones() {
		active := zone.In(api.Active)
		if i := slices.IndexFunc(active, func(c state.Candidate) bool { return zone.Stale(c.Source) }); i >= 0 {
			findings = append(findings, Finding{
				Object:  nodeOf(r),
				Problem: fmt.Sprintf("CoreDNS still uses servers from an old copy of %s, which the node has replaced.", snapshot.SourceName(active[i].Source)),
				Cost:    "CoreDNS misses the change, and fails when the old servers go.",
				Fixes:   []Fix{s.restart(r, "If it happens often, add the node agent or mount the file's folder, as in docs/mounts.md. For now, mount the new file")},
			})
		}
	}
	return findings
}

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
				Problem: fmt.Sprintf("CoreDNS cannot read %s.", snapshot.SourceName(file.Path)),
				Cost:    "The resolvers in it are not used.",
				Fixes:   fixes,
			})
		}
	}
	return findings
}
