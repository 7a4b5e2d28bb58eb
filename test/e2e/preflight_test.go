//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/test/e2e/harness"
	"example.com/coredns-upstreams/test/lab"
)

const (
	privateResolver = "192.0.2.53"
	publicResolver  = "192.0.2.54"
)

// deployPrivate runs kubeadm's CoreDNS on nodes where only privateResolver knows corp.test.
func deployPrivate(c *harness.Cluster, kubeletFile []string, edits ...string) {
	c.Resolver(publicResolver).Set(lab.Serving("example.", "com."))
	c.ReplaceFile(harness.KubeletResolvConf, harness.ResolvConf(kubeletFile...))
	c.Apply(strings.NewReplacer(edits...).Replace(quickManifest(harness.Kubeadm)))
	c.AwaitRollout(dnsNamespace, "deployment/coredns")
	c.AwaitAnswer(harness.DNS, "", "")
}

// privateNames counts how many of 40 new names in corp.test resolve, asked from each node in turn.
func privateNames(t *testing.T, c *harness.Cluster) (resolved int) {
	t.Helper()
	for i := range 40 {
		if _, err := c.Node(i%3+1).Lookup(harness.DNS, harness.FreshName()+".corp.test"); err == nil {
			resolved++
		}
	}
	t.Logf("%d of 40 private names resolve", resolved)
	return resolved
}

func wantAllPrivateNames(t *testing.T, c *harness.Cluster) {
	t.Helper()
	if n := privateNames(t, c); n != 40 {
		t.Errorf("only %d of 40 private names resolve", n)
	}
}

func wantNone(t *testing.T, result harness.Result, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(result.Stdout+result.Stderr, text) {
			t.Errorf("want no %q in: %s", text, result)
		}
	}
}

const externalNameService = `{apiVersion: v1, kind: Service, metadata: {name: db, namespace: default}, spec: {type: ExternalName, externalName: db.corp.test}}`

// unrelatedCoreDNS sorts before the cluster's own, and has a Service on port 53 too.
const unrelatedCoreDNS = `{apiVersion: v1, kind: ConfigMap, metadata: {name: a-edge, namespace: kube-system},
  data: {Corefile: ". {\n    ready\n    forward . /etc/resolv.conf\n}\n"}}
---
{apiVersion: v1, kind: Service, metadata: {name: a-edge, namespace: kube-system}, spec: {selector: {app: a-edge},
  ports: [{name: udp, port: 53, protocol: UDP}, {name: tcp, port: 53}]}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: a-edge, namespace: kube-system}, spec: {selector: {matchLabels: {app: a-edge}},
  template: {metadata: {labels: {app: a-edge}}, spec: {dnsPolicy: Default, serviceAccountName: coredns, volumes: [{name: c, configMap: {name: a-edge}}],
    containers: [{name: coredns, image: "` + harness.StockImage + `", args: [-conf, /etc/coredns/Corefile],
      readinessProbe: {httpGet: {path: /ready, port: 8181}, periodSeconds: 1}, volumeMounts: [{name: c, mountPath: /etc/coredns}]}]}}}}
`

func TestInstallFollowsKubeletsFileBesideAnotherCoreDNS(t *testing.T) {
	const image = "registry.corp.test/coredns-upstreams:1"
	c := harness.New(t)
	c.TagImage(harness.Image, image)
	c.ReplaceFile(harness.EtcResolvConf, harness.ResolvConf(publicResolver))
	deployPrivate(c, []string{privateResolver}, "replicas: 2", "replicas: 1")
	c.Apply(externalNameService + "\n---\n" + unrelatedCoreDNS)
	c.AwaitRollout(dnsNamespace, "deployment/a-edge")
	edge := func() string {
		return c.Kubectl("-n", dnsNamespace, "get", "deployment/a-edge", "configmap/a-edge", "-o", "jsonpath={.items[*].spec} {.items[*].data}")
	}
	stock, stockEdge := dnsObjects(c), edge()
	wantAllPrivateNames(t, c)

	load := startLoad(t, c, harness.DNS)
	wantExit(t, c.Upstreamsctl("install", "--image", image), 0, "kubelet reads "+harness.KubeletResolvConf, "service/db in default", "in use")
	wantAllPrivateNames(t, c)
	wantExit(t, c.Upstreamsctl("verify"), 0, "db.corp.test is "+privateResolver, "registry.corp.test is "+privateResolver, "example.com is ")

	for _, command := range [][]string{{"verify"}, {"status"}, {"doctor"}, {"lookup", "db.corp.test"}, {"install", "--image", harness.Image}} {
		result := c.Upstreamsctl(command...)
		wantExit(t, result, 0)
		wantNone(t, result, "a-edge", "install-undone")
	}
	if edge() != stockEdge {
		t.Errorf("the other CoreDNS has become %s", edge())
	}

	wantExit(t, c.Upstreamsctl("verify", "--coredns", "a-edge"), 1, "deployment/a-edge", "the Corefile does not run upstreams")
	wantExit(t, c.Upstreamsctl("uninstall", "--coredns", "a-edge", "--dry-run"), 0, "Nothing would change")
	other := c.Upstreamsctl("install", "--coredns", "a-edge", "--image", image, "--nameserver", privateResolver, "--dry-run")
	wantExit(t, other, 0, "name: a-edge", "name: UPSTREAMS_REPLACE_FORWARD")
	wantNone(t, other, "cache 30")

	wantExit(t, c.Upstreamsctl("uninstall"), 0)
	wantNoInterruption(t, load.Stop(), 5)
	wantSameObjects(t, dnsObjects(c), stock)
}

func TestInstallWithAPrivateResolverListedSecond(t *testing.T) {
	c := harness.New(t)
	deployPrivate(c, []string{publicResolver, privateResolver}, "replicas: 2", "replicas: 1")
	if n := privateNames(t, c); n == 0 || n == 40 {
		t.Fatalf("stock CoreDNS resolves %d of 40 private names, and not about half", n)
	}
	load := startLoad(t, c, harness.DNS)
	t.Log("Its addresses are public ones, which no second opinion brings.")
	stock := dnsObjects(c)
	c.Apply(externalNameService)
	wantExit(t, c.Upstreamsctl("install", "--image", harness.Image), 1,
		"db.corp.test: NXDOMAIN", "it resolved before", "give --failover-nxdomain", "The steps were rolled back")
	wantSameObjects(t, dnsObjects(c), stock)

	t.Log("With private addresses it needs no setting.")
	c.Resolver(privateResolver).Set(lab.When(lab.Under("corp.test."), lab.Private(harness.Answering), harness.Answering))
	installed := c.Upstreamsctl("install", "--image", harness.Image, "--name", "d.corp.test", "--skip-name", "lab.test")
	wantExit(t, installed, 0)
	if objects := dnsObjects(c); strings.Contains(strings.ToLower(objects), "failover") {
		t.Errorf("the install has set failover:\n%s", objects)
	}
	wantAllPrivateNames(t, c)
	wantExit(t, c.Upstreamsctl("verify"), 0, "d.corp.test is 10.0.0.53")

	t.Log("The flag brings its public addresses too.")
	wantExit(t, c.Upstreamsctl("install", "--failover-nxdomain", "--name", "db.other.test"), 0)
	wantNoInterruption(t, load.Stop(), 6)
	wantExit(t, c.Upstreamsctl("install", "--failover-nxdomain=false", "--dry-run"), 0, "NXDOMAIN")
	wantExit(t, c.Upstreamsctl("uninstall", "--dry-run"), 0, "`failover NXDOMAIN` goes too")
}

