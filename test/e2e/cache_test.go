//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/test/e2e/harness"
	"example.com/coredns-upstreams/test/lab"
)

const (
	cacheAddress = "169.254.25.10"
	cacheSet     = "daemonset/nodelocaldns"
	cachePods    = "k8s-app=node-local-dns"
	// pullableImage has no registry behind it. Every node has it, so none tries to pull.
	pullableImage = "registry.test/coredns-upstreams:cache"
)

// Stock CoreDNS stands in for node-cache, and the test adds the address that node-cache would.
const cacheManifest = `
apiVersion: v1
kind: ConfigMap
metadata: {name: nodelocaldns, namespace: kube-system}
data:
  Corefile: |
    cluster.local:53 {
        bind ` + cacheAddress + `
        forward . ` + harness.DNS + ` {
            force_tcp
        }
    }
    .:53 {
        errors
        cache 30
        loop
        bind ` + cacheAddress + `
        forward . /etc/resolv.conf
        prometheus :9253
    }
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: nodelocaldns, namespace: kube-system}
spec:
  selector: {matchLabels: {k8s-app: node-local-dns}}
  updateStrategy: {rollingUpdate: {maxUnavailable: 100%}}
  template:
    metadata: {labels: {k8s-app: node-local-dns}}
    spec:
      hostNetwork: true
      dnsPolicy: Default
      tolerations: [{operator: Exists}]
      containers:
      - name: node-cache
        image: ` + harness.StockImage + `
        args: [-conf, /etc/coredns/Corefile]
        volumeMounts: [{name: config, mountPath: /etc/coredns}]
      volumes: [{name: config, configMap: {name: nodelocaldns}}]
`

type cacheLab struct {
	*harness.Cluster
	t *testing.T
}

func startCaches(t *testing.T, c *harness.Cluster) cacheLab {
	deployQuick(c, harness.Kubeadm)
	return addCaches(t, c)
}

func addCaches(t *testing.T, c *harness.Cluster) cacheLab {
	c.TagImage(harness.Image, pullableImage)
	for _, node := range c.Nodes() {
		node.MustRun("ip", "address", "add", cacheAddress+"/32", "dev", "lo")
		t.Cleanup(func() { node.MustRun("ip", "address", "delete", cacheAddress+"/32", "dev", "lo") })
	}
	c.Apply(cacheManifest)
	c.AwaitRollout(dnsNamespace, cacheSet)
	c.AwaitAnswer(cacheAddress, "", "")
	return cacheLab{c, t}
}

func (l cacheLab) podOn(node *harness.Machine) corev1.Pod {
	l.t.Helper()
	for _, pod := range l.Pods(dnsNamespace, cachePods) {
		if pod.Spec.NodeName == node.Name {
			return pod
		}
	}
	l.t.Fatalf("%s has no cache", node.Name)
	return corev1.Pod{}
}

// wantSidecars takes the image that each cache's sidecar runs, or none.
func (l cacheLab) wantSidecars(image string) {
	l.t.Helper()
	for _, node := range l.Nodes() {
		got := ""
		if pod := l.podOn(node); manifest.UsesSidecar(&pod.Spec) {
			got = pod.Spec.InitContainers[0].Image
		}
		if got != image {
			l.t.Fatalf("the sidecar on %s is %q, want %q", node.Name, got, image)
		}
	}
}

// oneAtATime fails if two nodes lack a ready cache at the same moment.
func (l cacheLab) oneAtATime(work func()) {
	l.t.Helper()
	done := make(chan struct{})
	go func() { defer close(done); work() }()
	defer func() { <-done }()
	for {
		select {
		case <-done:
			return
		case <-time.After(200 * time.Millisecond):
		}
		var running []string
		for _, pod := range l.Pods(dnsNamespace, cachePods) {
			if pod.Status.Phase == corev1.PodRunning {
				running = append(running, pod.Spec.NodeName)
			}
		}
		if len(running) < len(l.Nodes())-1 {
			l.t.Errorf("only %q have a cache", running)
			return
		}
	}
}

func (l cacheLab) wantAnswers(node *harness.Machine, zone, want string) {
	l.t.Helper()
	for range 10 {
		if got, err := node.Lookup(cacheAddress, freshIn(zone)); got != want {
			l.t.Fatalf("under %s, a pod on %s gets %q (%v), want %s", zone, node.Name, got, err, want)
		}
	}
}

func (l cacheLab) followsTheNodes() {
	const zone = "example.test."
	if warned := l.Warned(dnsNamespace, cachePods); len(warned) > 0 {
		l.t.Errorf("kubelet warns of %q", warned)
	}
	l.ReplaceFile(harness.KubeletResolvConf, harness.ResolvConf(cacheAddress, "192.0.2.53", "192.0.2.54"))
	start := time.Now()
	l.Node(1).AwaitAnswer(cacheAddress, "", "192.0.2.53")
	l.t.Logf("the change of resolvers was followed in %v", time.Since(start))
	l.AwaitAnswer(cacheAddress, "", "192.0.2.53")

	l.Resolver("192.0.2.53").Set(lab.Silent)
	for _, node := range l.Nodes() {
		l.wantAnswers(node, zone, "192.0.2.54")
	}
	l.Resolver("192.0.2.53").Set(harness.Answering)
	l.ReplaceFile(harness.KubeletResolvConf, harness.ResolvConf("192.0.2.51", "192.0.2.52"))
	l.AwaitAnswer(cacheAddress, "", "192.0.2.51")
}

