package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPatchGivesACacheTheSidecar(t *testing.T) {
	const cache = "../../internal/ctl/manifest/testdata/caches/kubernetes.yaml"
	for _, test := range []struct {
		args   []string
		status int
		want   string
	}{
		{[]string{cache}, exitFailure, "which only --node-cache patches"},
		{[]string{cache, "--node-cache"}, exitFine, "dnsPolicy: None # a comment"},
		{[]string{cache, "--node-cache"}, exitFine, "{maxUnavailable: 1}"},
		{[]string{cache, "--node-cache", "--step", "drain"}, exitFine, "dnsPolicy: Default"},
		{[]string{cache, "--node-cache", "-o", "strategic"}, exitFine, "-sidecar=1"},
		{[]string{cache, "--node-cache", "-o", "policy"}, exitFine, "coredns-upstreams.pods.kube-system.node-local-dns"},
		{[]string{cache, "--node-cache", "--node-agent"}, exitFine, "name: coredns-upstreams-agent"},
		{[]string{cache, "--node-cache", "-o", "rke2"}, exitFailure, "values cannot hold the sidecar"},
		{[]string{stockK3s, "--node-cache", "--nameserver", "192.0.2.1"}, exitFailure, "no DaemonSet runs NodeLocal DNSCache"},
	} {
		got := runOnManifests(t, "", append([]string{"patch", "--image", "registry.example/dns:1"}, test.args...)...)
		if got.status != test.status || !strings.Contains(got.stdout+got.stderr, test.want) {
			t.Errorf("%q: got %+v, want %q", test.args, got, test.want)
		}
	}
}

func TestASidecarGetsWhatItsCoreDNSAndItsOverlayHave(t *testing.T) {
	const image = "--image=registry.example/dns:1"
	cache, err := os.ReadFile("../../internal/ctl/manifest/testdata/caches/kubernetes.yaml")
	if err != nil {
		t.Fatal(err)
	}
	dns := runOnManifests(t, "", "patch", image, "--nameserver=192.0.2.1", "--host-file=/etc/site/", "--node-agent=only", stockK3s).stdout
	dns = strings.Replace(dns, "dnsPolicy:", "imagePullSecrets: [{name: pull}]\n      dnsPolicy:", 1)
	both := runOnManifests(t, dns+"---\n"+string(cache), "patch", image, "--node-cache", "-")
	_, sidecar, _ := strings.Cut(both.stdout, "name: node-local-dns")
	for _, want := range []string{"value: /host/etc/site/resolv.conf", "path: /etc/site\n", "value: only", "name: pull"} {
		if !strings.Contains(sidecar, want) {
			t.Errorf("want %q in %+v", want, both)
		}
	}
	if got := runOnManifests(t, both.stdout, "pin", "--nameserver=192.0.2.9", "-"); !strings.Contains(got.stdout, "192.0.2.9") || !strings.Contains(got.stdout, "- 127.0.53.1") {
		t.Errorf("pin gives %+v", got)
	}
	if got := runOnManifests(t, both.stdout, "patch", image, "--node-cache=false", "-"); got.status != exitFailure || !strings.Contains(got.stderr, "takes nothing out") {
		t.Errorf("--node-cache=false gives %+v", got)
	}

	overlay := filepath.Join(t.TempDir(), "overlay.yaml")
	if err := os.WriteFile(overlay, []byte(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: node-local-dns},
  spec: {template: {spec: {initContainers: [{name: upstreams, resources: {limits: {memory: 321Mi}}}]}}}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	surging := strings.Replace(string(cache), "{maxUnavailable:", "{maxSurge: 1, maxUnavailable:", 1)
	for _, input := range []string{surging, dns + "---\n" + surging} {
		got := runOnManifests(t, input, "patch", image, "--node-cache", "--overlay", overlay, "-")
		if !strings.Contains(got.stdout, "321Mi") || !strings.Contains(got.stdout, "-sidecar=1") || !strings.Contains(got.stdout, "{maxUnavailable: 1}") {
			t.Errorf("got %+v", got)
		}
	}
}

func TestPatchUpgradesTheSidecarsOfItsInput(t *testing.T) {
	first := runOnManifests(t, "", "patch", "--image", "registry.example/dns:1", "--node-cache", "../../internal/ctl/manifest/testdata/caches/kubernetes.yaml")
	got := runOnManifests(t, first.stdout, "patch", "--image", "registry.example/dns:2", "-")
	if got.status != exitFine || !strings.Contains(got.stdout, "dns:2") || strings.Contains(got.stdout, "dns:1") {
		t.Errorf("got %+v", got)
	}
}
