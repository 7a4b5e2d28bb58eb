package yamltext

import (
	"strings"
	"testing"
)

func parse(t interface{ Fatalf(string, ...any) }, text string) *File {
	file, err := Parse("test", []byte(text))
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	return file
}

func valuesOf(file *File) []any {
	var values []any
	for _, document := range file.Documents {
		values = append(values, document.Value)
	}
	return values
}

// Each case asks for the values of its own result, so only the text is under test.
func TestUpdateChangesOnlyWhatDiffers(t *testing.T) {
	for name, test := range map[string]struct{ in, want string }{
		"quotes stay":          {"a: 'x'  # c\n\"b\": \"y # z\"\nc: z\n", "a: 'it''s'  # c\n\"b\": \"q\"\nc: \"no\"\n"},
		"wide characters":      {"é: 😀\nü: 1 # ü\n", "é: 😀\nü: 2 # ü\n"},
		"a lone dash":          {"l:\n- # c-d\n  a: 1\n-\n  # e-f\n  b: 1\n", "l:\n- # c-d\n  a: 2\n-\n  # e-f\n  b: 2\n- 3\n"},
		"a renamed item":       {"- name: a\n- name: b # c\n  k: 1\n", "- name: a\n- name: d # c\n  k: 1\n"},
		"commented examples":   {"a: []\n  # - 1\nb: 1\n", "a:\n- 2\n  # - 1\nb: 1\n"},
		"sorted keys":          {"a: 1\nc: 1\nd: 1\n", "a: 1\nb: 1\nc: 1\nd: 1\n"},
		"a key's namesake":     {"z: 1\ndnsPolicy: x # c\na: 1", "z: 1\ndnsPolicy: x # c\ndnsConfig:\n  l:\n  - 1\na: 1"},
		"after a dash":         {"- b: 1\n  c: 1\n  d: 1\n", "- a: 1\n  b: 1\n  c: 1\n  d: 1\n"},
		"null and empty":       {"a: # c\nb: {} # d\nc: []\nd: ~\n", "a: # c\n  k: 1\nb: # d\n  k: 1\nc:\n- 1\nd: 2\n"},
		"nested ends":          {"z:\n    y: 1\n# end\n", "z:\n    y: 1\n    x: 2\nb: 3\n# end\n"},
		"a comment's item":     {"l:\n    # mine\n    -   name: a\n", "l:\n    - name: b\n    # mine\n    -   name: a\n"},
		"removal":              {"a: 1\nb: # gone\n  - 1\n# stays\nc:\n- x: 1\n  z: 2\n- 3\n", "# stays\nc:\n- z: 2\n"},
		"flow":                 {"a: [ x, z, ] # c\nb: {k: 1}\nc: [ 1 ]\n", "a: [w, x, z] # c\nb: {k: 1, l: [2]}\nc: [ 1 ]\n"},
		"flow on many lines":   {"a: [\n  x, # c\n  # d\n  z, # e\n]\n", "a:  # d # e\n- x # c\n"},
		"KYAML":                {"{\n  z: \"$PORT\", # c\n# d\n  a: [\"x\"],\n}\n", "z: \"$PORT\" # c\n# d\na: [\"x\", w]\n"},
		"JSON":                 {"{\n\t\"a\": {\n\t\t\"b\": 1\n\t}\n}\n", "{\n\t\"a\": {\n\t\t\"b\": 1,\n\t\t\"c\": [\n\t\t\t2\n\t\t]\n\t}\n}\n"},
		"JSON that stays":      {"{\"b\": 1,\n \"a\": [ ]}", "{\"b\": 1,\n \"a\": [ ]}"},
		"literal":              {"a: |- # c\n    x\n    \n\n    y\n  \nb: 1\n", "a: |- # c\n    x\n    \n\n    z\n      w\n  \nb: 1\n"},
		"unusual spaces":       {"a: |\n  x # \u3000\u00a0\u200b.\n  y\n", "a: |\n  x # \u3000\u00a0\u200b.\n  z\n"},
		"literal that keeps":   {"a: |+\n  x\n\n", "a: |+\n  y\n\nb: 1\n"},
		"indent indicator":     {"a: |2\n    x\n  y\n", "a: |2\n    x\n  z\nb: 1\n"},
		"folded":               {"a: >\n  x {\n    y\n  }\n\n  z\n", "a: |\n  x {\n    w\n  }\n  z\n"},
		"a literal's comment":  {"a: |\n  x\n  # y\n# c\n", "a: |\n  x\n  # y\nb: 1\n# c\n"},
		"a literal at the end": {"b: 1\na: |\n  x\n  }", "b: 1\na: |\n  y\n  }"},
		"quoted at the end":    {"b: 1\n" + `a: "x\ny\n"`, "b: 1\na: |\n  x\n  \tz\n"},
		"wrapped quotes":       {"a: \"x \\n\\\n  y\\n\" # c\nb: 1\n", "a: | # c\n  x \n  z\nb: 1\n"},
		"wrapped plain":        {"a: x\n  y\n", "a: x\n  y\nb: 1\n"},
		"an alias that stays":  {"a: &x\n  k: 1\nb:\n  l: *x\n", "a: &x\n  k: 1\nb:\n  l: *x\n  m: 1\n"},
		"an alias stays true":  {"a: &x\n  k: 1\nb: *x # c\n", "a: &x\n  k: 2\nb: # c\n  k: 1\n"},
		"an alias parts":       {"a: &x v\nb: *x\nc: *x\n", "a: &x v\nb: w\nc: *x\n"},
		"a merge is overruled": {"a: &x {k: 1, l: 1}\nb:\n  <<: *x\n", "a: &x {k: 1, l: 1}\nb:\n  <<: *x\n  k: 2\n"},
		"a merge in place":     {"a:\n  <<: &x {k: 1} # c\n  l: 1\nb:\n  <<: *x\n  l: 1\n", "a:\n  <<: &x {k: 1} # c\n  l: 1\n  k: 2\nb:\n  <<: *x\n  l: 1\n"},
		"a merge that must go": {"a: &x\n  k: 1\nb:\n  <<: *x\n", "a: &x\n  k: 2\nb:\n  k: 1\n"},
		"other documents":      {"%YAML 1.1\n---\na:    1\n...\n--- # c\n---\nb:    1\n", "%YAML 1.1\n---\na:    1\n...\n--- # c\n---\nb: 2\n"},
	} {
		for _, saved := range []*strings.Replacer{strings.NewReplacer(), strings.NewReplacer("\n", "\r\n"), strings.NewReplacer("\n", "\r")} {
			for _, mark := range []string{"", byteOrderMark} {
				in, want := mark+saved.Replace(test.in), mark+saved.Replace(test.want)
				got, err := parse(t, in).Update(valuesOf(parse(t, want)))
				if err != nil {
					t.Errorf("%s: %q: %v", name, in, err)
				} else if string(got.Bytes()) != want {
					t.Errorf("%s:\n got %q\nwant %q", name, got.Bytes(), want)
				}
			}
		}
	}
}

