package check

import (
	"slices"

	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

// checkShadowed does not just say to remove the forward: its servers may be the only ones that know some zone.
func checkShadowed(s facts) (findings []Finding) {
	for _, instance := range s.DNS.Instances {
		replacing := slices.ContainsFunc(s.ReplicasOf(instance), func(r snapshot.Replica) bool {
			return r.ReplacesForward || r.Err != nil && r.Instance.SeemsToReplaceForward()
		})
		for _, shadow := range instance.Shadows(replacing) {
			fix := Fix{"Keep it only for the zones that the nodes' resolvers do not know, or else remove it", s.kubectl("edit", "configmap/"+shadow.ConfigMap)}
			if shadow.ConfigMap == instance.ConfigMap.GetName() {
				fix = byKubectl(instance, fix.Description, fix.Command)
			}
			findings = append(findings, Finding{
				Object:  "configmap/" + shadow.ConfigMap,
				Problem: shadow.String() + ".",
				Cost:    "The nodes' resolvers are never asked, whatever `status` shows, and their changes are not followed.",
				Fixes:   []Fix{fix},
			})
		}
	}
	return findings
}
