package yamltext

import (
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"example.com/coredns-upstreams/internal/splice"
)

const (
	blanks      = " \t\r\n"
	blockScalar = yaml.LiteralStyle | yaml.FoldedStyle
)

// source finds the bytes of a node. The library tells only where one starts, in characters.
type source struct {
	text       string
	lineStarts []int // in characters
	wide       []int // for each byte that continues a character, the index of that character
}

func newSource(text string) source {
	s := source{text: text, lineStarts: []int{0}}
	index := 0
	for offset, r := range text {
		for range utf8.RuneLen(r) - 1 {
			s.wide = append(s.wide, index)
		}
		index++
		if r == '\n' || r == '\u0085' || r == '\u2028' || r == '\u2029' || r == '\r' && !strings.HasPrefix(text[offset:], "\r\n") {
			s.lineStarts = append(s.lineStarts, index)
		}
	}
	return s
}

// start is where a node begins, with its anchor and tag.
func (s source) start(node *yaml.Node) int {
	if node.Line < 1 || node.Line > len(s.lineStarts) {
		return len(s.text)
	}
	index := s.lineStarts[node.Line-1] + node.Column - 1
	extra, _ := slices.BinarySearch(s.wide, index)
	return min(index+extra, len(s.text))
}

// content is where a node begins, after its anchor and tag.
func (s source) content(node *yaml.Node) int {
	at := s.start(node)
	for !isEmpty(node) && at < len(s.text) && (s.text[at] == '&' || s.text[at] == '!') {
		at = s.skip(s.wordEnd(at), blanks)
	}
	return at
}

func (s source) wordEnd(at int) int {
	for at < len(s.text) && strings.IndexByte(blanks+",[]{}", s.text[at]) < 0 {
		at++
	}
	return at
}

// skip passes over comments and the given characters.
func (s source) skip(at int, characters string) int {
	for at < len(s.text) {
		switch {
		case s.text[at] == '#':
			at = splice.LineEnd(s.text, at)
		case strings.IndexByte(characters, s.text[at]) >= 0:
			at++
		default:
			return at
		}
	}
	return at
}

func (s source) column(offset int) int { return offset - splice.LineStart(s.text, offset) }

// isEmpty reports a null that is not spelled at all.
func isEmpty(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.Value == "" && node.Style&^yaml.TaggedStyle == 0
}

func isFlow(node *yaml.Node) bool { return node.Style&yaml.FlowStyle != 0 }

// end is the offset after a node's last character.
func (s source) end(node *yaml.Node) int {
	at := s.content(node)
	switch {
	case node.Kind == yaml.AliasNode, isEmpty(node) && (node.Anchor != "" || node.Style != 0):
		return s.wordEnd(at)
	case node.Kind == yaml.ScalarNode:
		return s.scalarEnd(node, at)
	case len(node.Content) == 0:
		return s.skip(at+1, blanks) + 1
	case isFlow(node):
		return min(s.skip(s.end(node.Content[len(node.Content)-1]), blanks+",")+1, len(s.text))
	default:
		return s.end(node.Content[len(node.Content)-1])
	}
}

func (s source) scalarEnd(node *yaml.Node, at int) int {
	switch {
	case node.Style&blockScalar != 0:
		return s.body(node).end
	case node.Style&(yaml.DoubleQuotedStyle|yaml.SingleQuotedStyle) != 0:
		quote := s.text[at]
		for at++; at < len(s.text); at++ {
			if quote == '"' && s.text[at] == '\\' || quote == '\'' && strings.HasPrefix(s.text[at:], "''") {
				at++
			} else if s.text[at] == quote {
				break
			}
		}
		return min(at+1, len(s.text))
	default: // plain, perhaps over several lines
		for word := range strings.FieldsSeq(node.Value) {
			at += max(strings.Index(s.text[at:], word), 0) + len(word)
		}
		return min(at, len(s.text))
	}
}

// body is the lines of a block scalar, without the last line break.
type body struct {
	start, end int
	indent     int
}

func (s source) body(node *yaml.Node) body {
	header := s.content(node)
	b := body{start: splice.NextLine(s.text, header), end: splice.LineEnd(s.text, header), indent: -1}
	// The value's first line with text tells how much of the indentation is the value's own.
	var first string
	for line := range strings.SplitSeq(node.Value, "\n") {
		if leadingSpaces(line) < len(line) {
			first = line
			break
		}
	}
	keepsBlankLines := strings.Contains(s.text[header:s.wordEnd(header)], "+")
	for at := b.start; at < len(s.text); at = splice.NextLine(s.text, at) {
		line := s.text[at:splice.LineEnd(s.text, at)]
		blank := leadingSpaces(line) == len(line)
		if !blank && b.indent < 0 && first != "" {
			b.indent = leadingSpaces(line) - leadingSpaces(first)
		}
		if !blank && (b.indent < 0 || leadingSpaces(line) < b.indent) {
			break
		}
		if !blank || keepsBlankLines || b.indent >= 0 && len(line) > b.indent {
			b.end = at + len(line)
		}
	}
	return b
}

func leadingSpaces(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }
