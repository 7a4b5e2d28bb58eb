package manifest

import (
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/corefile"
)

// mountedFile is a key of one of the input's ConfigMaps, at the path where CoreDNS sees it.
type mountedFile struct {
	path      string
	configMap *Object
	key, text string
}

func (c podContainer) mountedFiles(objects []*Object) (files []mountedFile) {
	for _, mount := range c.VolumeMounts {
		volume, _, _ := mountedAt(c.pod, *c.Container, path.Clean(mount.MountPath))
		for _, source := range configMapSources(volume) {
			for _, configMap := range c.workload.configMapsIn(objects, source.Name) {
				data, _ := configMap.Object["data"].(map[string]any)
				for _, item := range itemsOf(source, data) {
					if inside, ok := strings.CutPrefix(asFolder(item.Path), asFolder(mount.SubPath)); ok {
						text, _ := data[item.Key].(string)
						files = append(files, mountedFile{path.Join(mount.MountPath, inside), configMap, item.Key, text})
					}
				}
			}
		}
	}
	return files
}

func asFolder(name string) string { return strings.TrimSuffix(path.Join("/", name), "/") + "/" }

// itemsOf spells out the default: every key, under its own name.
func itemsOf(source corev1.ConfigMapProjection, data map[string]any) (items []corev1.KeyToPath) {
	if len(source.Items) > 0 {
		return source.Items
	}
	for _, key := range slices.Sorted(maps.Keys(data)) {
		items = append(items, corev1.KeyToPath{Key: key, Path: key})
	}
	return items
}

// importedBy lists the files that an import names. A relative pattern starts at the file that holds it.
func (c CoreDNS) importedBy(d corefile.Directive, holder mountedFile) []mountedFile {
	pattern := path.Clean(strings.Join(d.Words(), " "))
	if !path.IsAbs(pattern) {
		pattern = path.Join(path.Dir(holder.path), pattern)
	}
	return where(c.mounted, func(f mountedFile) bool {
		matches, _ := path.Match(pattern, f.path)
		return matches
	})
}

// line is a directive in its file. For a forward, it also tells what the image does with it.
type line struct {
	corefile.Forward
	file   mountedFile
	parsed *corefile.File
}

func (l line) takes(zone string) bool { return l.parsed.Takes(l.Directive, zone) }

func (l line) isForward() bool { return l.Name.Text == "forward" && len(l.Args) > 0 }

func (l line) isUpstreams() bool { return l.Name.Text == "upstreams" }

func (l line) stays() bool { return l.Reason != "" }

type block struct {
	corefile.Block
	lines []line
}

// servers lists the server blocks of the Corefile and of its imports, each with all the lines that it runs.
func (c CoreDNS) servers() (servers []block) {
	root := mountedFile{c.path, c.ConfigMap, c.Key, c.Corefile}
	blocks := c.blocksIn(root, map[string]bool{})
	for _, b := range blocks {
		if _, isSnippet := b.Snippet(); !isSnippet {
			servers = append(servers, block{b.Block, c.withImports(b.lines, blocks, map[string]bool{root.path: true})})
		}
	}
	return servers
}

// blocksIn lists the server blocks and snippets of a file, and of those that it imports beside them. It has
// none for a file that does not parse. seen ends a cycle of imports.
func (c CoreDNS) blocksIn(f mountedFile, seen map[string]bool) (blocks []block) {
	parsed, err := corefile.Parse(f.text)
	if err != nil || seen[f.path] {
		return nil
	}
	seen[f.path] = true
	judged := map[int]corefile.Forward{}
	for _, forward := range parsed.Forwards() {
		judged[forward.Name.Start] = forward
	}
	for _, b := range parsed.Blocks {
		lines := make([]line, len(b.Directives))
		for i, d := range b.Directives {
			lines[i] = line{judged[d.Name.Start], f, parsed}
			lines[i].Directive = d
		}
		blocks = append(blocks, block{b, lines})
	}
	for _, d := range parsed.Imports {
		for _, imported := range c.importedBy(d, f) {
			blocks = append(blocks, c.blocksIn(imported, seen)...)
		}
	}
	return blocks
}

// withImports puts files, and the snippets among blocks, in the place of their first import.
func (c CoreDNS) withImports(lines []line, blocks []block, seen map[string]bool) (all []line) {
	for _, l := range lines {
		if l.Name.Text != "import" || len(l.Args) != 1 {
			all = append(all, l)
			continue
		}
		for _, b := range blocks {
			if name, isSnippet := b.Snippet(); isSnippet && name == l.Args[0].Text && !seen[name] {
				seen[name] = true
				all = append(all, c.withImports(b.lines, blocks, seen)...)
			}
		}
		for _, f := range c.importedBy(l.Directive, l.file) {
			f.text = ". { " + f.text + "\n}" // it is the inside of a block
			for _, b := range c.blocksIn(f, seen) {
				all = append(all, c.withImports(b.lines, blocks, seen)...)
			}
		}
	}
	return all
}

// runs reports whether some server block has such a line.
func (c CoreDNS) runs(wanted func(line) bool) bool {
	return slices.ContainsFunc(c.servers(), func(server block) bool { return slices.ContainsFunc(server.lines, wanted) })
}
