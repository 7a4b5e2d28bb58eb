package yamltext

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"example.com/coredns-upstreams/internal/splice"
)

const cannotKeepLayout = "cannot change this document and keep its layout; write the part that changes as plain block YAML"

var (
	fillerLine = regexp.MustCompile(`^(\.\.\.)?\s*(#|$)`) // blank, a comment, or a document's end
	endComment = regexp.MustCompile(`[ \t]+#[^\r\n]*`)
	plainText  = regexp.MustCompile(`[^\s\p{Cc}]([\n\t\P{Cc}]*[^\s\p{Cc}])?`)
	lineStart  = regexp.MustCompile(`\n(.)`) // of a line that is not empty
)

// Update gives the documents new values, one each, and changes only the lines of what differs.
func (f *File) Update(values []any) (*File, error) {
	updated, err := Parse(f.Name, []byte(f.mark+f.textFor(values)))
	if err != nil || len(updated.Documents) != len(values) {
		return nil, &Error{f.Name, 0, cannotKeepLayout}
	}
	for i, document := range updated.Documents {
		if !equal(document.Value, values[i]) {
			return nil, &Error{f.Name, f.Documents[i].Line(), cannotKeepLayout}
		}
	}
	return updated, nil
}

func (f *File) textFor(values []any) string {
	lineBreak := splice.LineBreak(f.text)
	if len(values) == 1 && json.Valid([]byte(f.text)) && !equal(f.Documents[0].Value, values[0]) {
		var out strings.Builder
		encoder := json.NewEncoder(&out)
		encoder.SetIndent("", splice.Indent(f.text, splice.NextLine(f.text, 0)))
		_ = encoder.Encode(values[0]) // Update checks the result
		return strings.ReplaceAll(out.String(), "\n", lineBreak)
	}
	// The added break lets new lines follow the last one, and stays only if they do.
	e := editor{linePattern.FindAllString(f.text+lineBreak, -1), lineBreak, map[*yaml.Node]bool{}}
	lastLine := e.lines[len(e.lines)-1]
	for i, d := range f.Documents {
		e.edit(entry{node: d.root, index: -1, old: d.Value, want: values[i]}, e.spanOf(d.root, d.root.Line-1, d.root.Column-1, d.end))
	}
	text := strings.Join(e.lines, "")
	if strings.HasSuffix(text, lastLine) {
		return strings.TrimSuffix(text, lineBreak)
	}
	return text
}

// editor changes a text in place. No line moves: one may become empty, or hold several.
type editor struct {
	lines     []string // each with its break
	lineBreak string
	kept      map[*yaml.Node]bool // the nodes that an alias can still stand for
}

// span is the lines of an entry, and the column of its key or dash.
type span struct{ from, to, column int }

func (e *editor) text(s span) string { return strings.Join(e.lines[s.from:s.to], "") }

func (e *editor) set(s span, text string) {
	clear(e.lines[s.from:s.to])
	e.lines[s.from] = text
}

// spanOf leaves out the blank lines and comments above limit, unless they are part of a block scalar.
func (e *editor) spanOf(node *yaml.Node, from, column, limit int) span {
	nodes, end := descendants(node), from+1
	if last := nodes[len(nodes)-1]; last.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		end = last.Line + len(slices.Collect(strings.Lines(last.Value)))
	}
	for limit > end && fillerLine.MatchString(e.lines[limit-1]) {
		limit--
	}
	return span{from, limit, column}
}

// spans finds the entries of a block mapping or sequence that ends at limit.
func (e *editor) spans(node *yaml.Node, limit int) (spans []span) {
	for _, child := range slices.Backward(childrenOf(node)) {
		start := cmp.Or(child.key, child.node)
		from, column := start.Line-1, start.Column-1
		if child.key == nil { // the dash is before the item, or on a line above it
			for column = strings.LastIndex(e.lines[from][:column], "-"); column < 0; {
				from--
				code, _, _ := strings.Cut(e.lines[from], "#")
				column = strings.LastIndex(code, "-")
			}
		}
		spans = append(spans, e.spanOf(child.node, from, column, limit))
		limit = from
	}
	slices.Reverse(spans)
	return spans
}

