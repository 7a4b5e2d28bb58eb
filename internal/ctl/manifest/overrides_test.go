package manifest

import (
	"strings"
	"testing"
)

func TestOverrideProblems(t *testing.T) {
	const line = "        import /etc/coredns/custom/*.override\n"
	below := []string{line, "", "        cache 30\n", line}
	for name, test := range map[string]struct {
		edit      []string
		override  string
		installed bool
		want      string
	}{
		"live":                           {override: "log\nforward . 192.0.2.9", want: `coredns-custom: "a.override" line 2: "forward . 192.0.2.9" takes every query`},
		"live, and installed":            {override: "forward . 192.0.2.9", installed: true, want: "takes every query"},
		"live, in a second import":       {override: "import more", want: `"more" line 1: "forward . 192.0.2.8" takes every query`},
		"live, and converted":            {override: stockForward + " {\n force_tcp\n}"},
		"live, and not convertible":      {override: stockForward + " tls://192.0.2.9", want: "takes every query"},
		"a live stub zone":               {override: "forward lab 192.0.2.9"},
		"no forward":                     {override: "# forward . 192.0.2.9\nimport a.override"},
		"dormant":                        {edit: below, override: "forward . 192.0.2.9", want: "it would get them all"},
		"woken by an earlier install":    {edit: below, override: "forward . 192.0.2.9", installed: true, want: "takes every query"},
		"dormant, and converted":         {edit: below, override: stockForward},
		"dormant, with options":          {edit: below, override: stockForward + " {\n force_tcp\n}", want: "it would get them all"},
		"a dormant stub zone":            {edit: below, override: "forward lab 192.0.2.9", want: `it would get those for "lab"`},
		"a stub zone that has woken":     {edit: below, override: "forward lab 192.0.2.9", installed: true},
		"a stub zone that was excepted":  {edit: append([]string{stockForward, stockForward + " {\n          except lab\n        }"}, below...), override: "forward lab 192.0.2.9"},
		"text that could move a cursor":  {override: "forward . \x1b[2J", want: `"forward . \x1b[2J"`},
		"a forward that names no server": {override: "forward"},
	} {
		files := asJSON(t, map[string]string{"a.override": test.override, "more": "forward . 192.0.2.8"})
		input := stock(t, test.edit...) + "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: coredns-custom, namespace: kube-system}, data: " + files + "}\n"
		stream, err := Parse("in", []byte(input))
		if err != nil {
			t.Fatal(err)
		}
		now, _ := Find(stream)
		wanted, _ := Find(patch(t, input, testOptions, Plugin).Stream)
		if test.installed {
			now = wanted
		}
		got := now[0].OverrideProblems(wanted[0].Corefile)
		if len(got) != min(1, len(test.want)) || !strings.Contains(strings.Join(got, ""), test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
