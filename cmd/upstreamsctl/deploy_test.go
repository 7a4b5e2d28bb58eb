package main

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
)

var updateDeploy = flag.Bool("update-deploy", false, "write the generated files under deploy/")

func TestDeployIsUpToDate(t *testing.T) {
	const (
		pinned  = " --resolv-conf inputs/resolv.conf"
		patched = pinned + " --image registry.example/coredns-upstreams:v1"
	)
	t.Chdir("../../deploy")
	for file, command := range map[string]string{
		"k3s/coredns.yaml":                "patch inputs/k3s.yaml" + patched,
		"patches/coredns-configmap.yaml":  "patch inputs/k3s.yaml" + patched + " -o strategic --object configmap/coredns",
		"patches/coredns-deployment.yaml": "patch inputs/k3s.yaml" + patched + " -o strategic --object deployment/coredns",
		"patches/node-exporter.yaml":      "pin inputs/node-exporter.yaml -o strategic",
		"agent/daemonset.yaml":            "patch inputs/k3s.yaml" + patched + " --node-agent -o agent",
		"policy/coredns-upstreams.yaml":   "patch inputs/k3s.yaml" + patched + " -o policy",
		"helm/values.yaml":                "patch inputs/chart.yaml" + patched + " --cluster-dns 10.96.0.10 -o helm-values",
		"flux/helmrelease.yaml":           "patch inputs/helmrelease.yaml" + patched,
		"rke2/rke2-coredns-config.yaml":   "patch inputs/rke2.yaml" + patched + " --cluster-dns 10.43.0.10 -o rke2",
	} {
		got := runOnManifests(t, "", strings.Fields(command)...)
		if got.status != exitFine {
			t.Fatalf("upstreamsctl %s: %s", command, got.stderr)
		}
		want := "# An example: its image and addresses are not yours. `make generate` wrote it with\n#   upstreamsctl " + command + "\n" + got.stdout
		if *updateDeploy {
			if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(want), 0o644)); err != nil {
				t.Fatal(err)
			}
		}
		if have, err := os.ReadFile(file); err != nil || string(have) != want {
			t.Errorf("deploy/%s is out of date; run `make generate` (%v)\n%s", file, err, udiff.Unified(file, "generated", string(have), want))
		}
	}
}
