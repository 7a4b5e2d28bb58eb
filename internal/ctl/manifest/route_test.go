package manifest

import (
	"strings"
	"testing"
)

func TestForwardFor(t *testing.T) {
	stream, err := Parse("input", []byte(`
apiVersion: v1
kind: ConfigMap
metadata: {name: coredns}
data:
  Corefile: |
    (lab) {
        forward lab 192.0.2.3 {
            except open.lab
        }
    }
    .:53 {
        import lab
        import custom/*.override
        forward . /etc/resolv.conf
    }
    import /etc/coredns/custom/*.server
---
apiVersion: v1
kind: ConfigMap
metadata: {name: custom}
data:
  a.override: "forward corp 192.0.2.1 192.0.2.2\nimport a.override"
  b.server: "dns://one.corp:53, two.corp {\n forward . 192.0.2.4\n}\nown.corp {\n whoami\n}\nsnippet.lab {\n import lab\n}"
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: coredns}
spec:
  template:
    spec:
      containers:
      - name: coredns
        image: coredns/coredns
        args: [-conf, /etc/coredns/Corefile]
        volumeMounts: [{name: config, mountPath: /etc/coredns}, {name: custom, mountPath: /etc/coredns/custom}]
      volumes: [{name: config, configMap: {name: coredns}}, {name: custom, configMap: {name: custom}}]
`))
	if err != nil {
		t.Fatal(err)
	}
	found, err := Find(stream)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"example.":     ". /etc/resolv.conf",
		"a.lab.":       "lab 192.0.2.3",
		"a.open.lab.":  ". /etc/resolv.conf",
		"DB.Corp.":     "corp 192.0.2.1 192.0.2.2",
		"a.one.corp.":  ". 192.0.2.4",
		"two.corp.":    ". 192.0.2.4",
		"a.own.corp.":  "",
		"snippet.lab.": "lab 192.0.2.3",
	} {
		got := ""
		if forwards := found[0].ForwardsFor(name); len(forwards) > 0 {
			got = strings.Join(forwards[0].Words(), " ")
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
