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
		for _, file := range zone.Sources {
			inUse := slices.ContainsFunc(zone.In(api.Active), func(c state.Candidate) bool { return c.Source == file.Path })
			if file.State != resolvers.Stale || !inUse {
				continue
			}
			fixes := append([]Fix{s.restart(r, "Mount the new file")}, s.agentForStale(r, file)...)
			// With all of /etc mounted, a link that leads out of it would dangle. Only the node can tell where it leads.
			if nodePath, isNodes := snapshot.OnNode(file.Path); isNodes {
				description := fmt.Sprintf("If it happens often, mount the folder that really holds it, which `%s` shows on %s; the pod can then read all that is in it",
					shell.Join("readlink", "-f", nodePath), r.Pod.Spec.NodeName)
				var flags []string
				for _, kept := range s.Record.Saved().Options.HostFiles { // the flag replaces its saved values
					flags = append(flags, "--host-file", kept)
				}
				fixes = append(fixes, s.install(r.Instance, description, append(flags, "--host-file", "FOLDER/")...))
			}
			findings = append(findings, Finding{
				Object:  nodeOf(r),
				Problem: fmt.Sprintf("The node has replaced %s, and CoreDNS still uses servers from the old copy.", sourceName(file.Path)),
				Cost:    "CoreDNS misses the change, and fails when the old servers go.",
				Fixes:   fixes,
			})
		}
	}
	return findings
}
