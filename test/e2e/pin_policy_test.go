//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/test/e2e/harness"
)

// irreplaceable are pods that warn, and that nothing may restart.
const irreplaceable = `---
{apiVersion: v1, kind: Pod, metadata: {name: bare, namespace: default, labels: {app: once}}, spec: {
  hostNetwork: true, terminationGracePeriodSeconds: 1, containers: [{name: idle, image: "localhost/client:e2e"}]}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: job, namespace: default}, spec: {template: {metadata: {labels: {app: once}}, spec: {
  hostNetwork: true, terminationGracePeriodSeconds: 1, restartPolicy: Never, containers: [{name: idle, image: "localhost/client:e2e"}]}}}}
`

const pinPolicy = "mutatingadmissionpolicy/coredns-upstreams.pins"

func (p patient) wantPinnedPods(selector string, pods int, pinned bool) {
	p.t.Helper()
	p.awaitReadyPods(selector, pods)
	for _, pod := range p.Pods(monitoring, selector) {
		if manifest.Follows(&pod.Spec) != pinned {
			p.t.Errorf("%s is pinned: %v", pod.Name, !pinned)
		}
	}
}

func TestPolicyInstallQuietsAChart(t *testing.T) {
	p := patient{harness.New(t), t}
	const exporter, selector = "daemonset/exporter", "release=exporter"
	p.Apply(quickManifest(harness.K3s))
	p.AddNodeHosts()
	p.helm("install", "exporter", exporterChart, "--set", "dnsPolicy=ClusterFirst") // which a patch would have to leave to Helm
	p.AwaitRollout(dnsNamespace, "deployment/coredns")
	p.awaitWarned(selector, 3)
	generation := func() string {
		return p.Kubectl("-n", monitoring, "get", exporter, "-o", "jsonpath={.metadata.generation}")
	}
	before := generation()

	p.AwaitAnswer(harness.DNS, "", "")
	load, install := startLoad(t, p.Cluster, harness.DNS), []string{"install", "--image", harness.Image}
	wantExit(t, p.Upstreamsctl(append(install, "--pin-all", "--dry-run")...), 0, pinPolicy, "2 would change")
	wantExit(t, p.Upstreamsctl(append(install, "--pin-all")...), 0, "2 changed, 0 left")
	p.wantPinnedPods(selector, 3, true)
	if warned := p.Warned("", ""); len(warned) > 0 || generation() != before {
		t.Errorf("kubelet warns about %q, and the DaemonSet's generation went from %s to %s", warned, before, generation())
	}
	wantExit(t, p.Upstreamsctl("doctor"), 0, "No findings.")

	t.Log("It outlasts an install without the flag and a helm upgrade, and covers a later workload.")
	wantExit(t, p.Upstreamsctl(install...), 0)
	p.helm("upgrade", "exporter", exporterChart, "--reuse-values", "--set", "podAnnotations.new=one")
	p.Apply(inheriting("StatefulSet", "later", "", "hostNetwork: true"))
	p.AwaitRollout(monitoring, exporter)
	p.wantPinnedPods(selector, 3, true)
	p.wantPinnedPods("app=later", 1, true)

	wantExit(t, p.Upstreamsctl("uninstall"), 0, "3 changed")
	wantNoInterruption(t, load.Stop(), 2)
	p.wantPinnedPods(selector, 3, false)
	p.wantPinnedPods("app=later", 1, false)
	if left := p.policies(); left != "" {
		t.Errorf("the uninstall has left %s", left)
	}
}

// The policies come from a file, as from git.
func TestPolicyPinsFollowTheirNodes(t *testing.T) {
	p := patient{harness.New(t), t}
	p.ScheduleOnlyOn(p.Node(1)) // the others are to leave and to restart
	p.Deploy(harness.Kubeadm)
	p.Kubectl("uncordon", "node2", "node3")
	load := p.StartLoadFrom(p.Nodes()[:1], harness.DNS)
	policies := func(more ...string) string {
		command := []string{"patch", "--image", harness.Image, "--nameserver", "192.0.2.51", "-o", "policy", "--policy-version", "v1beta1"}
		return generated(t, p.Cluster, harness.Manifest(harness.Kubeadm), append(command, more...))
	}
	wantExit(t, p.Run(policies("--pin-all"), "kubectl", "apply", "--dry-run=server", "-f", "-"), 0, "coredns-upstreams.pins created")
	wantExit(t, p.Run(policies(), "kubectl", "apply", "-f", "-"), 0)
	once := func() string {
		return p.Kubectl("-n", "default", "get", "pods", "-l", "app=once", "-o", "jsonpath={.items[*].metadata.uid}")
	}
	p.checkPinsFollow(func() {
		p.Apply(irreplaceable)
		awaitDNSConfigForming(p.Cluster, "default", "app=once,job-name")
		awaitDNSConfigForming(p.Cluster, "default", "app=once,!job-name")
		before := once()
		wantExit(t, p.Upstreamsctl("pin", "--all"), 1, pinPolicy, "2 changed", "default/pod/bare")
		if got := once(); got != before || len(strings.Fields(got)) != 2 {
			t.Errorf("the bare pod and the Job's were %s, and are %s", before, got)
		}
		if got := p.dnsOf("daemonset/follower"); strings.Contains(got, "None") {
			t.Errorf("the workload has been changed to %s", got)
		}
	}, func() {
		wantExit(t, p.Upstreamsctl("unpin"), 0, pinPolicy, "2 changed")
	})
	wantNoInterruption(t, load.Stop(), 1)
}