func TestUpdateRefusesWhatItCannotSpell(t *testing.T) {
	for in, b := range map[string]any{
		"a: 1\n---\nb: 1\n":                     2, // reading the text again gives an int64
		"a: 1\n---\nb:\n  <<: {k: 1}\n  l: 1\n": map[string]any{"l": int64(1)},
	} {
		if _, err := parse(t, in).Update([]any{map[string]any{"a": int64(1)}, map[string]any{"b": b}}); err == nil || !strings.HasPrefix(err.Error(), "test:3: cannot change") {
			t.Errorf("%q: got %v", in, err)
		}
	}
}

// An update may be refused, but never be wrong. One that changes nothing keeps every byte.
func FuzzUpdate(f *testing.F) {
	f.Add("a: &x\n- b: |\n    c\n  d: [1] # e\n-\n  f\ng: *x\n", "a:\n- b: |\n    h\n- f\ng: {i: 1}\n")
	f.Add("? a\n: - - 1\n---\n- !!str |+\n\n", "a: [[2, 1]]\n---\n- \"x\\n\"\n")
	f.Fuzz(func(t *testing.T, in, wanted string) {
		file, errIn := Parse("in", []byte(in))
		want, errWant := Parse("wanted", []byte(wanted))
		if errIn != nil || errWant != nil || len(file.Documents) != len(want.Documents) {
			return
		}
		if same, err := file.Update(valuesOf(file)); err != nil || string(same.Bytes()) != string(file.Bytes()) {
			t.Errorf("no change gives %v, %v", same, err)
		}
		if got, err := file.Update(valuesOf(want)); err == nil && !equal(valuesOf(parse(t, string(got.Bytes()))), valuesOf(want)) {
			t.Errorf("got %q", got.Bytes())
		}
	})
}
