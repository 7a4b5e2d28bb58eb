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
	file, err := corefile.Parse(c.Corefile)
	if err != nil {
		return nil
	}
	for _, block := range file.Blocks {
		if _, isSnippet := block.Snippet(); isSnippet {
			continue
		}
		var ahead []Shadow
		check := func(ours corefile.Directive) {
			zone := append(ours.Words(), ".")[0]
			if i := slices.IndexFunc(ahead, func(s Shadow) bool { return file.Takes(s.Forward, zone) }); i >= 0 {
				shadows = append(shadows, ahead[i])
			}
		}
		lines := file.Expand(block.Directives)
		for _, f := range c.forwardsAmong(file, lines) {
			passesOn := slices.ContainsFunc(f.Forward.Options, func(o corefile.Directive) bool { return strings.HasPrefix(o.Name.Text, "next") })
			if replacing && f.replaced {
				check(f.Forward)
			} else if !passesOn {
				ahead = append(ahead, f.Shadow)
			}
		}
		for _, line := range lines {
			if line.Name.Text == "upstreams" {
				check(line)
			}
		}
	}
	return shadows
}

type placedForward struct {
	Shadow
	replaced bool
}

// forwardsAmong lists the forwards of a block's lines in their order, with the imported ones.
func (c CoreDNS) forwardsAmong(file *corefile.File, lines []corefile.Directive) (found []placedForward) {
	root, own := corefilePath(c.container()), file.Forwards()
	for _, line := range lines {
		if i := slices.IndexFunc(own, func(f corefile.Forward) bool { return f.Name.Start == line.Name.Start }); i >= 0 && len(line.Args) > 0 {
			found = append(found, placedForward{Shadow{c.ConfigMap.GetName(), c.Key, line, file.Text}, own[i].Replaced})
		}
		for _, o := range c.forwardsImportedBy(line, root, map[string]bool{root: true}) {
			found = append(found, placedForward{Shadow{o.file.configMap.GetName(), o.file.key, o.Directive, asBlock(o.file.text())}, o.Replaced})
		}
	}
	return found
}
