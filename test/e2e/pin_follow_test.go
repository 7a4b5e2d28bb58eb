//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/test/e2e/harness"
	"example.com/coredns-upstreams/test/lab"
)

// follower prints its resolver file as it starts.
const follower = `---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: follower, namespace: monitoring}, spec: {
  selector: {matchLabels: {app: follower}}, updateStrategy: {rollingUpdate: {maxUnavailable: 3}},
  template: {metadata: {labels: {app: follower}}, spec: {hostNetwork: true, terminationGracePeriodSeconds: 1,
    initContainers: [{name: first, image: "localhost/client:e2e", args: [resolv-conf]}],
    containers: [{name: a, image: "localhost/client:e2e"}, {name: b, image: "localhost/client:e2e"}]}}}}
`

// leftAlone are Deployments that no pin may change, and the static pod is another such.
func leftAlone() (manifests string) {
	const host, own = "hostNetwork: true", "hostNetwork: true, volumes: [{name: own, hostPath: {path: %s}}]"
	for _, w := range []struct{ name, metadata, pod, container string }{
		{"own-config", "", host + ", dnsConfig: {searches: [own.test]}", ""},
		{"own-etc", "", host + ", volumes: [{name: own, emptyDir: {}}]", "volumeMounts: [{name: own, mountPath: /etc}], "},
		{"own-file", "", fmt.Sprintf(own, harness.KubeletResolvConf), "volumeMounts: [{name: own, mountPath: /etc/resolv.conf}], "},
		{"server", "", host, "ports: [{containerPort: 53, protocol: UDP}], "},
		{"off-host", "", "dnsPolicy: Default", ""},
		{"skipped", `annotations: {coredns-upstreams/skip-pin: "true"}`, host, ""},
		{"windows", "", host + `, affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
			{matchExpressions: [{key: kubernetes.io/os, operator: In, values: [windows, linux]}]}]}}}`, ""},
	} {
		text := inheriting("Deployment", w.name, w.metadata, w.pod+", nodeSelector: {kubernetes.io/hostname: node1}")
		text = strings.Replace(text, "template: {metadata: {labels: {", "template: {metadata: {labels: {left: alone, ", 1)
		manifests += strings.Replace(text, "{name: idle, ", "{name: idle, "+w.container, 1)
	}
	return strings.ReplaceAll(manifests, "\t", " ")
}

const leftAlonePods = 8

// runStaticPod comes before a test's other pods. It kills kubelet, which fails a container that is just
// starting, and voids the warnings so far.
func (p patient) runStaticPod(node *harness.Machine) {
	node.ReplaceFile("/run/static/pod.yaml", `
apiVersion: v1
kind: Pod
metadata: {name: static, namespace: monitoring, labels: {app: static, left: alone}}
spec: {hostNetwork: true, terminationGracePeriodSeconds: 1, containers: [{name: idle, image: "localhost/client:e2e"}]}`)
	p.t.Cleanup(func() { lab.Must(p.t, os.Remove(node.Path("/run/static/pod.yaml"))) })
	node.RestartKubelet("--pod-manifest-path=/run/static")
}

func (p patient) awaitReadyPods(selector string, want int) {
	p.t.Helper()
	p.Eventually(fmt.Sprintf("%d ready pods with %s", want, selector), func() error {
		ready := 0
		for _, pod := range p.Pods(monitoring, selector) {
			if cluster.PodReady(&pod) {
				ready++
			}
		}
		if ready != want {
			return fmt.Errorf("there are %d", ready)
		}
		return nil
	})
}

// wantOwnNodesFile looks into every container of the follower.
func (p patient) wantOwnNodesFile() {
	p.t.Helper()
	p.awaitReadyPods("app=follower", 3)
	for _, pod := range p.Pods(monitoring, "app=follower") {
		want := p.NodeOf(pod).MustRun("cat", harness.EtcResolvConf)
		files := []string{p.Kubectl("-n", monitoring, "logs", pod.Name, "-c", "first")}
		for _, container := range []string{"a", "b"} {
			files = append(files, p.Kubectl("-n", monitoring, "exec", pod.Name, "-c", container, "--", "/coredns", "resolv-conf"))
		}
		for _, got := range files {
			if strings.TrimSpace(got) != strings.TrimSpace(want) {
				p.t.Errorf("%s on %s has\n%s\nwant\n%s", pod.Name, pod.Spec.NodeName, got, want)
			}
		}
	}
	if warned := p.Warned(monitoring, "app=follower"); len(warned) > 0 {
		p.t.Errorf("kubelet warns about %q", warned)
	}
}

