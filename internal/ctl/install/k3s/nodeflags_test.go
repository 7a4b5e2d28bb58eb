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
		``:                      "false  " + defaultConfig,
		`["agent", "--docker"]`: "false --docker " + defaultConfig,
		`["--docker", "true", "--docker", "false"]`:                           "false  " + defaultConfig,
		`{"not": "a list"}`:                                                   "false  " + defaultConfig,
		`["server", "--disable"]`:                                             "false  " + defaultConfig,
		`["server", "--disable", "coredns"]`:                                  "true  " + defaultConfig,
		`["--disable", "traefik", "--disable", "servicelb, coredns"]`:         "true  " + defaultConfig,
		`["-disable=coredns", "-c", "/a", "--config", "/b"]`:                  "true  /b",
		`["--disable", "coredns-extra", "--node-name", "disable", "coredns"]`: "false  " + defaultConfig,
		`["--container-runtime-endpoint", "unix:///run/crio.sock"]`:           "false --container-runtime-endpoint " + defaultConfig,
		`["--container-runtime-endpoint", "", "--disable-agent"]`:             "false  " + defaultConfig,
	} {
		node := nodeWithArgs(args)
		if got := fmt.Sprint(cluster.K3sFlagsOf(node).Disables(addOnName), " ", cluster.K3sOwnRuntimeFlag(node), " ", cluster.K3sConfigOf(node)); got != want {
			t.Errorf("%s: got %q, want %q", args, got, want)
		}
	}
	node := nodeWithArgs(`["--config", "/a"]`)
	node.Annotations["k3s.io/node-env"], node.Status.NodeInfo.ContainerRuntimeVersion = `{"K3S_CONFIG_FILE": "/env"}`, "docker://27.1"
	if cluster.K3sConfigOf(node) != "/env" || cluster.K3sOwnRuntimeFlag(node) != "--docker" {
		t.Errorf("got %s and %s", cluster.K3sConfigOf(node), cluster.K3sOwnRuntimeFlag(node))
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
		if err := checkEnabled([]*server{s}, []corev1.Node{*nodeWithArgs(test.args)}); (err != nil) != test.want {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestSavingALabel(t *testing.T) {
	const label = labelPrefix + "v1"
	config := filepath.Join(t.TempDir(), "it's/config.yaml")
	n, node := localNode(t, ""), nodeWithArgs(fmt.Sprintf(`["--config", %q]`, config))
	wantProblem := func(want string) {
		t.Helper()
		if got := strings.Join(n.labelProblems(node, label), "\n"); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	wantProblem("lacks the label")
	node.Labels[label] = labelValue
	wantProblem("is missing. If that node rejoins")

	putFile(t, config+".d/50-rancher.yaml", "node-label: [a=b]")
	putFile(t, config+".d/zzz.yaml", "node-label+: [c=d]")
	putFile(t, config+".d/zzz.yaml.off", "node-label: [e=f]")
	if err := n.saveLabel(node, label); err != nil {
		t.Fatal(err)
	}
	wantProblem("")
	if text, _ := os.ReadFile(config + ".d/zz-coredns-upstreams-image-v1.yaml"); !strings.HasSuffix(string(text), "\nnode-label+:\n- \"coredns-upstreams/image-v1=true\"\n") {
		t.Errorf("the file holds %q", text)
	}

	for _, text := range []string{"# mine\r\n\"node-label\" :\r\n- c=d\r\n", "\ufeffnode-label: c=d", `{"node-label": []}`, "---\n  node-label:\n"} {
		putFile(t, config+".d/zzz.yaml", text)
		wantProblem("zzz.yaml replaces the list")
	}
	node.Annotations["k3s.io/node-args"] = fmt.Sprintf(`["--config", %q, "--node-label", "%s=true"]`, config, label)
	wantProblem("")

	for _, other := range []string{"https://config.example/k3s.yaml", "config.yaml", filepath.Join(t.TempDir(), "cron")} {
		if err := n.saveLabel(nodeWithArgs(fmt.Sprintf(`["--config", %q]`, other)), label); !strings.Contains(fmt.Sprint(err), "not a .yaml file") {
			t.Errorf("%s: got %v", other, err)
		}
	}
}
