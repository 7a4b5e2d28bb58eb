package yamltext

import (
	"slices"
	"testing"
)

func TestEachDocumentOfAStreamChangesByItself(t *testing.T) {
	stream := func(b, c string) string {
		return "# é\n---\n---\na: |+\n  é\n\n--- # b\r\n" + b + "---\n~\n...\n%TAG !k! tag:yaml.org,2002:\n--- {c: " + c + "}\n---\nd: 1"
	}
	file := parse(t, stream("b: 1\r\n", "x"))
	updated, err := file.Update([]any{file.Documents[0].Value, map[string]any{"b": []any{"x"}}, map[string]any{"c": "z"}, file.Documents[3].Value})
	if err != nil {
		t.Fatal(err)
	}
	if got, want := string(updated.Bytes()), stream("b:\n- x\n", "z"); got != want {
		t.Errorf("got %q\nwant %q", got, want)
	}
	for file, want := range map[*File][]int{file: {4, 8, 13, 15}, updated: {4, 8, 14, 16}} {
		var got []int
		for _, document := range file.Documents {
			got = append(got, document.Line())
		}
		if !slices.Equal(got, want) {
			t.Errorf("documents at lines %v, want %v", got, want)
		}
	}
}

func TestStringsThatLookLikeOtherValuesAreQuoted(t *testing.T) {
	if got, want := Render([]any{"a/b-1.c", "No", "NULL", "true", "1e3", ".inf"}), "- a/b-1.c\n- \"No\"\n- \"NULL\"\n- \"true\"\n- \"1e3\"\n- \".inf\"\n"; got != want {
		t.Errorf("got %q", got)
	}
}
