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
		check := func(ours line) {
			zone := append(ours.Words(), ".")[0]
			if i := slices.IndexFunc(ahead, func(l line) bool { return l.takes(zone) }); i >= 0 {
				file := ahead[i].file
				shadows = append(shadows, Shadow{file.configMap.GetName(), file.key, ahead[i].Directive, file.text})
			}
		}
		for _, l := range server.lines {
			if replacing && l.Replaced {
				check(l)
			} else if l.isForward() && !l.parsed.PassesOn(l.Directive) {
				ahead = append(ahead, l)
			}
		}
		for _, l := range server.lines {
			if l.isUpstreams() {
				check(l)
			}
		}
	}
	return shadows
}
