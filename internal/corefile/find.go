package corefile

import (
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/resolvers"
)

// Find lists the directives of that name, in server blocks and snippets alike.
func (f *File) Find(name string) []Directive {
	var found []Directive
	for _, block := range f.Blocks {
		found = append(found, named(block.Directives, name)...)
	}
	return found
}

// Snippet is the name under which the block is imported; a server block has none.
func (b Block) Snippet() (name string, ok bool) {
	name, opens := strings.CutPrefix(b.Keys[0].Text, "(")
	name, closes := strings.CutSuffix(name, ")")
	return name, opens && closes && len(b.Keys) == 1
}

// Words are the directive's arguments, without their quotes.
func (d Directive) Words() []string { return texts(d.Args) }

// Sources are what a forward or an upstreams names after its zone.
func (d Directive) Sources() (ahead, files, behind []string) {
	return resolvers.SplitSources(d.Words()[min(1, len(d.Args)):])
}

// Expand puts each snippet in the place of its first import. Imports of files stay.
func (f *File) Expand(directives []Directive) []Directive {
	return f.expand(directives, map[string]bool{})
}

func (f *File) expand(directives []Directive, seen map[string]bool) []Directive {
	var all []Directive
	for _, d := range directives {
		snippet, ok := f.imported(d)
		if !ok {
			all = append(all, d)
		} else if name := d.Args[0].Text; !seen[name] {
			seen[name] = true
			all = append(all, f.expand(snippet.Directives, seen)...)
		}
	}
	return all
}

func (f *File) imported(d Directive) (Block, bool) {
	if d.Name.Text != "import" || len(d.Args) != 1 {
		return Block{}, false
	}
	block, ok := f.snippets[d.Args[0].Text]
	return block, ok
}

// servers lists what each server block runs, snippets included.
func (f *File) servers() [][]Directive {
	var servers [][]Directive
	for _, block := range f.Blocks {
		if _, isSnippet := block.Snippet(); !isSnippet {
			servers = append(servers, f.Expand(block.Directives))
		}
	}
	return servers
}

// Running lists the directives of that name that some server block runs.
func (f *File) Running(name string) []Directive {
	var running []Directive
	seen := map[int]bool{}
	for _, d := range named(slices.Concat(f.servers()...), name) {
		if !seen[d.Name.Start] {
			seen[d.Name.Start] = true
			running = append(running, d)
		}
	}
	return running
}

func named(directives []Directive, name string) []Directive {
	var found []Directive
	for _, d := range directives {
		if d.Name.Text == name {
			found = append(found, d)
		}
	}
	return found
}

func texts(tokens []Token) []string {
	words := make([]string, len(tokens))
	for i, token := range tokens {
		words[i] = token.Text
	}
	return words
}
