package yamltext

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"example.com/coredns-upstreams/internal/splice"
)

// Update gives the documents new values, one each, and changes only the text of what differs.
func (f *File) Update(values []any) (*File, error) {
	var edits []splice.Edit
	for i, document := range f.Documents {
		if equal(document.Value, values[i]) {
			continue
		}
		text, ok := document.with(values[i], splice.LineBreak(f.text), aliasBudget(f.text))
		if !ok {
			return nil, &Error{f.Name, document.Line(), "cannot change this document and keep its layout; write the part that changes as plain block YAML"}
		}
		edits = append(edits, splice.Edit{Start: len(document.above), End: len(document.above) + len(document.text), Text: text})
	}
	return Parse(f.Name, []byte(f.mark+splice.Apply(f.text, edits)))
}

// with splices a new value into the document's text, and reads the result to check it.
func (d Document) with(want any, lineBreak string, aliasBudget int) (text string, ok bool) {
	e := editor{source: newSource(d.text), valueReader: valueReader{anchors: map[*yaml.Node]anchor{}, aliasBudget: aliasBudget}, lineBreak: lineBreak}
	e.update(place{node: d.root()}, d.Value, want)
	text = splice.Apply(d.text, e.edits)
	runsIntoNext := endsLine(d.text) && !endsLine(text)
	read, err := readDocuments("", text, aliasBudget)
	return text, err == nil && !runsIntoNext && len(read) == 1 && equal(read[0].Value, want)
}

func endsLine(text string) bool { return splice.LineStart(text, len(text)) == len(text) }

type editor struct {
	source
	valueReader // its anchors are those that survive, with what they will stand for
	lineBreak   string
	edits       []splice.Edit
}

// place is a node and its surroundings.
type place struct {
	node *yaml.Node
	key  *yaml.Node // nil unless the node is the value of a mapping
	flow bool       // it is between braces or brackets
}

func (e *editor) edit(start, end int, text string) {
	e.edits = append(e.edits, splice.Edit{Start: start, End: end, Text: strings.ReplaceAll(text, "\n", e.lineBreak)})
}

// update visits unchanged nodes too, since an alias in one may stand for something that changed.
func (e *editor) update(at place, old, want any) {
	var kept bool
	switch at.node.Kind {
	case yaml.AliasNode:
		anchored, survives := e.anchors[at.node.Alias]
		kept = survives && equal(anchored.value, want)
	case yaml.MappingNode:
		kept = e.updateMapping(at, old, want)
	case yaml.SequenceNode:
		kept = e.updateSequence(at, old, want)
	default:
		kept = equal(old, want) || e.updateScalar(at, want)
	}
	if !kept {
		e.replace(at, want)
	} else if at.node.Anchor != "" {
		e.anchors[at.node] = anchor{value: want}
	}
}

// replace spells a node anew.
func (e *editor) replace(at place, want any) {
	start, end := e.start(at.node), e.end(at.node)
	if at.key != nil {
		start = min(e.skip(e.end(at.key), blanks)+1, end) // after the colon
	}
	switch {
	case at.key != nil && !at.flow:
		head, rest := fieldLines(want)
		e.edit(start, end, head)
		e.addLines(end, indented(rest, strings.Repeat(" ", e.column(e.start(at.key)))))
	case at.key != nil, isEmpty(at.node):
		e.edit(start, end, " "+asJSON(want, "", ""))
	default:
		e.edit(start, end, asJSON(want, "", ""))
	}
}

// addLines puts lines below the one that holds offset, so that a comment there stays where it is.
func (e *editor) addLines(offset int, lines []string) {
	if len(lines) > 0 {
		end := splice.LineEnd(e.text, offset)
		e.edit(end, end, "\n"+strings.Join(lines, "\n"))
	}
}