// The fourth site is a second pod on node3, which started before that node's resolvers changed.
func TestInstallOnFourSitesWithoutTheInternet(t *testing.T) {
	c := harness.New(t)
	c.SplitIntoSites(lab.Silent)
	fourth := c.Node(3)
	offline := lab.When(lab.Under("com.", "test."), lab.Replying(dns.RcodeServerFailure), harness.Answering)
	for i, node := range c.Nodes() {
		for j := range 2 {
			c.Resolver(fmt.Sprintf("192.0.2.1%d%d", i+1, j+1)).Set(lab.When(node.Sent, offline, lab.Silent))
		}
	}
	fourth.StartResolver("192.0.2.141").Set(lab.When(fourth.Sent, offline, lab.Silent))

	fourth.ReplaceFile(harness.KubeletResolvConf, harness.ResolvConf("192.0.2.141"))
	c.ScheduleOnlyOn(fourth)
	c.Apply(strings.Replace(quickManifest(harness.Kubeadm), "replicas: 2", "replicas: 1", 1))
	c.AwaitRollout(dnsNamespace, "deployment/coredns")
	fourth.ReplaceFile(harness.KubeletResolvConf, harness.ResolvConf("192.0.2.131", "192.0.2.132"))
	for i, node := range c.Nodes() {
		c.ScheduleOnlyOn(node)
		c.Kubectl("-n", dnsNamespace, "scale", "deployment/coredns", fmt.Sprint("--replicas=", i+2))
		c.AwaitRollout(dnsNamespace, "deployment/coredns")
	}
	c.ScheduleOnlyOn(c.Nodes()...)
	c.AwaitAnswer(harness.DNS, "", "")

	load := startLoad(t, c, harness.DNS)
	wantExit(t, c.Upstreamsctl("install", "--image", harness.Image), 0, "192.0.2.11", "192.0.2.12", "192.0.2.13", "192.0.2.141", "SERVFAIL")
	wantNoInterruption(t, load.Stop(), 2)
	wantExit(t, c.Upstreamsctl("verify"), 0, "no name outside the cluster resolved before the install")
	wantExit(t, c.Upstreamsctl("verify", "--name", "example.com"), 1, "example.com: SERVFAIL")
}

// Its CoreDNS has a dnsConfig of its own, so the nodes' files would cost it the private names.
func TestInstallLosesNoNameAndHeedsPodSecurity(t *testing.T) {
	c := harness.New(t)
	deployPrivate(c, []string{publicResolver}, "replicas: 2", "replicas: 1",
		"dnsPolicy: Default", "dnsPolicy: None\n      dnsConfig: {nameservers: ["+privateResolver+"]}")
	c.Apply(externalNameService)
	stock, load := dnsObjects(c), startLoad(t, c, harness.DNS)
	wantExit(t, c.Upstreamsctl("install", "--image", harness.Image), 1,
		"db.corp.test: NXDOMAIN", "it resolved before", privateResolver+" of the pod's own file has the answer", "The steps were rolled back")
	wantSameObjects(t, dnsObjects(c), stock)

	// Now it takes kubelet's resolvers, of which there are too many.
	c.ReplaceFile(harness.KubeletResolvConf, harness.ResolvConf(privateResolver, "192.0.2.51", "192.0.2.52", publicResolver))
	c.Kubectl("-n", dnsNamespace, "patch", "deployment/coredns", "-p", `{"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": 0}},
		"template": {"spec": {"dnsPolicy": "Default", "dnsConfig": null}}}}`)
	c.AwaitRollout(dnsNamespace, "deployment/coredns")
	const enforce = "pod-security.kubernetes.io/enforce"
	c.Kubectl("label", "namespace", dnsNamespace, enforce+"=baseline")
	t.Cleanup(func() { c.Kubectl("label", "namespace", dnsNamespace, enforce+"-") })
	stock = dnsObjects(c)
	for _, dryRun := range []string{"--dry-run=true", "--dry-run=false"} {
		result := c.Upstreamsctl("install", "--image", harness.Image, dryRun)
		wantExit(t, result, 1, `violates PodSecurity "baseline`, "add --no-mounts")
		wantNone(t, result, "step 1/")
		wantSameObjects(t, dnsObjects(c), stock)
	}
	wantExit(t, c.Upstreamsctl("install", "--image", harness.Image, "--no-mounts"), 0, "in use")
	wantExit(t, c.Upstreamsctl("verify"), 0, "without the mounts", "db.corp.test is "+privateResolver)
	wantNone(t, c.Upstreamsctl("doctor"), "install-undone")
	wantExit(t, c.Upstreamsctl("install", "--dry-run"), 0, "Nothing would change")
	wantExit(t, c.Upstreamsctl("install", "--no-mounts=false"), 1, "violates PodSecurity")
	wantNoInterruption(t, load.Stop(), 5)
}
