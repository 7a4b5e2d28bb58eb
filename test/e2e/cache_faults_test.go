//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/test/e2e/harness"
	"example.com/coredns-upstreams/test/lab"
)

// secondCache shares node3 and its address with the first, as kubespray's does.
var secondCache = strings.NewReplacer("nodelocaldns", "nodelocaldns-second", "node-local-dns", "node-local-dns-second", ":9253", ":9255",
	"hostNetwork: true", "hostNetwork: true\n      nodeSelector: {kubernetes.io/hostname: node3}").Replace(cacheManifest)

func TestNodeCacheFailuresAndAgentAsAPatch(t *testing.T) { testNodeCacheFailuresAndAgent(t) }

func TestNodeCacheFailuresAndAgentThroughThePolicy(t *testing.T) { testNodeCacheFailuresAndAgent(t) }

func testNodeCacheFailuresAndAgent(t *testing.T) {
	c := harness.New(t)
	far := c.Node(3) // it has a cache, and may have no CoreDNS
	c.Kubectl("taint", "node", far.Name, "site=far:NoSchedule")
	c.ReplaceFile(harness.KubeletResolvConf, harness.ResolvConf("192.0.2.51", "192.0.2.52")) // the IPv6 ones give no IPv4 address
	l := startCaches(t, c)
	wantExit(t, l.Upstreamsctl("install", "--image", pullableImage), 0, "--node-cache", "the problems above remain")
	before, pods := dnsObjects(c), l.Kubectl("-n", dnsNamespace, "get", "pods", "-l", cachePods, "-o", "name")

	far.RemoveImage(pullableImage)
	wantExit(t, l.Upstreamsctl("install", "--node-cache"), 1, "cannot get the image", "No cache was restarted")
	if now := l.Kubectl("-n", dnsNamespace, "get", "pods", "-l", cachePods, "-o", "name"); now != pods {
		t.Errorf("the caches were\n%s\nand are\n%s", pods, now)
	}
	l.TagImage(harness.Image, pullableImage)

	far.ReplaceFile(harness.KubeletResolvConf, harness.ResolvConf("192.0.2.99"))
	wantExit(t, l.Upstreamsctl("install", "--node-cache"), 1, "on node3, but it resolved before", "No cache was restarted")
	everyName := "--skip-name=example.com,lab.test,registry.test" // so that the trial passes
	wantExit(t, l.Upstreamsctl("install", "--node-cache", everyName), 1, "on node3 does not work: its sidecar has no working resolver", "The steps were rolled back")
	l.wantSidecars("")
	wantSameObjects(t, dnsObjects(c), before)

	connectVPN(t, c, far)
	l.Apply(secondCache)
	l.AwaitRollout(dnsNamespace, cacheSet+"-second")
	startCtl(t, "install", "--node-cache", "--node-agent").until("(2 of 3)").kill()
	wantExit(t, l.Upstreamsctl("install"), 0, "every check has passed")
	l.wantSidecars(pullableImage)
	l.wantAnswers(far, hiddenZone, vpnResolver)
	l.wantAnswers(l.Node(1), splitZone, "192.0.2.51")
	l.awaitExit(0, "upstreams works in 4 of 4 sidecars", "status")

	wantExit(t, l.Upstreamsctl("install", "--node-cache=false"), 0, "--node-cache")
	l.wantSidecars("")
	var agents []string
	for _, pod := range l.Pods(dnsNamespace, manifest.AgentSelector) {
		agents = append(agents, pod.Spec.NodeName)
	}
	if len(agents) != 2 || slices.Contains(agents, far.Name) {
		t.Errorf("the agent runs on %q", agents)
	}
}

