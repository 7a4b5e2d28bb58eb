package manifest

import (
	"fmt"
	"strings"
	"testing"
)

func TestShadows(t *testing.T) {
	const line = "        import /etc/coredns/custom/*.override\n"
	below := []string{line, "", "        cache 30\n", line}
	for name, test := range map[string]struct {
		edit     []string
		override string
		last     Step
		want     string
	}{
		"above":                          {nil, "log\nforward . 192.0.2.9", Image, `"a.override" line 2: "forward . 192.0.2.9" runs first`},
		"above the directive":            {nil, "forward . 192.0.2.9", Plugin, "takes every query"},
		"in a second import":             {nil, "import more", Image, `"more" line 1: "forward . 192.0.2.8"`},
		"replaced itself":                {nil, stockForward + " {\n force_tcp\n}", Image, ""},
		"a stub zone":                    {nil, "forward lab 192.0.2.9", Image, ""},
		"no forward":                     {nil, "# forward . 192.0.2.9\nimport a.override", Image, ""},
		"below":                          {below, "forward . 192.0.2.9", Image, ""},
		"below the directive":            {below, "forward . 192.0.2.9", Plugin, "takes every query"},
		"text that could move a cursor":  {nil, "forward . \x1b[2J", Image, `"forward . \x1b[2J"`},
		"a forward that names no server": {nil, "forward", Image, ""},
	} {
		files := asJSON(t, map[string]string{"a.override": test.override, "more": "forward . 192.0.2.8"})
		input := stock(t, test.edit...) + "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: coredns-custom, namespace: kube-system}, data: " + files + "}\n"
		found, _ := Find(patch(t, input, testOptions, test.last).Stream)
		got := found[0].Shadows(true)
		if len(got) != min(1, len(test.want)) || !strings.Contains(fmt.Sprint(got), test.want) {
			t.Errorf("%s: got %v, want %q", name, got, test.want)
		}
	}
}

func TestAShadowInAnImportedServerBlock(t *testing.T) {
	files := asJSON(t, map[string]string{"corp.server": "corp {\n forward . 192.0.2.9\n " + stockForward + "\n}"})
	input := stock(t) + "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: coredns-custom}, data: " + files + "}\n"
	got := onlyCoreDNS(t, parse(t, input)).Shadows(true)
	if len(got) != 1 || got[0].ConfigMap != "coredns-custom" || got[0].Text[got[0].Forward.Name.Start:got[0].Forward.Args[1].End] != "forward . 192.0.2.9" {
		t.Errorf("got %v", got)
	}
}
