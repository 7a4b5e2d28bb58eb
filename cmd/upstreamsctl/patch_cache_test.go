package main

import (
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

func TestPatchUpgradesTheSidecarsOfItsInput(t *testing.T) {
	first := runOnManifests(t, "", "patch", "--image", "registry.example/dns:1", "--node-cache", "../../internal/ctl/manifest/testdata/caches/kubernetes.yaml")
	got := runOnManifests(t, first.stdout, "patch", "--image", "registry.example/dns:2", "-")
	if got.status != exitFine || !strings.Contains(got.stdout, "dns:2") || strings.Contains(got.stdout, "dns:1") {
		t.Errorf("got %+v", got)
	}
}
