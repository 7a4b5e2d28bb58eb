package yamltext

import (
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Document is one value of a stream, in the types that JSON decodes to; whole numbers are int64.
type Document struct {
	Value any

	above, text string // the file before the document, and from there up to the next one
}

// root parses the document anew, and counts lines from its start. Nodes take twenty times the
// room of their text, and only a document that changes or has a fault needs them.
func (d Document) root() *yaml.Node {
	for decoder := yaml.NewDecoder(strings.NewReader(forLibrary(d.text))); ; {
		var node yaml.Node
		if decoder.Decode(&node) != nil {
			return new(yaml.Node) // a document without text has no line
		}
		if root := node.Content[0]; root.Kind != yaml.ScalarNode || scalar(root) != nil {
			return root
		}
	}
}

// Line is where the document spells the value at a path of keys and indexes, or as much of the
// path as it has.
func (d Document) Line(path ...string) int {
	_, line := d.find(path)
	return len(newSource(d.above).lineStarts) - 1 + line
}

// IsLiteral reports whether the string at path is spelled line for line, below its key.
func (d Document) IsLiteral(path ...string) bool {
	node, _ := d.find(path)
	return node.Style&yaml.LiteralStyle != 0
}

func (d Document) find(path []string) (node *yaml.Node, line int) {
	node = d.root()
	line = node.Line
	for _, step := range path {
		if index, err := strconv.Atoi(step); err == nil && node.Kind == yaml.SequenceNode && index < len(node.Content) {
			node = node.Content[index]
			line = node.Line
			continue
		}
		for i, parent := 0, node; parent.Kind == yaml.MappingNode && i < len(parent.Content); i += 2 {
			if parent.Content[i].Value == step {
				node, line = parent.Content[i+1], parent.Content[i].Line
			}
		}
	}
	return node, line
}
