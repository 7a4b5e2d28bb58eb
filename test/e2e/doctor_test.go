//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/coredns-upstreams/internal/ctl/check"
	"example.com/coredns-upstreams/internal/ctl/doctor"
	"example.com/coredns-upstreams/test/e2e/harness"
	"example.com/coredns-upstreams/test/e2e/query"
	"example.com/coredns-upstreams/test/lab"
)

// patient is a cluster under the doctor's care.
type patient struct {
	*harness.Cluster
	t *testing.T
}

func (p patient) findings() []check.Finding {
	p.t.Helper()
	result := p.Run("", harness.UpstreamsctlPath(), "doctor", "-o", "json")
	var report doctor.Report
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || result.Status != min(len(report.Findings), 1) {
		p.t.Fatalf("%v\n%s", err, result)
	}
	return report.Findings
}

func (p patient) awaitFinding(id check.ID, about string) (found check.Finding) {
	p.t.Helper()
	p.Eventually(fmt.Sprintf("the finding %s about %s", id, about), func() error {
		findings := p.findings()
		i := slices.IndexFunc(findings, func(f check.Finding) bool {
			return f.Check == id && strings.Contains(f.Object+" "+f.Problem, about)
		})
		if i < 0 {
			return fmt.Errorf("found only %+v", findings)
		}
		found = findings[i]
		return nil
	})
	return found
}

// cure awaits a finding, runs its first fix as printed but for the blanks, and sees the finding go.
func (p patient) cure(id check.ID, about string, blanks ...string) {
	p.t.Helper()
	found := p.awaitFinding(id, about)
	command := strings.NewReplacer(blanks...).Replace(found.Fixes[0].Command)
	p.t.Logf("%s, %s: %s\n$ %s", id, found.Object, found.Problem, command)
	// The harness keeps upstreamsctl and the image's archive in one folder.
	nodes := p.Nodes()
	if !strings.Contains(found.Fixes[0].Description, "as root") {
		nodes = nodes[:1]
	}
	for _, node := range nodes {
		wantExit(p.t, node.Run("", "bash", "-eo", "pipefail", "-c", `cd "$0"; PATH=$PWD:$PATH; `+command, harness.ImageArchiveDir()), 0)
	}
	p.awaitEnd(id, about)
}

// treat is cure for a fix that is made by hand.
func (p patient) treat(id check.ID, about string, fix func()) {
	p.t.Helper()
	p.awaitFinding(id, about)
	fix()
	p.awaitEnd(id, about)
}

func (p patient) awaitEnd(id check.ID, about string) {
	p.t.Helper()
	p.Eventually("the finding to go", func() error {
		if slices.ContainsFunc(p.findings(), func(f check.Finding) bool {
			return f.Check == id && strings.Contains(f.Object+" "+f.Problem, about)
		}) {
			return fmt.Errorf("%s is still there", id)
		}
		return nil
	})
}

func (p patient) awaitHealth() {
	p.t.Helper()
	p.Eventually("a healthy cluster", func() error {
		if findings := p.findings(); len(findings) > 0 {
			return fmt.Errorf("%+v", findings)
		}
		return nil
	})
}

func (p patient) system(args ...string) {
	p.t.Helper()
	p.Kubectl(append([]string{"-n", "kube-system"}, args...)...)
}

func (p patient) awaitStatus(status int, pattern string) {
	p.t.Helper()
	p.Eventually("status to show "+pattern, func() error {
		if result := p.Run("", harness.UpstreamsctlPath(), "status", "--all"); result.Status != status || !regexp.MustCompile(pattern).MatchString(result.Stdout) {
			return fmt.Errorf("%s", result)
		}
		return nil
	})
}

// admitPatched starts with a CoreDNS that runs upstreams, and drains for a second only.
func admitPatched(t *testing.T) patient {
	p := patient{harness.New(t), t}
	p.Apply(strings.Replace(generated(t, p.Cluster, harness.Manifest(harness.K3s), patchCommand), "lameduck 5s", "lameduck 1s", 1))
	p.AddNodeHosts()
	p.AwaitRollout("kube-system", "deployment/coredns")
	p.awaitHealth()
	return p
}

const nodeLocalCache = `
{apiVersion: v1, kind: ConfigMap, metadata: {name: nodelocaldns, namespace: kube-system}, data: {
  Corefile: "cluster.local:53 {\n  forward . 203.0.113.10\n}\n.:53 {\n  forward . /etc/resolv.conf\n}\n"}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: nodelocaldns, namespace: kube-system}, spec: {
  selector: {matchLabels: {app: cache}}, template: {metadata: {labels: {app: cache}}, spec: {
    terminationGracePeriodSeconds: 1, containers: [{name: node-cache, image: "localhost/client:e2e", volumeMounts: [{name: config, mountPath: /etc/coredns}]}],
    volumes: [{name: config, configMap: {name: nodelocaldns, items: [{key: Corefile, path: Corefile.base}]}}, {name: kube-dns, configMap: {name: kube-dns, optional: true}}]}}}}
`

