package yamltext

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/util/yaml"
)

func TestValuesAreThoseThatKubernetesReads(t *testing.T) {
	const text = "a: [yes, 'yes', Off, 0644, 0x10, 1.5, 2.0, 1e3, ~, 2026-01-15T10:00:00Z, 2001:db8::1, !!str 1]\nb: &b {k: 1, l: 1}\nc: {<<: [*b], l: 2}\nd: {m: 2, <<: *b}\n"
	var want map[string]any
	if err := yaml.Unmarshal([]byte(text), &want); err != nil {
		t.Fatal(err)
	}
	wide, err := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	for _, saved := range []string{text, wide} {
		if got := parse(t, saved).Documents[0].Value; !reflect.DeepEqual(got, want) {
			t.Errorf("got %#v\nwant %#v", got, want)
		}
	}
}

func TestBadInputGetsItsLine(t *testing.T) {
	const unread = "Kubernetes cannot read the document that begins here: error converting YAML to JSON: yaml: "
	bomb := []byte("a0: &a0 [x, x, x, x, x, x, x, x, x]\n")
	for i := range 30 {
		bomb = fmt.Appendf(bomb, "a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	for in, want := range map[string]string{
		"a: 1\nb: c: d\n":                              "test:2: not valid YAML: mapping values",
		"a:\n  b:\n\tc: 1\n":                           "test:3: not valid YAML",
		"a:\n  b: 1\n  c: 1\n  d:\n    - 1\n   e: 1\n": "test:6: not valid YAML: did not find expected key",
		"a: 1\nb: \xe9\n":                              "test:2: not valid YAML: incomplete UTF-8",
		"a: 1\nb: *x\n":                                "test:2: not valid YAML: unknown anchor",
		"a: 1\nb: 1\na: 2\n":                           `test:3: the key "a" appears twice`,
		"a: 1\nb: {{ .Values }}":                       "test:2: a key must be plain text",
		"a: &x [*x]\n":                                 "test:1: " + unread + "anchor 'x' value contains itself",
		"a: &x 1\n---\nb: *x\n":                        "test:3: " + unread + "unknown anchor",
		"a: &x {k: 1}\nb:\n  k: 2\n  <<: *x\n":         "test:4: tools disagree",
		"a: 1\n---\n\ufeffb: 1\n":                      "test:3: a key must be plain text",
		"a: {<<: 1}\n":                                 "test:1: " + unread + "map merge requires map",
		string(bomb):                                   "test:1: the aliases",
		strings.Repeat("[", 1e5):                       "test:1: not valid YAML",
		"{\n\"a\": 1,\n\"a\": 2\n}":                    `test:3: the key "a" appears twice`,
		"a: 1\n---\nb: 'x\nc: 1\n":                     "test:3: not valid YAML",
		"a:\n\tb: 1\n":                                 `test:2: not valid YAML: found character that cannot start any token; the line begins "\tb: 1"`,
		"a: &a " + strings.Repeat("x", 1e5) + "\nb: [" + strings.Repeat("*a,", 1e3) + "]": "test:1: the aliases",
		"{}\n{}\n": "test:2: not valid YAML",
	} {
		if _, err := Parse("test", []byte(in)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.50q: got %v, want %s", in, err, want)
		}
	}
}

func TestEscapesThatOnlyJSONHas(t *testing.T) {
	file := parse(t, `{"a\/b":"\ud83d\uDE00 \\/ \\ud83d \" \u00e9\u007f","c":2.0}`)
	want := map[string]any{"a/b": "\U0001F600" + ` \/ \ud83d " é` + "\x7f", "c": int64(2)}
	if got := file.Documents[0].Value; !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v", got)
	}
	want["c"] = "changed"
	if updated, err := file.Update([]any{want}); err != nil || !json.Valid(updated.Bytes()) {
		t.Errorf("got %v, %v", updated, err)
	}
}

func TestOnlyALargeAndDenseFileIsRefused(t *testing.T) {
	parse(t, "a: '"+strings.Repeat(",", maxEntries-1)+"'\r\n")
	parse(t, "a: '"+strings.Repeat("12345678,", maxEntries+1)+"'\r\n")
	for _, entry := range []string{"1,", "[],", "{a: 1},", "- ", "-\n"} {
		if _, err := Parse("in", []byte(strings.Repeat(entry, maxEntries+1))); err == nil || !strings.Contains(err.Error(), "more than 500000") {
			t.Errorf("%q: got %v", entry, err)
		}
	}
}
