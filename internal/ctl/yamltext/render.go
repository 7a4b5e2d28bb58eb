package yamltext

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// leadingKeys say what a thing is, so they come first.
var leadingKeys = []string{"apiVersion", "kind", "name", "metadata"}

// lineEnd hides a space at the end of a line, for which the encoder would put a whole Corefile on one line.
var lineEnd = rand.Text()

// Render spells a value as a YAML document.
func Render(value any) string { return encode(toNode(value)) }

func encode(node *yaml.Node) string {
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	_ = encoder.Encode(node) // toNode's nodes are valid, and a Builder takes everything
	return strings.ReplaceAll(out.String(), lineEnd, "")
}

func toNode(value any) *yaml.Node {
	node := new(yaml.Node)
	switch value := value.(type) {
	case map[string]any:
		node.Kind = yaml.MappingNode
		for _, key := range orderedKeys(value) {
			node.Content = append(node.Content, toNode(key), toNode(value[key]))
		}
	case []any:
		node.Kind = yaml.SequenceNode
		for _, item := range value {
			node.Content = append(node.Content, toNode(item))
		}
	case string:
		node = &yaml.Node{Kind: yaml.ScalarNode, Value: value}
		if strings.Contains(value, "\n") && strings.TrimSuffix(value, "\n") == strings.TrimSpace(value) {
			node.Value = strings.ReplaceAll(value, " \n", " "+lineEnd+"\n") // a literal block
		} else if plain, _ := yaml.Marshal(value); string(plain) != value+"\n" || value == "<<" {
			node.Style = yaml.DoubleQuotedStyle
		}
	default:
		data, _ := json.Marshal(value) // a number, a boolean or null
		_ = yaml.Unmarshal(data, node)
		return node.Content[0]
	}
	return node
}

func orderedKeys(fields map[string]any) []string {
	rank := func(key string) uint { return uint(slices.Index(leadingKeys, key)) } // -1 comes last
	return slices.SortedFunc(maps.Keys(fields), func(a, b string) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b))
	})
}