// What happens to an install in the months after it.
func TestNodeCacheDriftUnderThePolicy(t *testing.T) {
	const ownFile, name = "/run/own-resolv.conf", "db.corp.test"
	c := harness.New(t)
	far := c.Node(3)
	c.Kubectl("taint", "node", far.Name, "site=far:NoSchedule")
	c.ReplaceFile(harness.KubeletResolvConf, harness.ResolvConf("192.0.2.51", "192.0.2.52"))
	own := far.StartResolver("10.9.0.3")
	far.ReplaceFile(ownFile, harness.ResolvConf("10.9.0.3"))
	t.Cleanup(func() { // a pod does not start while kubelet's file is missing
		far.RestartKubelet()
		for _, node := range c.Nodes() {
			node.MustRun("rm", "-f", ownFile)
		}
	})
	far.RestartKubelet("--resolv-conf=" + ownFile)
	l := startCaches(t, c)
	wantExit(t, l.Upstreamsctl("install", "--image", pullableImage, "--node-cache", "--name", name), 0, "every check has passed")
	l.wantAnswers(far, "corp.test.", "10.9.0.3")
	l.wantAnswers(l.Node(1), "corp.test.", "192.0.2.51")

	t.Log("A saved name stops resolving on a node without CoreDNS.")
	own.Set(lab.When(lab.Under("corp.test."), lab.Replying(dns.RcodeNameError), harness.Answering))
	l.awaitExit(1, "on node3 gives no address", "doctor")
	l.awaitExit(1, name, "verify")
	own.Set(harness.Answering)

	t.Log("A sidecar hangs.")
	hung := l.podOn(l.Node(2)).Status.InitContainerStatuses[0].ContainerID
	l.Node(2).MustRun("ctr", "tasks", "kill", "--signal", "STOP", strings.TrimPrefix(hung, "containerd://"))
	wantExit(t, l.Upstreamsctl("doctor"), 1, "node-cache  node/node2")
	l.Node(2).AwaitAnswer(cacheAddress, "", "192.0.2.51")

	t.Log("The caches' policy is deleted, and later the record.")
	l.Kubectl("delete", "mutatingadmissionpolicy", "coredns-upstreams.pods.kube-system.nodelocaldns")
	l.awaitExit(1, "No policy gives its new pods the sidecar", "status")
	wantExit(t, l.Upstreamsctl("install"), 0, "every check has passed")
	l.Kubectl("-n", dnsNamespace, "delete", "configmap", "coredns-upstreams-install-policy")
	l.awaitExit(1, "its install was saved is gone", "doctor")
	wantExit(t, l.Upstreamsctl("uninstall"), 0, "CoreDNS runs without upstreams.")
	l.wantSidecars("")
	if left := (patient{c, t}).policies(); left != "" {
		t.Errorf("the uninstall has left %s", left)
	}
}

func TestNodeCacheMovesToThePolicy(t *testing.T) {
	l := startCaches(t, harness.New(t))
	template := func() string { return l.Kubectl("-n", dnsNamespace, "get", cacheSet, "-o", "jsonpath={.spec}") }
	stock := template()
	wantExit(t, l.Upstreamsctl("install", "--image", pullableImage, "--node-cache", "--policy=false"), 0, "patching "+cacheSet)
	var result harness.Result
	l.oneAtATime(func() { result = l.Upstreamsctl("install", "--policy") })
	wantExit(t, result, 0, "(3 of 3)", "every check has passed")
	l.wantSidecars(pullableImage)
	wantSameObjects(t, template(), stock)
	l.awaitExit(0, "No findings", "doctor")
}

func TestK3sInstallWithNodeCache(t *testing.T) {
	k := startK3s(t, "k3s", quickManifest(harness.K3s), harness.DNS)
	l := addCaches(t, k.Cluster)
	wantExit(t, k.ctl("install", "--image-archive", retagged(t, "v2"), "--node-cache"), 1, "push the image to a registry")
	wantExit(t, k.ctl("install", "--image", pullableImage, "--node-cache"), 0, "every check has passed")
	l.wantSidecars(pullableImage)
	wantExit(t, k.ctl("uninstall"), 0)
	l.wantSidecars("")
}
