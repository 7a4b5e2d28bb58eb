package k3s

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/ctl/cluster"
)

func nodeWithArgs(args string) *corev1.Node {
	node := serverNode("a")
	node.Annotations = map[string]string{"k3s.io/node-args": args}
	return &node
}

func TestWhatANodesFlagsSay(t *testing.T) {
	const defaultConfig = "/etc/rancher/k3s/config.yaml"
	for args, want := range map[string]string{
		``:                      "false true " + defaultConfig,
		`["agent", "--docker"]`: "false false " + defaultConfig,
		`["--docker", "true", "--docker", "false"]`:                           "false true " + defaultConfig,
		`{"not": "a list"}`:                                                   "false true " + defaultConfig,
		`["server", "--disable"]`:                                             "false true " + defaultConfig,
		`["server", "--disable", "coredns"]`:                                  "true true " + defaultConfig,
		`["--disable", "traefik", "--disable", "servicelb, coredns"]`:         "true true " + defaultConfig,
		`["-disable=coredns", "-c", "/a", "--config", "/b"]`:                  "true true /b",
		`["--disable", "coredns-extra", "--node-name", "disable", "coredns"]`: "false true " + defaultConfig,
		`["--container-runtime-endpoint", "unix:///run/crio.sock"]`:           "false false " + defaultConfig,
		`["--container-runtime-endpoint", "", "--disable-agent"]`:             "false true " + defaultConfig,
	} {
		node := nodeWithArgs(args)
		if got := fmt.Sprint(cluster.K3sFlagsOf(node).Disables(addOnName), " ", cluster.ImportsArchives(node), " ", cluster.K3sConfigOf(node)); got != want {
			t.Errorf("%s: got %q, want %q", args, got, want)
		}
	}
	node := nodeWithArgs(`["--config", "/a"]`)
	node.Annotations["k3s.io/node-env"] = `{"K3S_CONFIG_FILE": "/env"}`
	if got := cluster.K3sConfigOf(node); got != "/env" {
		t.Errorf("got %s", got)
	}
}

func TestAMissingBaseIsNotAlwaysDisabled(t *testing.T) {
	for name, test := range map[string]struct {
		folder folder
		args   string
		want   bool
	}{
		"by its flags":             {folder{}, `["--disable", "coredns"]`, true},
		"agentless, by its folder": {folder{staged: true}, "", true},
		"deleted by hand":          {folder{staged: true}, `["server"]`, false},
		"seeded":                   {folder{ourSum: "o"}, "", false},
		"enabled again":            {folder{baseSum: "b"}, `["--disable", "coredns"]`, false},
	} {
		s := &server{node: someNode("a"), folder: test.folder}
		if got := (members{nodes: []corev1.Node{*nodeWithArgs(test.args)}}).disablesCoreDNS(s); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestSavingALabel(t *testing.T) {
	const label = labelPrefix + "v1"
	config := filepath.Join(t.TempDir(), "it's/config.yaml")
	n := localNode(t, "")
	if err := n.saveLabel(config, label); err != nil {
		t.Fatal(err)
	}
	if text, _ := os.ReadFile(config + ".d/zz-coredns-upstreams-image-v1.yaml"); !strings.HasSuffix(string(text), "\nnode-label+:\n- \"coredns-upstreams/image-v1=true\"\n") {
		t.Errorf("the file holds %q", text)
	}
	for _, other := range []string{"https://config.example/k3s.yaml", "config.yaml", filepath.Join(t.TempDir(), "cron")} {
		if err := n.saveLabel(other, label); !strings.Contains(fmt.Sprint(err), "not a .yaml file") {
			t.Errorf("%s: got %v", other, err)
		}
	}
}