// edit keeps what it can of an entry. It spells an alias anew if the anchor has changed.
func (e *editor) edit(at entry, s span) {
	nodes := descendants(at.node)
	brokenAlias := slices.ContainsFunc(nodes, func(node *yaml.Node) bool {
		return node.Alias != nil && node.Alias.Line <= s.from && !e.kept[node.Alias]
	})
	isBlock := at.node.Style&yaml.FlowStyle == 0
	fields, _ := at.want.(map[string]any)
	items, _ := at.want.([]any)
	text, _ := at.want.(string)
	switch {
	case equal(at.old, at.want) && !brokenAlias:
		for _, node := range nodes {
			e.kept[node] = true
		}
	case at.node.Kind == yaml.MappingNode && isBlock && len(fields) > 0:
		old, _ := at.old.(map[string]any)
		e.editBlock(at.node, s, wantedFields(at.node, old, fields, brokenAlias))
	case at.node.Kind == yaml.SequenceNode && isBlock && len(items) > 0:
		old, _ := at.old.([]any)
		e.editBlock(at.node, s, wantedItems(at.node, old, items))
	case at.node.Style&yaml.LiteralStyle != 0 && text != "" && margins(text) == margins(at.node.Value):
		e.editLiteral(at.node, s, text)
	default:
		e.set(s, e.lines[s.from][:s.column]+e.render(at, s.column, e.comments(at, s)...))
	}
}

// editBlock keeps the lines between entries. A new entry goes straight below the one before it.
func (e *editor) editBlock(node *yaml.Node, s span, wanted []entry) {
	spans := e.spans(node, s.to)
	first := spans[0]
	dashes, indent := e.lines[first.from][:first.column], strings.Repeat(" ", first.column)
	e.lines[first.from] = indent + e.lines[first.from][first.column:] // another entry may come first
	var leading string
	above := &leading
	for _, child := range wanted {
		if child.node == nil {
			*above += indent + e.render(child, first.column)
			continue
		}
		e.edit(child, spans[child.index])
		above = &e.lines[spans[child.index].to-1]
		spans[child.index] = span{}
	}
	for _, unwanted := range spans {
		clear(e.lines[unwanted.from:unwanted.to])
	}
	if first.from == s.from {
		e.set(s, dashes+strings.TrimLeft(leading+e.text(s), " "))
	} else {
		e.lines[s.from] += leading
	}
}

// editLiteral keeps the bytes of the lines that stay: blank ones vary in their spaces, and all in their breaks.
func (e *editor) editLiteral(node *yaml.Node, s span, want string) {
	spellings, indent := map[string][]string{}, ""
	for i, line := range strings.Split(strings.TrimSuffix(node.Value, "\n"), "\n") {
		spellings[line] = append(spellings[line], e.lines[node.Line+i])
		if line != "" {
			indent = strings.TrimSuffix(strings.TrimRight(e.lines[node.Line+i], "\r\n"), line)
		}
	}
	lines := strings.Split(strings.TrimSuffix(want, "\n"), "\n")
	for i, line := range lines {
		lines[i] = indent + line + e.lineBreak
		if known := spellings[line]; len(known) > 0 {
			lines[i], spellings[line] = known[0], known[1:]
		}
	}
	e.set(span{from: node.Line, to: s.to}, strings.Join(lines, ""))
}

// margins leaves what decides a literal block's form: the white space around a text, and its control characters.
func margins(text string) string { return plainText.ReplaceAllString(text, "x") }

// comments are those in an entry's lines, each with the blanks before it.
func (e *editor) comments(at entry, s span) []string {
	var known strings.Builder // tells a comment from a # in a string
	for _, node := range append(descendants(at.node), cmp.Or(at.key, at.node)) {
		known.WriteString(node.HeadComment + node.LineComment + node.FootComment)
	}
	found := endComment.FindAllString(e.text(s), -1)
	return slices.DeleteFunc(found, func(c string) bool { return !strings.Contains(known.String(), strings.TrimSpace(c)) })
}

// render spells an entry from its column on. Comments that have lost their place go to the end of its first line.
func (e *editor) render(at entry, column int, comments ...string) string {
	node := respell(at)
	if at.key != nil {
		node = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{{Kind: yaml.ScalarNode, Value: at.key.Value, Style: at.key.Style}, node}}
	} else if at.index >= 0 {
		node = &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{node}}
	}
	text := lineStart.ReplaceAllString(encode(node), "\n"+strings.Repeat(" ", column)+"$1")
	comment := strings.Join(slices.DeleteFunc(comments, func(c string) bool { return strings.Contains(text, strings.TrimSpace(c)+"\n") }), "")
	return strings.ReplaceAll(strings.Replace(text, "\n", comment+"\n", 1), "\n", e.lineBreak)
}