// checkPinsFollow takes the command that pins, and the one that unpins.
func (p patient) checkPinsFollow(pin, unpin func()) {
	p.runStaticPod(p.Node(2))
	p.Apply(follower + leftAlone())
	p.awaitWarned("app=follower", 3)
	p.awaitWarned("left=alone,app!=static", leftAlonePods-1)
	p.awaitReadyPods("left=alone", leftAlonePods)
	const uids = "jsonpath={.items[*].metadata.uid}"
	before := p.Kubectl("-n", monitoring, "get", "pods", "-l", "left=alone", "-o", uids)

	pin()
	p.wantOwnNodesFile()
	if got := p.Kubectl("-n", monitoring, "get", "pods", "-l", "left=alone", "-o", uids); got != before {
		p.t.Error("a pod that is to be left alone has been restarted")
	}

	p.t.Log("What is left alone starts as before.")
	p.Kubectl("-n", monitoring, "delete", "pods", "-l", "left=alone")
	p.awaitReadyPods("left=alone", leftAlonePods)
	for _, pod := range p.Pods(monitoring, "left=alone") {
		if manifest.Follows(&pod.Spec) || !manifest.InheritsResolvers(&pod.Spec) {
			p.t.Errorf("%s is pinned", pod.Name)
		}
	}

	p.t.Log("One node changes its resolvers, and another joins on another site.")
	moved, joined := p.Node(2), p.Node(3)
	joined.Delete()
	for node, file := range map[*harness.Machine]string{
		moved:  harness.ResolvConf("192.0.2.54", "192.0.2.53", "192.0.2.52", "192.0.2.51"),
		joined: "search far.test\n" + harness.ResolvConf("192.0.2.53", "192.0.2.61", "192.0.2.62", "192.0.2.63"),
	} {
		node.ReplaceFile(harness.KubeletResolvConf, file)
		node.ReplaceFile(harness.EtcResolvConf, file)
	}
	joined.RestartKubelet()
	p.Kubectl("-n", monitoring, "delete", "pods", "-l", "app=follower", "--field-selector", "spec.nodeName="+moved.Name)
	p.wantOwnNodesFile()

	unpin()
	p.awaitWarned("app=follower", 3)
	if got := p.Kubectl("-n", monitoring, "get", "daemonsets,pods", "-l", "left!=alone", "-o", "yaml", "--show-managed-fields"); strings.Contains(got, "upstreams") {
		p.t.Errorf("a trace of the pin is left:\n%s", got)
	}
}

func TestPinsFollowTheirNodes(t *testing.T) {
	p := patient{harness.New(t), t}
	p.checkPinsFollow(func() {
		wantExit(t, p.Upstreamsctl("pin", "--all"), 1, "its node's", "1 changed", "kubelet-resolv.conf")
	}, func() {
		wantExit(t, p.Upstreamsctl("unpin"), 0, "1 changed")
	})
}

const noHostFiles = `
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: no-host-files}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]},
  validations: [{expression: "!object.spec.?volumes.orValue([]).exists(v, has(v.hostPath))"}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: no-host-files}, spec: {
  policyName: no-host-files, validationActions: [Deny], matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}}}
`

func TestPinConvertsAnOldListAndYieldsToWhatWouldBreakIt(t *testing.T) {
	p := admitPatched(t)
	const (
		workload = "deployment/old"
		list     = `{"nameservers":["192.0.2.51"]}`
		record   = `annotations: {coredns-upstreams/pin: '{"format":1,"before":{"dnsPolicy":"ClusterFirst"},"pinned":` + list + `,"nodes":["node1"]}'}`
	)
	p.Apply(inheriting("Deployment", "old", record, "hostNetwork: true, dnsPolicy: None, dnsConfig: "+list))
	p.AwaitRollout(monitoring, workload)
	wantExit(t, p.Upstreamsctl("doctor"), 1, "upstreamsctl pin --all\n", "a node on another site gets too")

	t.Log("A rule against the host's files stops it before any change.")
	wantExit(t, p.Run(noHostFiles, "kubectl", "apply", "-f", "-"), 0)
	allow := func() { wantExit(t, p.Run(noHostFiles, "kubectl", "delete", "--ignore-not-found", "-f", "-"), 0) }
	t.Cleanup(allow)
	awaitAdmitted := func(want bool) {
		p.Eventually("the rule to take effect, or end", func() error {
			const pod = `{apiVersion: v1, kind: Pod, metadata: {name: x, namespace: monitoring}, spec: {containers: [{name: x, image: x}], volumes: [{name: x, hostPath: {path: /x}}]}}`
			if result := p.Run("---\n"+pod, "kubectl", "create", "--dry-run=server", "-f", "-"); (result.Status == 0) != want {
				return fmt.Errorf("%s", result)
			}
			return nil
		})
	}
	awaitAdmitted(false)
	if result := p.Upstreamsctl("pin", "--all"); result.Status == 0 || !strings.Contains(result.Stderr, "no-host-files") {
		t.Error(result)
	}
	p.wantDNS(workload, list)
	allow()
	awaitAdmitted(true)
	p.cure("stale-pin", "deployment/old in monitoring")
	p.wantDNS(workload, placeholder)

	t.Log("The nodes' /etc/resolv.conf gets other resolvers than kubelet's file.")
	for _, node := range p.Nodes() {
		node.MustRun("sh", "-c", "echo nameserver 192.0.2.54 > /etc/resolv.conf")
	}
	p.cure("stale-pin", "has other resolvers than kubelet's file")
	p.wantDNS(workload, "ClusterFirst")
	p.awaitWarned("app=old", 1)
	wantExit(t, p.Upstreamsctl("pin", "--all"), 1, "0 changed, 1 left", "Fix  On each node that warns")
}
