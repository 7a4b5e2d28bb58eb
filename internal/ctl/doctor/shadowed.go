package doctor

import (
	"strings"

	"example.com/coredns-upstreams/internal/ctl/status"
)

// checkShadowed narrows the forward before it removes it: its servers may be the only ones that know some zone.
func checkShadowed(s *Snapshot) (findings []Finding) {
	for _, instance := range s.DNS.Instances {
		for _, shadow := range instance.Shadows(status.ReplacingOf(instance, s.Replicas).On) {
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