func TestDoctorOnStockCoreDNS(t *testing.T) {
	p := patient{harness.New(t), t}
	p.Deploy(harness.K3s)
	p.Deploy(harness.NodeExporter)
	p.Apply(nodeLocalCache)
	p.awaitFinding("dns-config-forming", "daemonset/node-exporter")
	if result := p.Upstreamsctl("doctor"); result.Status != 1 || !strings.Contains(result.Stdout, "  Fix    Add it; no pod restarts:\n") {
		t.Error(result)
	}
	p.awaitStatus(1, `on node\d: it does not run upstreams`)

	p.cure("rollout", "lameduck")
	p.cure("rollout", "may stop every pod")
	p.cure("dns-config-forming", "daemonset/node-exporter in monitoring")

	p.system("patch", "service/kube-dns", "--type=json", "-p", `[{"op": "replace", "path": "/spec/ports/0/targetPort", "value": "dns-tcp"}]`)
	p.cure("service-port", `UDP port 53 has the targetPort "dns-tcp"`)
	p.system("patch", "service/kube-dns", "--type=json", "-p", `[{"op": "remove", "path": "/spec/ports/2"},
		{"op": "remove", "path": "/spec/ports/1"}, {"op": "remove", "path": "/spec/ports/0/name"}]`)
	p.treat("service-port", "no port 53 over TCP", func() {
		p.system("patch", "service/kube-dns", "--type=json", "-p", `[{"op": "add", "path": "/spec/ports/0/name", "value": "dns"},
			{"op": "add", "path": "/spec/ports/-", "value": {"name": "dns-tcp", "port": 53, "protocol": "TCP", "targetPort": 53}}]`)
	})
	p.system("patch", "service/kube-dns", "-p", `{"spec": {"selector": {"k8s-app": "kube-dsn"}}}`)
	p.treat("service-endpoints", "No Service with port 53 selects", func() {
		p.system("patch", "service/kube-dns", "-p", `{"spec": {"selector": {"k8s-app": "kube-dns"}}}`)
	})
	p.system("scale", "deployment/coredns", "--replicas=0")
	p.cure("service-endpoints", "0 replicas")
	p.AwaitRollout("kube-system", "deployment/coredns")

	p.cure("dns-config-forming", "deployment/coredns", "IMAGE", harness.Image)
	p.treat("node-local-bypass", "configmap/nodelocaldns", func() {
		p.Apply(strings.Replace(nodeLocalCache, "/etc/resolv.conf", harness.DNS, 1))
	})
	p.awaitHealth()
	p.AwaitAnswer(harness.DNS, "", "192.0.2.51")
}

func TestDoctorOnHealthyStockCoreDNS(t *testing.T) {
	for _, style := range []harness.Style{harness.Kubeadm, harness.KubesprayDual} {
		t.Run(string(style), func(t *testing.T) {
			p := patient{harness.New(t), t}
			p.ReplaceFile(harness.KubeletResolvConf, harness.ResolvConf("192.0.2.51"))
			p.Deploy(style)
			p.Apply(nodeLocalCache)
			if style == harness.KubesprayDual { // each has one replica, which a rollout may stop first
				p.cure("rollout", "deployment/coredns A")
				p.cure("rollout", "deployment/coredns-secondary A")
			}
			p.awaitHealth()
		})
	}
}

