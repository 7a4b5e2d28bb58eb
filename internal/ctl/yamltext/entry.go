package yamltext

import (
	"cmp"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/equality"
)

// equal takes a nil list or mapping for an empty one, as which it reads back.
var equal = equality.Semantic.DeepEqual

// Document is one value of a stream, in the types that JSON decodes to; whole numbers are int64.
type Document struct {
	Value any

	root *yaml.Node // nil if it has no text
	end  int        // its last line
}

// Line is where the document spells the value at a path of keys and indexes, or as much of the
// path as it has.
func (d Document) Line(path ...string) int {
	at := d.find(path)
	return cmp.Or(at.key, at.node).Line
}

// IsLiteral reports whether the string at path is spelled line for line, below its key.
func (d Document) IsLiteral(path ...string) bool {
	return d.find(path).node.Style&yaml.LiteralStyle != 0
}

func (d Document) find(path []string) entry {
	at := entry{node: cmp.Or(d.root, new(yaml.Node))}
	for _, step := range path {
		for i, child := range childrenOf(at.node) {
			if child.key != nil && child.key.Value == step || child.key == nil && strconv.Itoa(i) == step {
				at = child
			}
		}
	}
	return at
}

// entry is a field of a mapping, an item of a sequence, or a document's root.
type entry struct {
	key, node *yaml.Node // only a field has a key, and a new entry has no node
	index     int        // its place among the entries that the text has; -1 for a root
	old, want any
}

func childrenOf(node *yaml.Node) (children []entry) {
	for i, child := range node.Content {
		if node.Kind == yaml.SequenceNode {
			children = append(children, entry{node: child, index: i})
		} else if i%2 == 1 {
			children = append(children, entry{key: node.Content[i-1], node: child, index: i / 2})
		}
	}
	return children
}

// descendants lists a node and all below it, in the order of the text.
func descendants(node *yaml.Node) []*yaml.Node {
	nodes := []*yaml.Node{node}
	for _, child := range node.Content {
		nodes = append(nodes, descendants(child)...)
	}
	return nodes
}

// wantedFields lists what a mapping is to hold, in order. What the text gives without naming it,
// through a << or a key that reads as a boolean, stays so unless spellOut is set.
func wantedFields(node *yaml.Node, old, want map[string]any, spellOut bool) []entry {
	var keys []string
	var kept, added []entry
	for _, field := range childrenOf(node) {
		keys = append(keys, field.key.Value)
		was, named := old[field.key.Value]
		if value, wanted := want[field.key.Value]; wanted || !named && !spellOut {
			kept = append(kept, entry{field.key, field.node, field.index, was, value})
		}
	}
	for _, key := range orderedKeys(want) {
		if was, had := old[key]; !slices.Contains(keys, key) && (spellOut || !had || !equal(was, want[key])) {
			added = append(added, entry{key: toNode(key), index: positionFor(key, keys), want: want[key]})
		}
	}
	return slices.SortedStableFunc(slices.Values(append(added, kept...)), func(a, b entry) int { return a.index - b.index })
}

// positionFor keeps sorted keys sorted. Among others, a key follows its namesake (dnsConfig goes
// to dnsPolicy) or comes last.
func positionFor(key string, keys []string) int {
	const stem = 3
	if position, _ := slices.BinarySearch(keys, key); len(keys) > 2 && slices.IsSorted(keys) {
		return position
	}
	for i, other := range slices.Backward(keys) {
		if len(key) >= stem && len(other) >= stem && key[:stem] == other[:stem] {
			return i + 1
		}
	}
	return len(keys)
}

// wantedItems pairs each wanted item with the same old one, or else with an unwanted one in its place.
func wantedItems(node *yaml.Node, old, want []any) (items []entry) {
	next := 0
	for i, value := range want {
		skipped := indexOfItem(old[next:], value)
		if skipped < 0 && (next == len(old) || indexOfItem(want[i:], old[next]) >= 0) {
			items = append(items, entry{want: value})
			continue
		}
		next += max(skipped, 0)
		items = append(items, entry{nil, node.Content[next], next, old[next], value})
		next++
	}
	return items
}

// indexOfItem knows an item that has changed by its name, as Kubernetes does in most lists.
func indexOfItem(items []any, item any) int {
	fields, _ := item.(map[string]any)
	return slices.IndexFunc(items, func(other any) bool {
		others, _ := other.(map[string]any)
		return fields["name"] != nil && equal(fields["name"], others["name"]) || equal(item, other)
	})
}
