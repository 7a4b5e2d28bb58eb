//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

	"example.com/coredns-upstreams/internal/ctl/check"
	"example.com/coredns-upstreams/test/e2e/harness"
	"example.com/coredns-upstreams/test/lab"
)

// refusesMarkedPods makes a policy's result one that the API server does not take, as an invalid pod is.
const refusesMarkedPods = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: picky}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}
  validations:
  - message: no such pods
    expression: '!("coredns-upstreams/policy" in object.metadata.?annotations.orValue({})) || !object.spec.containers[0].image.endsWith(":next")'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: picky}
spec: {policyName: picky, validationActions: [Deny]}
`

// wantEachStoppedByTheTrial tries what must never reach a real pod.
func (p patient) wantEachStoppedByTheTrial() {
	p.t.Helper()
	const onTwoNodes = "localhost/coredns-upstreams:rare"
	p.Apply(refusesMarkedPods)
	p.t.Cleanup(func() { p.Run(refusesMarkedPods, "kubectl", "delete", "-f", "-") })
	p.TagImage(harness.Image, nextImage)
	p.TagImage(harness.Image, onTwoNodes)
	for _, node := range p.Nodes() {
		if node.Name != p.Pods(dnsNamespace, dnsPods)[0].Spec.NodeName {
			node.RemoveImage(onTwoNodes)
			break
		}
	}
	objects, pods, images := dnsObjects(p.Cluster)+p.policies(), dnsPodNames(p.Cluster), p.watchNewPods()
	load := startLoad(p.t, p.Cluster, harness.DNS)
	for _, bad := range []struct{ reason, image, name string }{
		{"cannot get the image", onTwoNodes, "example.com"},
		{"exits with status", harness.ClientImage, "example.com"},
		{"without the upstreams plugin", harness.StockImage, "example.com"},
		{"no such pods", nextImage, "example.com"},
		{"gone.test", harness.Image, "gone.test"},
	} {
		wantExit(p.t, p.Upstreamsctl("install", "--image", bad.image, "--name", bad.name, "--cluster-dns", "198.51.100.1"), 1, bad.reason, "The steps were rolled back")
		wantSameObjects(p.t, dnsObjects(p.Cluster)+p.policies(), objects)
	}
	wantNoInterruption(p.t, load.Stop(), 1)
	if created, now := images(), dnsPodNames(p.Cluster); len(created) > 0 || !slices.Equal(now, pods) {
		p.t.Errorf("real pods were created with %v; the pods were %v, and are %v", created, pods, now)
	}
}

func onK3sManifest(t *testing.T) patient {
	p := patient{harness.New(t), t}
	for _, address := range []string{"192.0.2.51", "192.0.2.52", "2001:db8::51", "2001:db8::52"} {
		p.Resolver(address).Set(lab.When(lab.Under("gone.test."), lab.Serving(), harness.Answering))
	}
	p.Deploy(harness.K3s)
	return p
}

func TestPolicyInstallStopsAtTheTrial(t *testing.T) {
	p := onK3sManifest(t)
	p.wantEachStoppedByTheTrial()
	p.wantPods(harness.StockImage)
}

func TestPolicyUpgradeStopsAtTheTrial(t *testing.T) {
	p := onK3sManifest(t)
	wantExit(t, p.Upstreamsctl("install", "--image", harness.Image), 0)
	p.wantEachStoppedByTheTrial()
	p.wantPods(harness.Image)

	t.Log("The owner rolls out a Corefile that does not start.")
	load, serving := startLoad(t, p.Cluster, harness.DNS), dnsPodNames(p.Cluster)[0]
	p.Apply(strings.NewReplacer("        loop\n", "        no_such_plugin\n", "args: [", "args: [-quiet, ").Replace(harness.Manifest(harness.K3s)))
	p.awaitFinding(check.UnreadyReplica, "no_such_plugin")
	wantNoInterruption(t, load.Stop(), 0)
	if pods := dnsPodNames(p.Cluster); len(pods) != 2 || !slices.Contains(pods, serving) {
		t.Errorf("want %s and its successor, got %v", serving, pods)
	}
}

func (p patient) wantEveryCommandToSay(text string) {
	p.t.Helper()
	for _, command := range [][]string{{"status"}, {"verify"}, {"doctor"}, {"k3s", "status"}} {
		wantExit(p.t, p.Upstreamsctl(command...), 1, text)
	}
}

func TestPolicyInstallIsWatched(t *testing.T) {
	p := onK3sManifest(t)
	wantExit(t, p.Upstreamsctl("install", "--image", harness.Image), 0)
	load := startLoad(t, p.Cluster, harness.DNS)

	t.Log("The policy is deleted by hand, and the next pod is stock.")
	policies := p.Kubectl("get", "mutatingadmissionpolicies,mutatingadmissionpolicybindings", "-o", "yaml")
	p.Kubectl("delete", "mutatingadmissionpolicy", "coredns-upstreams.pods.kube-system.coredns")
	p.wantEveryCommandToSay("The policy that gives its pods upstreams is gone")
	wantExit(t, p.Upstreamsctl("install", "--image", harness.StockImage), 1, "The steps were rolled back")
	p.wantPods(harness.Image)
	p.awaitNextPod(harness.StockImage)
	p.restartCoreDNS()
	p.wantPods(harness.StockImage)

	t.Log("With the policy back, that pod was admitted stock.")
	p.Run(policies, "kubectl", "create", "-f", "-") // all but one exist
	p.wantEveryCommandToSay("was admitted without the policy")
	p.cure(check.InstallUndone, "was admitted without the policy")
	p.wantVerdict()

	t.Log("The owner ships a newer CoreDNS than ours.")
	p.system("set", "image", "deployment/coredns", "coredns=localhost/coredns:v1.99.0-build7")
	p.AwaitRollout(dnsNamespace, "deployment/coredns")
	p.awaitFinding(check.NewerCoreDNS, "ships CoreDNS 1.99.0")
	wantExit(t, p.Upstreamsctl("status"), 0, "ships CoreDNS 1.99.0")
	wantNoInterruption(t, load.Stop(), 3)
}

func TestPolicyFromPatch(t *testing.T) {
	p := patient{harness.New(t), t}
	p.Deploy(harness.Kubeadm)
	live := p.Kubectl("-n", dnsNamespace, "get", "deployment/coredns", "configmap/coredns", "service/kube-dns", "-o", "yaml")
	const odd = `/srv/it's "a" $(dir)/resolv.conf`
	file := generated(t, p.Cluster, live, patchCommand, "-o", "policy", "--policy-version", "v1beta1", "--host-file", odd)
	p.Apply(file)
	p.awaitNextPod(harness.Image)
	load := startLoad(t, p.Cluster, harness.DNS)
	p.cure(check.InstallUndone, "was admitted without the policy")
	p.AwaitRollout(dnsNamespace, "deployment/coredns")
	p.wantVerdict()
	for _, node := range p.Nodes() {
		node.MustRun("sh", "-c", `[ ! -e "$0" ] || echo nameserver 192.0.2.53 >"$0"`, odd)
		t.Cleanup(func() { node.MustRun("sh", "-c", `[ ! -e "$0" ] || : >"$0"`, odd) })
	}
	p.AwaitAnswer(harness.DNS, "", "192.0.2.53")
	for _, command := range []string{"install", "uninstall"} {
		wantExit(t, p.Upstreamsctl(command), 1, "comes from your own manifests")
	}

	wantExit(t, p.Run(file, "kubectl", "delete", "-f", "-"), 0)
	wantExit(t, p.Upstreamsctl("uninstall"), 0)
	wantNoInterruption(t, load.Stop(), 2)
	p.wantPods(harness.StockImage)
}

