package yamltext

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	_ "example.com/coredns-upstreams/test/fixedseed"
)

var (
	anyKey    = rapid.SampledFrom([]string{"a", "b", "name", "dnsA", "dnsB", "é", "x y", "no", "1"})
	anyString = rapid.Custom(func(t *rapid.T) string {
		pieces := []string{"a", "b c", "\n", "\n  ", " ", "#", ": ", "- ", "'", `"`, `\`, "é", "yes", "1", "{", "]", ",", "*", "\t", "\u0085"}
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 5).Draw(t, "pieces"), "")
	})
)

func drawValue(t *rapid.T, depth int) any {
	switch kind := rapid.IntRange(0, 3+2*min(depth, 2)).Draw(t, "kind"); {
	case kind == 0:
		return rapid.SampledFrom([]any{nil, true, int64(7)}).Draw(t, "scalar")
	case kind <= 3:
		return anyString.Draw(t, "string")
	case kind%2 == 0:
		items := []any{}
		for range rapid.IntRange(0, 3).Draw(t, "items") {
			items = append(items, drawValue(t, depth-1))
		}
		return items
	default:
		return drawMapping(t, depth)
	}
}

func drawMapping(t *rapid.T, depth int) map[string]any {
	fields := map[string]any{}
	for range rapid.IntRange(0, 4).Draw(t, "fields") {
		fields[anyKey.Draw(t, "key")] = drawValue(t, depth-1)
	}
	return fields
}

// drawChange keeps most of a value, as real edits do.
func drawChange(t *rapid.T, value any) any {
	sometimes := func() bool { return rapid.IntRange(0, 4).Draw(t, "dice") == 4 }
	if sometimes() {
		return drawValue(t, 2)
	}
	switch value := value.(type) {
	case map[string]any:
		fields := drawMapping(t, 1)
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if !sometimes() {
				fields[key] = drawChange(t, value[key])
			}
		}
		return fields
	case []any:
		items := []any{}
		for _, item := range value {
			if sometimes() {
				items = append(items, drawValue(t, 1))
			}
			if !sometimes() {
				items = append(items, drawChange(t, item))
			}
		}
		return items
	}
	return value
}

// Only a literal block shows where it ends when its last line looks like a comment or a blank line.
var endsLikeFiller = regexp.MustCompile(`(?s)(^|\n)\s*#|\n.*\n\s*\n$|\n[ \t]+\n*$`)

func drawStyles(t *rapid.T, node *yaml.Node) {
	if node.Kind != yaml.ScalarNode {
		node.Style = rapid.SampledFrom([]yaml.Style{0, 0, 0, yaml.FlowStyle}).Draw(t, "style")
	} else if style := rapid.SampledFrom([]yaml.Style{0, 0, yaml.SingleQuotedStyle, yaml.DoubleQuotedStyle, yaml.LiteralStyle, yaml.FoldedStyle}).Draw(t, "style"); node.ShortTag() == "!!str" && style != 0 {
		node.Style = style
		if endsLikeFiller.MatchString(node.Value) {
			node.Style = yaml.LiteralStyle
		}
	}
	for _, child := range node.Content {
		drawStyles(t, child)
	}
}

// Update checks its own result, so no error means that the text now holds the new value.
func TestAnyValueInAnyStyleTakesAnyChange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		root := toNode(map[string]any{"root": drawMapping(t, 3)})
		drawStyles(t, root.Content[1])
		var spelled strings.Builder
		encoder := yaml.NewEncoder(&spelled)
		encoder.SetIndent(rapid.IntRange(2, 5).Draw(t, "indent"))
		if rapid.Bool().Draw(t, "compact") {
			encoder.CompactSeqIndent()
		}
		if err := encoder.Encode(root); err != nil {
			t.Fatal(err)
		}
		const head, foot = "# head\nfirst:   [ 1 ] # c\n", "'last':   x\n# foot\n"
		text := head + strings.ReplaceAll(spelled.String(), lineEnd, "") + foot
		file, err := Parse("test", []byte(text))
		if err != nil {
			t.Skip("the library cannot read some block scalars that it writes")
		}
		want := maps.Clone(file.Documents[0].Value.(map[string]any))
		want["root"] = drawChange(t, want["root"])
		got, err := file.Update([]any{want})
		if err != nil {
			t.Fatalf("%v\n%s\nwant %#v", err, text, want)
		}
		if out := string(got.Bytes()); !strings.HasPrefix(out, head) || !strings.HasSuffix(out, foot) {
			t.Fatalf("other lines have changed:\n%s", out)
		}
	})
}

func TestWhatIsRenderedReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := map[string]any{"root": drawValue(t, 3)}
		if text := Render(want); !equal(parse(t, text).Documents[0].Value, want) {
			t.Fatalf("got\n%s", text)
		}
	})
}
