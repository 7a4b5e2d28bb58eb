package main

import (
	"os"
	"strings"
	"testing"

	"example.com/coredns-upstreams/internal/ctl/manifest"
)

func TestPatchWithNodeAgent(t *testing.T) {
	const daemonSet, mount, elsewhere = "kind: DaemonSet", "mountPath: /host/run/coredns-upstreams", "-o agent"
	for name, test := range map[string]struct {
		args      []string
		want, not []string // in the output
		note      string
	}{
		"without the flag": {[]string{stockK3s}, nil, []string{daemonSet, mount}, ""},
		"false":            {[]string{stockK3s, "--node-agent=false"}, nil, []string{daemonSet, mount}, ""},
		"manifests":        {[]string{stockK3s, "--node-agent"}, []string{daemonSet, mount}, []string{"UPSTREAMS_NODE_AGENT"}, ""},
		"only":             {[]string{stockK3s, "--node-agent=only"}, []string{daemonSet, "UPSTREAMS_NODE_AGENT"}, []string{"node_agent"}, "apply the agent first"},
		"the step drain":   {[]string{stockK3s, "--node-agent", "--step", "drain"}, nil, []string{daemonSet, mount}, ""},
		"alone":            {[]string{stockK3s, "--node-agent", "-o", "agent"}, []string{daemonSet}, []string{"kind: Deployment", "---"}, ""},
		"patches":          {[]string{stockK3s, "--node-agent", "-o", "strategic"}, []string{mount}, []string{daemonSet}, elsewhere},
		"values":           {[]string{"../../deploy/inputs/chart.yaml", "--node-agent", "-o", "helm-values"}, []string{mount}, []string{daemonSet}, elsewhere},
		"a HelmRelease":    {[]string{fluxRelease, "--node-agent"}, []string{mount}, []string{daemonSet}, elsewhere},
	} {
		got := runOnManifests(t, "", patchArgs(test.args...)...)
		if got.status != exitFine || !strings.Contains(got.stderr, test.note) || test.note == "" && strings.Contains(got.stderr, "agent") {
			t.Errorf("%s: status %d, want the note %q:\n%s", name, got.status, test.note, got.stderr)
		}
		for _, text := range test.want {
			if !strings.Contains(got.stdout, text) {
				t.Errorf("%s: the output lacks %q", name, text)
			}
		}
		for _, text := range test.not {
			if strings.Contains(got.stdout, text) {
				t.Errorf("%s: the output has %q", name, text)
			}
		}
	}
}

func TestPatchUpgradesTheAgentWithoutTheFlag(t *testing.T) {
	first := runOnManifests(t, "", patchArgs(stockK3s, "--node-agent")...).stdout
	edited := strings.ReplaceAll(first, "memory: 100Mi", "memory: 200Mi # ours")
	if again := runOnManifests(t, edited, patchArgs("--node-agent")...); again.stdout != edited || edited == first {
		t.Errorf("a second run changed it: %s\n%s", again.stderr, again.stdout)
	}
	// An image of this name is otherwise taken for CoreDNS.
	for _, image := range []string{"registry.example/coredns:2", "registry.example/dns:3"} {
		got := runOnManifests(t, edited, "patch", "--image", image)
		want := strings.ReplaceAll(edited, onlyImage(t, edited), image)
		if edited = got.stdout; edited != want {
			t.Fatalf("%s: %s\n%s", image, got.stderr, got.stdout)
		}
	}
}

func onlyImage(t *testing.T, text string) string {
	t.Helper()
	stream, err := manifest.Parse("out", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	found, err := manifest.Find(stream)
	if err != nil || len(found) != 1 {
		t.Fatalf("found %d, %v", len(found), err)
	}
	return found[0].Template.Spec.Containers[found[0].Container].Image
}

func TestUpgradeOfAHelmReleaseNamesTheAgentThatItLeavesOut(t *testing.T) {
	first := runOnManifests(t, "", patchArgs(fluxRelease, "--node-agent")...).stdout
	if got := runOnManifests(t, first, "patch", "--image", "registry.example/dns:2"); !strings.Contains(got.stderr, "-o agent") {
		t.Errorf("no note in %q", got.stderr)
	}
}

func TestNodeAgentIsRefused(t *testing.T) {
	stock, err := os.ReadFile(stockK3s)
	if err != nil {
		t.Fatal(err)
	}
	patched := runOnManifests(t, string(stock), patchArgs("--node-agent")...).stdout
	for want, args := range map[string][]string{
		"want true, only or false":    {"--node-agent=maybe"},
		"patch takes nothing out":     {"--node-agent=false"},
		"-o agent needs --node-agent": {stockK3s, "-o", "agent"},
		"helm get manifest":           {fluxRelease, "--node-agent", "-o", "agent"},
	} {
		if got := runOnManifests(t, patched, patchArgs(args...)...); got.status == exitFine || got.stdout != "" || !strings.Contains(got.stderr, want) {
			t.Errorf("%q: status %d, want %q:\n%s", args, got.status, want, got.stderr)
		}
	}
}