func (p patient) wantMoved(stock string, before func() []string) {
	p.t.Helper()
	if created := before(); !slices.Equal(created, []string{harness.Image}) {
		p.t.Errorf("pods were created with %v", created)
	}
	p.wantPods(harness.Image)
	p.wantVerdict()
	if objects := p.ownersObjects(); strings.Contains(objects, "upstreams") {
		p.t.Errorf("the move has left\n%s", objects)
	}
	wantFollowsTheNode(p.t, p.Cluster)
	wantExit(p.t, p.Upstreamsctl("uninstall"), 0, "CoreDNS runs without upstreams")
	p.wantPods(harness.StockImage)
	p.wantStock(stock)
}

func TestPolicyTakesOverAReleasedInstall(t *testing.T) {
	p := patient{harness.New(t), t}
	deployText(p.Cluster, withoutLameduck())
	stock := dnsObjects(p.Cluster)
	wantExit(t, p.Run("", lastRelease.ctl(t, p.Cluster), "install", "--image", lastRelease.image(), "--cluster-dns", "198.51.100.1"), 0)
	wantExit(t, p.Upstreamsctl("install", "--dry-run"), 0, "here that takes --policy")

	load, images := startLoad(t, p.Cluster, harness.DNS), p.watchNewPods()
	startCtl(t, "install", "--policy", "--image", harness.Image).until("taking the earlier install out", "patching").kill()
	wantExit(t, p.Upstreamsctl("doctor"), 1, "still beneath the policy")
	wantExit(t, p.Upstreamsctl("install"), 0, "every check has passed")
	if policies := p.policies(); !strings.Contains(policies, "198.51.100.1") {
		t.Errorf("the saved flag is missing from\n%s", policies)
	}
	p.wantMoved(stock, images)
	wantNoInterruption(t, load.Stop(), 4)
}

func TestPolicyTakesOverAReleasedInstallOnK3s(t *testing.T) {
	k := startK3s(t, "k3s", quickManifest(harness.K3s), harness.DNS)
	p, folders, stock := patient{k.Cluster, t}, k.folders(true), dnsObjects(k.Cluster)
	wantExit(t, k.Run("", lastRelease.ctl(t, k.Cluster), k.args("install", "--image", lastRelease.image())...), 0)

	k.Servers[1].StopSSH()
	wantExit(t, p.Upstreamsctl("install", "--policy", "--image", harness.Image), 1, k.Servers[1].Name, "could not be taken out")
	wantSameObjects(t, p.policies(), "")
	k.Servers[1].StartSSH()

	load, images := startLoad(t, p.Cluster, harness.DNS), p.watchNewPods()
	wantExit(t, p.Upstreamsctl("install", "--policy", "--image", harness.Image), 0, "every check has passed")
	k.wantFolders(false, folders)
	p.wantMoved(stock, images)
	wantNoInterruption(t, load.Stop(), 4)
}
