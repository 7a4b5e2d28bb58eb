//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/coredns-upstreams/test/e2e/harness"
)

// The overlay's Corefile uses the plugin, which stock CoreDNS must never meet.
const driftOverlay = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: coredns}
spec: {replicas: 2}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: coredns}
data:
  Corefile: |
    .:53 {
        health
        ready
        kubernetes cluster.local
        prometheus :9153
        reload 2s 1s
        upstreams . {
            count 2
        }
    }
`

// finding gives the fix of the finding that `k3s status` must have.
func (k k3sLab) finding(problem string, args ...string) string {
	k.t.Helper()
	if args == nil {
		args = k.args("status")
	}
	result := k.Upstreamsctl(append(args, "-o", "json")...)
	wantExit(k.t, result, 1)
	var status struct {
		Findings []struct{ Problem, Fix string }
	}
	if err := json.Unmarshal([]byte(result.Stdout), &status); err != nil {
		k.t.Fatal(err)
	}
	for _, finding := range status.Findings {
		if strings.Contains(finding.Problem, problem) {
			return finding.Fix
		}
	}
	k.t.Fatalf("no finding says %q", problem)
	return ""
}

// paste runs a printed command as a user would.
func (k k3sLab) paste(command string) harness.Result {
	k.t.Helper()
	return k.Run("", "env", "PATH="+filepath.Dir(harness.UpstreamsctlPath())+":"+os.Getenv("PATH"), "sh", "-c", command)
}

func (k k3sLab) wantEditsKept() {
	k.t.Helper()
	k.wantInstalled()
	got := k.Kubectl("-n", dnsNamespace, "get", "service/kube-dns", "deployment/coredns", "-o", "jsonpath={.items[0].spec.clusterIP} {.items[1].spec.replicas}")
	if got != harness.SecondaryDNS+" 2" || !strings.Contains(liveCorefile(k.Cluster), "count 2") {
		k.t.Errorf("clusterIP and replicas are %s, with the Corefile\n%s", got, liveCorefile(k.Cluster))
	}
}

func TestK3sKeepsEditsAndReportsDrift(t *testing.T) {
	stock := quickManifest(harness.K3s)
	handEdited := strings.ReplaceAll(stock, harness.DNS, harness.SecondaryDNS)
	k := startK3s(t, `it's k3s`, handEdited, harness.SecondaryDNS)
	load := startLoad(t, k.Cluster, harness.SecondaryDNS)
	wantExit(t, k.ctl("install", "--image", harness.Image, "--overlay", writeTemp(t, "overlay.yaml", driftOverlay)), 0)
	k.wantEditsKept()

	// An upgrade brings another manifest, which also knows nothing of the hand edit.
	upgraded := strings.Replace(stock, "memory: 170Mi", "memory: 180Mi", 1)
	k.Servers[1].Stock = upgraded
	k.Servers[1].Start()
	fix := k.finding("coredns.yaml differs between node1 and node2")
	wantExit(t, k.paste(fix), 1, "differs between node1 and node2", "+          limits: {memory: 180Mi}")
	for _, server := range k.Servers {
		server.Stock = upgraded
		server.Start()
	}
	if again := k.finding("k3s has written another coredns.yaml"); again != fix {
		t.Errorf("the fix was %q, and is %q", fix, again)
	}
	wantExit(t, k.Upstreamsctl("doctor"), 1, "k3s-servers", "k3s has written another coredns.yaml", fix)
	wantExit(t, k.ctl("install"), 1, "+          limits: {memory: 180Mi}", "--accept-base")
	wantExit(t, k.paste(fix), 0)
	k.wantEditsKept()
	if pod := k.Pods(dnsNamespace, dnsPods)[0]; pod.Spec.Containers[0].Resources.Limits.Memory().String() != "180Mi" {
		t.Errorf("the upgrade has not reached the pod: %v", pod.Spec.Containers[0].Resources)
	}
	wantExit(t, k.ctl("uninstall"), 1, "--cluster-dns="+harness.SecondaryDNS)

	seeded := k.Add(upgraded)
	wantExit(t, k.Upstreamsctl("k3s", "install", "--manifests-dir", k.ManifestsDir(), "--ssh", seeded.Name, "--no-wait", "--from", k.Servers[0].Path(ourManifest)), 0)
	seeded.Start()
	k.wantEditsKept()

	// Only the AddOn differs: nothing is written, and a touch makes k3s apply the file again.
	folders := k.folders(true)
	k.Kubectl("-n", dnsNamespace, "patch", "addon/coredns", "--type=merge", "-p", `{"spec": {"checksum": "other"}}`)
	wantExit(t, k.paste(k.finding("the file that k3s applied last is not ours")), 0)
	k.wantEditsKept()
	k.wantFolders(true, folders)
	wantNoInterruption(t, load.Stop(), 3)
}

func TestK3sNewServerUndoesTheInstall(t *testing.T) {
	k := startK3s(t, "k3s", quickManifest(harness.K3s), harness.DNS)
	wantExit(t, k.ctl("install", "--image", harness.Image, "--no-wait"), 0)
	k.awaitImage(harness.Image)
	status, install := k.args("status"), k.args("install")

	k.Add(k.Servers[0].Stock).Start()
	k.awaitImage(harness.StockImage)
	k.AwaitAnswer(harness.DNS, "", "")
	load := startLoad(t, k.Cluster, harness.DNS)
	wantExit(t, k.Upstreamsctl(install...), 1, "these were not given: node4")
	k.finding("node4 lacks our files")
	wantExit(t, k.paste(k.finding("these were not given: node4", status...)), 0)
	k.wantInstalled()
	wantNoInterruption(t, load.Stop(), 2)
}

func (k k3sLab) awaitImage(image string) {
	k.t.Helper()
	k.Eventually("the image "+image, func() error {
		if got := k.Kubectl("-n", dnsNamespace, "get", "deployment/coredns", "-o", "jsonpath={..containers[0].image}"); got != image {
			return fmt.Errorf("it is %s", got)
		}
		return nil
	})
	k.AwaitRollout(dnsNamespace, "deployment/coredns")
}
