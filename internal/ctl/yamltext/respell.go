package yamltext

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// respell gives an entry's new value the spelling of its old one: a string's quotes, the brackets of a collection
// on one line, and inside a collection the order of keys and the comments.
func respell(at entry) *yaml.Node {
	node, old := toNode(at.want), at.node
	if old == nil || old.Tag != node.ShortTag() || strings.Contains(node.Value, "\n") {
		return node
	}
	if old.Kind == yaml.ScalarNode || len(old.Content) > 0 && old.Content[0].Line == old.Line {
		node.Style = cmp.Or(old.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle|yaml.FlowStyle), node.Style)
	}
	var children []entry
	switch want := at.want.(type) {
	case map[string]any:
		was, _ := at.old.(map[string]any)
		children = wantedFields(old, was, want, true)
	case []any:
		was, _ := at.old.([]any)
		children = wantedItems(old, was, want)
	}
	node.Content = nil
	for _, child := range children {
		spelled := []*yaml.Node{respell(child)}
		if child.key != nil {
			spelled = slices.Insert(spelled, 0, &yaml.Node{Kind: yaml.ScalarNode, Value: child.key.Value, Style: child.key.Style})
		}
		if value := spelled[len(spelled)-1]; child.node != nil && node.Style != yaml.FlowStyle {
			first := cmp.Or(child.key, child.node)
			spelled[0].HeadComment, spelled[0].FootComment = first.HeadComment, first.FootComment
			if value.Kind == yaml.ScalarNode {
				value.LineComment = child.node.LineComment
			}
		}
		node.Content = append(node.Content, spelled...)
	}
	return node
}
