package manifest

import (
	"slices"

	"example.com/coredns-upstreams/internal/corefile"
)

// override is a forward in an imported file that takes queries from the upstreams of its block,
// which runs after every forward, wherever it stands.
type override struct {
	corefile.Forward
	file mountedFile
}

func (o override) zone() string { return o.Args[0].Text }

// overrides lists those of a Corefile that imports c's files. A stub zone that is imported above is none:
// it had its queries before.
func (c CoreDNS) overrides(text string) (found []override) {
	file, err := corefile.Parse(text)
	if err != nil {
		return nil
	}
	root := corefilePath(c.container())
	for _, block := range file.Blocks {
		lines := file.Expand(block.Directives)
		ours := slices.IndexFunc(lines, func(d corefile.Directive) bool { return d.Name.Text == "upstreams" })
		if _, isSnippet := block.Snippet(); ours < 0 || isSnippet {
			continue
		}
		for i, line := range lines {
			for _, o := range c.forwardsImportedBy(line, root, map[string]bool{root: true}) {
				// One that is imported below gets no query while a forward stands in the place of upstreams.
				wakes := i > ours && (len(lines[ours].Args) == 0 || file.Takes(lines[ours], o.zone()))
				if wakes || i < ours && o.zone() == "." {
					found = append(found, o)
				}
			}
		}
	}
	return found
}

func (c CoreDNS) forwardsImportedBy(line corefile.Directive, holder string, seen map[string]bool) (found []override) {
	for _, imported := range c.importedBy(line, holder) {
		file, err := corefile.Parse(asBlock(imported.text()))
		if err != nil || seen[imported.path] {
			continue
		}
		seen[imported.path] = true
		for _, forward := range file.Forwards() {
			if len(forward.Args) > 0 {
				found = append(found, override{Forward: forward, file: imported})
			}
		}
		for _, d := range file.Blocks[0].Directives {
			found = append(found, c.forwardsImportedBy(d, imported.path, seen)...)
		}
	}
	return found
}

func (p *patcher) noteOverrides(c CoreDNS) {
	for _, o := range c.overrides(c.Corefile) {
		p.notef(o.file.configMap, "%q line %d: this forward runs before upstreams, and takes the queries for %.64q", o.file.key, o.Name.Line, o.zone())
	}
}
