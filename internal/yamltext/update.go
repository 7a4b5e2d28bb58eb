package yamltext

import (
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"

	"example.com/coredns-upstreams/internal/splice"
)

// Update gives the documents new values, one each, and changes only the text of what differs.
func (f *File) Update(values []any) (*File, error) {
	e := editor{source: newSource(f.text), lineBreak: splice.LineBreak(f.text), anchors: map[*yaml.Node]any{}}
	firstChanged := 0
	for i, document := range f.Documents {
		if !reflect.DeepEqual(document.Value, values[i]) {
			if len(e.edits) == 0 {
				firstChanged = i
			}
			e.update(place{node: document.root}, document.Value, values[i])
		}
	}
	refuse := func(i int) error {
		return &Error{f.Name, f.Documents[i].Line(), "cannot change this document and keep its layout; write the part that changes as plain block YAML"}
	}
	updated := f
	if len(e.edits) > 0 {
		var err error
		updated, err = Parse(f.Name, []byte(f.mark+splice.Apply(f.text, e.edits)))
		if err != nil || len(updated.Documents) != len(values) {
			return nil, refuse(firstChanged)
		}
	}
	for i, document := range updated.Documents {
		if !reflect.DeepEqual(document.Value, values[i]) {
			return nil, refuse(i)
		}
	}
	return updated, nil
}

type editor struct {
	source
	lineBreak string
	edits     []splice.Edit
	anchors   map[*yaml.Node]any // what each anchor that survives will stand for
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
		kept = survives && reflect.DeepEqual(anchored, want)
	case yaml.MappingNode:
		kept = e.updateMapping(at, old, want)
	case yaml.SequenceNode:
		kept = e.updateSequence(at, old, want)
	default:
		kept = reflect.DeepEqual(old, want) || e.updateScalar(at, want)
	}
	if !kept {
		e.replace(at, want)
	} else if at.node.Anchor != "" {
		e.anchors[at.node] = want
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
