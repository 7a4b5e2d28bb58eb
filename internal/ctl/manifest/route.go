package manifest

import (
	"slices"
	"strings"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/corefile"
)

// maxImportDepth ends a cycle of imports.
const maxImportDepth = 4

// ForwardsFor lists the forwards that the Corefile and its imports have for a name. The first takes it, unless a
// plugin that runs before it answers.
func (c CoreDNS) ForwardsFor(name string) []corefile.Directive {
	return c.forwardsFor(corefilePath(c.container()), name)
}

// ForwardsIn is ForwardsFor of a Corefile whose imported files are not known.
func ForwardsIn(text, name string) []corefile.Directive {
	return CoreDNS{Corefile: text}.forwardsFor("", name)
}

func (c CoreDNS) forwardsFor(root, name string) []corefile.Directive {
	blocks := c.withImports(directivesIn(c.Corefile), nil, root, maxImportDepth)
	var own corefile.Directive
	longest := -1
	for _, block := range blocks {
		for _, key := range append(block.Words(), block.Name.Text) {
			zone, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimSuffix(key, ","), "dns://"), ":")
			if zone = dns.Fqdn(zone); dns.IsSubDomain(zone, name) && dns.CountLabel(zone) > longest {
				own, longest = block, dns.CountLabel(zone)
			}
		}
	}
	return slices.DeleteFunc(c.withImports(own.Options, blocks, root, maxImportDepth), func(d corefile.Directive) bool {
		return d.Name.Text != "forward" || len(d.Args) < 2 || !new(corefile.File).Takes(d, name)
	})
}

// withImports puts files, and the snippets among blocks, in the place of their imports.
func (c CoreDNS) withImports(directives, blocks []corefile.Directive, holder string, depth int) (all []corefile.Directive) {
	for _, d := range directives {
		if d.Name.Text != "import" || len(d.Args) != 1 || depth == 0 {
			all = append(all, d)
			continue
		}
		if i := slices.IndexFunc(blocks, func(b corefile.Directive) bool { return b.Name.Text == "("+d.Args[0].Text+")" }); i >= 0 {
			all = append(all, c.withImports(blocks[i].Options, blocks, holder, depth-1)...)
		}
		for _, file := range c.importedBy(d, holder) {
			all = append(all, c.withImports(directivesIn(file.text()), blocks, file.path, depth-1)...)
		}
	}
	return all
}
