package agent

import (
	"slices"
	"strings"

	"github.com/miekg/dns"
)

// crowdedZones returns the narrowest zones that each hold a quarter of names. The agent cannot see the
// node's routes, and this is what a flood for a dead one looks like.
func crowdedZones(names []string) (zones []string) {
	counts := map[string]int{}
	for _, name := range names {
		for _, start := range dns.Split(name) {
			counts[name[start:]]++
		}
	}
	for zone, count := range counts {
		if 4*count >= len(names) {
			zones = append(zones, zone)
		}
	}
	return slices.DeleteFunc(slices.Clone(zones), func(zone string) bool {
		return slices.ContainsFunc(zones, func(other string) bool { return strings.HasSuffix(other, "."+zone) })
	})
}
