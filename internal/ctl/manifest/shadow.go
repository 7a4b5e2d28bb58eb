package manifest

import (
	"fmt"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/corefile"
)

// Shadow is a forward that takes every query of an upstreams in its block.
type Shadow struct {
	ConfigMap, Key string
	// Forward's offsets are into Text.
	Forward corefile.Directive
	Text    string
}

func (s Shadow) String() string {
	return fmt.Sprintf("%q line %d: %.120q runs first and takes every query, so upstreams gets none",
		s.Key, s.Forward.Name.Line, "forward "+strings.Join(s.Forward.Words(), " "))
}

// Shadows looks in the Corefile and in what it imports. With replacing, a forward that the image replaces
// counts as an upstreams, and runs in its place; one that is spelled out runs last.
func (c CoreDNS) Shadows(replacing bool) (shadows []Shadow) {
	for _, server := range c.servers() {
		var ahead []line
		for _, l := range slices.Concat(where(server.lines, line.isForward), where(server.lines, line.isUpstreams)) {
			zone := append(l.Words(), ".")[0]
			switch i := slices.IndexFunc(ahead, func(other line) bool { return other.takes(zone) }); {
			case l.isUpstreams() || replacing && l.Replaced:
				if i >= 0 {
					shadows = append(shadows, Shadow{ahead[i].file.configMap.GetName(), ahead[i].file.key, ahead[i].Directive, ahead[i].file.text})
				}
			case !l.parsed.PassesOn(l.Directive):
				ahead = append(ahead, l)
			}
		}
	}
	return shadows
}
