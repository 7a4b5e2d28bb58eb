package check

import (
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

// checkShadowed narrows the forward before it removes it: its servers may be the only ones that know some zone.
func checkShadowed(s facts) (findings []Finding) {
	for _, instance := range s.DNS.Instances {
		replacing := slices.ContainsFunc(s.ReplicasOf(instance), func(r snapshot.Replica) bool {
			return r.ReplacesForward || r.Err != nil && r.Instance.SeemsToReplaceForward()
		})
		for _, shadow := range instance.Shadows(replacing) {
			d := shadow.Forward
			line, servers := shadow.Text[d.Name.Start:d.Args[len(d.Args)-1].End], strings.Join(d.Words()[1:], " ")
			remove := s.replaceIn(shadow.ConfigMap, line, "")
			if d.Open != nil {
				remove = s.kubectl("edit", "configmap/"+shadow.ConfigMap)
			}
			fixes := []Fix{
				{"Keep it only for the zone that the nodes' resolvers do not know", s.replaceIn(shadow.ConfigMap, line, "forward ZONE "+servers)},
				{"If they know all of your names, which `upstreamsctl lookup NAME` shows, remove it", remove},
			}
			for i, fix := range fixes {
				if shadow.ConfigMap == instance.ConfigMap.GetName() {
					fixes[i] = byKubectl(instance, fix.Description, fix.Command)
				}
			}
			findings = append(findings, Finding{
				Object:  "configmap/" + shadow.ConfigMap,
				Problem: shadow.String() + ".",
				Cost:    "The nodes' resolvers are never asked, whatever `status` shows, and their changes are not followed.",
				Fixes:   fixes,
			})
		}
	}
	return findings
}