func TestDoctorOnResolvers(t *testing.T) {
	p := admitPatched(t)
	lists := func(addresses ...string) { p.ReplaceFile(harness.KubeletResolvConf, harness.ResolvConf(addresses...)) }

	p.awaitStatus(0, `(?s)zone "\.": 2 active\n.*192\.0\.2\.52:53 +active +/host/run/systemd/resolve/resolv\.conf\n`)
	p.Resolver("192.0.2.52").Stop()
	p.awaitStatus(0, `192\.0\.2\.52:53 +down +unreachable`)
	p.Upstreamsctl("status") // for the log
	p.Resolver("192.0.2.52").Start()
	p.awaitStatus(0, `192\.0\.2\.52:53 +active`)
	p.Resolver("192.0.2.52").Stop()
	p.treat("down-server", "192.0.2.52:53", func() { lists("192.0.2.51") })
	p.awaitHealth() // though the pin may still name it
	p.Resolver("192.0.2.52").Start()

	// A slow private resolver, and a public one that denies its names.
	p.Resolver("192.0.2.53").Set(lab.When(lab.Query.FromClient, lab.Delayed(1500*time.Millisecond, harness.Answering), harness.Answering))
	p.Resolver("192.0.2.54").Set(lab.Serving())
	lists("192.0.2.53", "192.0.2.54")
	p.awaitStatus(0, `(?s)192\.0\.2\.53:53 +active.*192\.0\.2\.54:53 +active`)
	// All at once: after its first answer, the slow one is waited for and the other is not asked.
	var burst sync.WaitGroup
	for range 30 {
		burst.Go(func() {
			if got, err := query.Lookup(netip.MustParseAddr(harness.DNS), harness.FreshName()); got != "192.0.2.53" {
				t.Errorf("a private name gave %q, %v", got, err)
			}
		})
	}
	burst.Wait()
	p.treat("disagreeing-server", "192.0.2.54:53", func() { lists("192.0.2.53") })
	p.awaitHealth()

	p.Resolver("192.0.2.54").Set(lab.Forwarding(lab.Port53(harness.DNS)))
	lists("192.0.2.51")
	p.awaitStatus(0, `(?s)1 active\n.*192\.0\.2\.51:53 +active`)
	p.awaitHealth()
	lists("192.0.2.51", "192.0.2.54")
	p.cure("looping-server", "192.0.2.54:53", "ADDRESSES", "192.0.2.54")
	p.awaitHealth()

	p.Resolver("192.0.2.51").Stop()
	p.awaitStatus(1, "no active server")
	p.treat("no-active-server", "192.0.2.51:53 is down", func() {
		p.shell(p.awaitFinding("no-active-server", "").Fixes[1].Command, "ADDRESS", "192.0.2.52")
	})
	p.Resolver("192.0.2.51").Start()
	p.awaitHealth()
}

func TestDoctorOnFilesAndInstalls(t *testing.T) {
	p := admitPatched(t)

	p.ReplaceFile(harness.EtcResolvConf, harness.ResolvConf("192.0.2.53"))
	p.system("rollout", "restart", "deployment/coredns")
	p.AwaitRollout("kube-system", "deployment/coredns")
	p.awaitHealth() // the stub file that the old pod saw go stale was not in use
	p.ReplaceFile(harness.EtcResolvConf, harness.ResolvConf("192.0.2.54"))
	p.cure("stale-file", "/etc/resolv.conf")
	p.AwaitAnswer(harness.DNS, "", "192.0.2.54")

	for _, node := range p.Nodes() {
		lab.Must(t, os.Chmod(node.Path(harness.KubeletResolvConf), 0o600))
	}
	p.cure("unreadable-file", harness.KubeletResolvConf)

	p.system("set", "image", "deployment/coredns", "coredns="+harness.StockImage)
	p.cure("corefile", "which the image "+harness.StockImage+" lacks", "IMAGE", harness.Image)
	p.AwaitRollout("kube-system", "deployment/coredns")
	p.awaitHealth()

	// The pod refuses the reload and goes on, so nothing but its metrics shows the mistake.
	rewrite := func(old, text string) {
		configMap := p.Kubectl("-n", "kube-system", "get", "configmap/coredns", "-o", "json")
		if result := p.Run(strings.ReplaceAll(configMap, old, text), "kubectl", "replace", "-f", "-"); result.Status != 0 {
			t.Fatal(result)
		}
		p.system("annotate", "pods", "-l", "k8s-app=kube-dns", "--overwrite", "refresh="+text)
	}
	rewrite("cache", "cahce")
	p.awaitFinding("corefile", `no directive "cahce"`)
	rewrite("cahce", "cache")
	p.awaitHealth()

	// As a run of kubespray does: the stock Corefile comes back, and the rest stays.
	p.system("patch", "configmap/coredns", "-p", `{"data": {"Corefile":
		".:53 {\n health {\n  lameduck 1s\n }\n ready\n reload\n prometheus :9153\n kubernetes cluster.local\n forward . /etc/resolv.conf\n}\n"}}`)
	p.awaitHealth() // the image replaces forward, for as long as it has the variable
	p.system("set", "env", "deployment/coredns", "UPSTREAMS_REPLACE_FORWARD-")
	p.AwaitRollout("kube-system", "deployment/coredns")
	p.cure("install-undone", "do not replace its forward")
	p.awaitHealth()

	p.ScheduleOnlyOn(p.Node(2))
	p.Node(2).RemoveImage(harness.Image)
	p.system("delete", "pods", "-l", "k8s-app=kube-dns")
	p.awaitFinding("service-endpoints", "cannot get the image")
	p.cure("missing-image", "not on node2", "ARCHIVE", "coredns-upstreams-e2e-"+runtime.GOARCH+".tar")
	p.awaitHealth()
}
