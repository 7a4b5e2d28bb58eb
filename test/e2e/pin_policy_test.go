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

func (p patient) removePoliciesAfterwards() {
	p.t.Cleanup(func() {
		p.Kubectl("delete", "mutatingadmissionpolicybindings,mutatingadmissionpolicies", "-l", "app.kubernetes.io/name=coredns-upstreams")
	})
}

// The policies come from a file, as from git.
func TestPolicyPinsFollowTheirNodes(t *testing.T) {
	p := patient{harness.New(t), t}
	p.removePoliciesAfterwards()
	p.Deploy(harness.Kubeadm)
	policies := func(more ...string) string {
		command := []string{"patch", "--image", harness.Image, "--nameserver", "192.0.2.51", "-o", "policy", "--policy-version", "v1beta1"}
		return generated(t, p.Cluster, harness.Manifest(harness.Kubeadm), append(command, more...))
	}
	wantExit(t, p.Run(policies("--pin-all"), "kubectl", "apply", "--dry-run=server", "-f", "-"), 0, "coredns-upstreams.pins created")
	wantExit(t, p.Run(policies(), "kubectl", "apply", "-f", "-"), 0)
	p.Apply(irreplaceable)
	once := func() string {
		return p.Kubectl("-n", "default", "get", "pods", "-l", "app=once", "-o", "jsonpath={.items[*].metadata.uid}")
	}
	p.checkPinsFollow(func() {
		awaitDNSConfigForming(p.Cluster, "default", "app=once")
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
}