// outlivesItsSidecar stops kubelet, so that the sidecar stays dead for as long as the test looks.
func (l cacheLab) outlivesItsSidecar(node *harness.Machine) {
	before := l.podOn(node)
	node.StopKubelet()
	node.MustRun("ctr", "tasks", "kill", "--signal", "KILL", strings.TrimPrefix(before.Status.InitContainerStatuses[0].ContainerID, "containerd://"))
	l.Eventually("outside names to fail", func() error {
		if got, err := node.Lookup(cacheAddress, harness.FreshName()); err == nil {
			return fmt.Errorf("one is %s", got)
		}
		return nil
	})
	if got, err := node.Lookup(cacheAddress, harness.InternalName); got != harness.InternalAddress {
		l.t.Errorf("without the sidecar, a cluster name is %q (%v)", got, err)
	}
	node.RestartKubelet()
	node.AwaitAnswer(cacheAddress, "", "192.0.2.51")
	if after := l.podOn(node); after.Status.ContainerStatuses[0].ContainerID != before.Status.ContainerStatuses[0].ContainerID {
		l.t.Error("the cache has restarted with its sidecar")
	}
}

func (l cacheLab) opensNothing(node *harness.Machine) {
	for line := range strings.Lines(node.MustRun("ss", "-Hlntu")) {
		if local := strings.Fields(line)[4]; strings.Contains(local, ":1535") && !strings.HasPrefix(local, "127.0.") || local == "*:53" {
			l.t.Errorf("%s listens on %s", node.Name, local)
		}
	}
}

func (l cacheLab) awaitExit(status int, text string, args ...string) {
	l.t.Helper()
	l.Eventually(strings.Join(args, " "), func() error {
		if result := l.Upstreamsctl(args...); result.Status != status || !strings.Contains(result.Stdout+result.Stderr, text) {
			return fmt.Errorf("want %d and %q, got %s", status, text, result)
		}
		return nil
	})
}

func TestNodeCacheAsAPatch(t *testing.T) { testNodeCache(t, "patching "+cacheSet) }

func TestNodeCacheThroughThePolicy(t *testing.T) {
	testNodeCache(t, "putting the policy coredns-upstreams.pods.kube-system.nodelocaldns")
}

func testNodeCache(t *testing.T, way string) {
	l := startCaches(t, harness.New(t))
	stock := dnsObjects(l.Cluster)
	l.ReplaceFile(harness.EtcResolvConf, harness.ResolvConf(cacheAddress)) // the node asks its cache first
	l.Kubectl("run", "asker", "--image", harness.ClientImage, "--overrides", `{"spec": {"nodeName": "node2"}}`)

	wantExit(t, l.Upstreamsctl("install", "--image", pullableImage, "--dry-run"), 0, "Add --node-cache", "one node at a time")
	wantExit(t, l.Upstreamsctl("install", "--image", harness.Image, "--node-cache"), 1, "push the image to a registry")
	wantExit(t, l.Upstreamsctl("install", "--image", pullableImage, "--node-cache", "--dry-run"), 0, "-sidecar=1", "the caches restart")
	wantSameObjects(t, dnsObjects(l.Cluster), stock)

	var result harness.Result
	l.oneAtATime(func() { result = l.Upstreamsctl("install", "--image", pullableImage, "--node-cache") })
	wantExit(t, result, 0, way, "(3 of 3)", "every check has passed")
	l.wantSidecars(pullableImage)
	l.opensNothing(l.Node(2))
	wantNone(t, l.Upstreamsctl("install"), "restarting the cache")
	l.followsTheNodes()
	l.awaitExit(0, "upstreams works in 3 of 3 sidecars", "status")
	l.awaitExit(0, "No findings", "doctor")

	own := l.Node(2).StartResolver("10.9.0.2")
	l.Node(2).ReplaceFile(harness.KubeletResolvConf, harness.ResolvConf("10.9.0.2"))
	l.awaitExit(0, "10.9.0.2", "lookup", "db.corp.test", "--pod", "default/asker")
	wantExit(t, l.Upstreamsctl("lookup", "kubernetes", "--pod", "default/asker"), 0, harness.InternalAddress)
	own.Stop()
	l.awaitExit(1, "The sidecar of NodeLocal DNSCache has no working resolver", "status")
	l.fitsOneScreen()
	l.Node(2).ReplaceFile(harness.KubeletResolvConf, harness.ResolvConf("192.0.2.51", "192.0.2.52"))

	l.outlivesItsSidecar(l.Node(3))

	l.oneAtATime(func() { result = l.Upstreamsctl("uninstall") })
	wantExit(t, result, 0, "(3 of 3)")
	l.wantSidecars("")
	wantSameObjects(t, dnsObjects(l.Cluster), stock)
	l.AwaitAnswer(cacheAddress, "", "")
	l.AwaitAnswer(harness.DNS, "", "")
	for _, pod := range append(l.Pods(dnsNamespace, cachePods), l.Pods(dnsNamespace, dnsPods)...) {
		if pod.Status.ContainerStatuses[0].RestartCount > 0 {
			t.Errorf("%s has exited, as on a loop", pod.Name)
		}
	}
}
