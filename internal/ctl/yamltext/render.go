package yamltext

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

const indentStep = "  "

// leadingKeys say what a thing is, so they come first.
var leadingKeys = []string{"apiVersion", "kind", "name", "metadata"}

// Render spells a value as a YAML document.
func Render(value any) string { return strings.Join(blockLines(value), "\n") + "\n" }

func orderedKeys(fields map[string]any) []string {
	rank := func(key string) uint { return uint(slices.Index(leadingKeys, key)) } // -1 comes last
	return slices.SortedFunc(maps.Keys(fields), func(a, b string) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b))
	})
}

// blockLines spells a value in block style, from column 0.
func blockLines(value any) []string {
	var lines []string
	switch value := value.(type) {
	case map[string]any:
		for _, key := range orderedKeys(value) {
			head, rest := fieldLines(value[key])
			lines = append(append(lines, inline(key, 0)+":"+head), rest...)
		}
	case []any:
		for _, item := range value {
			itemLines := blockLines(item)
			lines = append(append(lines, "- "+itemLines[0]), indented(itemLines[1:], indentStep)...)
		}
	}
	if lines == nil {
		return []string{inline(value, 0)}
	}
	return lines
}

// fieldLines spells what follows a key's colon: on the key's line, and on lines below it.
func fieldLines(value any) (head string, rest []string) {
	switch value := value.(type) {
	case map[string]any:
		if len(value) > 0 {
			return "", indented(blockLines(value), indentStep)
		}
	case []any:
		if len(value) > 0 {
			return "", blockLines(value)
		}
	case string:
		if text, clipped := strings.CutSuffix(value, "\n"); strings.Contains(value, "\n") && fitsBlock(text) {
			head = " |-"
			if clipped {
				head = " |"
			}
			return head, indented(strings.Split(text, "\n"), indentStep)
		}
	}
	return " " + inline(value, 0), nil
}

// fitsBlock reports whether a block scalar with no indicators can hold text.
func fitsBlock(text string) bool {
	return text != "" && text == strings.TrimSpace(text) && !strings.ContainsFunc(text, needsEscape)
}

// needsEscape spares the wide, no-break and zero-width spaces of pasted comments, which YAML takes as they are.
func needsEscape(r rune) bool {
	return r == '\ufeff' || r != '\n' && r != '\t' && !unicode.IsGraphic(r) && !unicode.Is(unicode.Cf, r)
}

func indented(lines []string, indent string) []string {
	out := make([]string, len(lines))
	for i, line := range lines {
		if line != "" {
			out[i] = indent + line
		}
	}
	return out
}

// inline spells a value on one line. A string gets the quotes of style, or those that it needs.
func inline(value any, style yaml.Style) string {
	text, isString := value.(string)
	if isString && style&yaml.DoubleQuotedStyle == 0 && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		if style&yaml.SingleQuotedStyle != 0 {
			return "'" + strings.ReplaceAll(text, "'", "''") + "'"
		}
		if plain, err := yaml.Marshal(text); err == nil && string(plain) == text+"\n" && text != "<<" {
			return text
		}
	}
	return asJSON(value, "", "")
}

// asJSON spells a value so that it is both JSON and YAML.
func asJSON(value any, prefix, indent string) string {
	var encoded, out strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(prefix, indent)
	if err := encoder.Encode(value); err != nil {
		return strconv.Quote(err.Error()) // Update's check refuses the result
	}
	for _, r := range strings.TrimSuffix(encoded.String(), "\n") {
		if r >= 0x7f && r <= 0xffff && !unicode.IsPrint(r) { // JSON allows these bare, and YAML does not
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
