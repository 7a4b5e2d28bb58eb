//go:build e2e

package e2e

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/coredns-upstreams/internal/ctl/check"
	"example.com/coredns-upstreams/test/e2e/harness"
	"example.com/coredns-upstreams/test/lab"
)

const firstResolver, secondResolver = "192.0.2.51", "192.0.2.52"

// withTwoResolvers gives the node two resolvers that answer alike, and returns the first.
func withTwoResolvers(t *testing.T) (patient, *lab.Resolver) {
	p := patient{harness.New(t), t}
	p.ReplaceFile(harness.KubeletResolvConf, harness.ResolvConf(firstResolver, secondResolver))
	p.Resolver(firstResolver).Stop()
	first := lab.StartResolver(t, lab.Port53(firstResolver))
	first.Set(lab.Forwarding(lab.Port53(secondResolver)))
	return p, first
}

// deployWith applies the k3s manifest with another image, and a shorter wait between reloads.
func (p patient) deployWith(image string) {
	p.Apply(strings.Replace(quickManifest(harness.K3s), harness.StockImage, image, 1))
	p.AddNodeHosts()
}

func (p patient) awaitLog(text string) {
	p.t.Helper()
	p.Eventually("the log to say "+text, func() error {
		if result := p.Run("", "kubectl", "-n", dnsNamespace, "logs", "-l", dnsPods, "--tail=-1"); !strings.Contains(result.Stdout, text) {
			return fmt.Errorf("%s", result)
		}
		return nil
	})
}

// loopBack sends each query to the CoreDNS pod itself, which the Service does only once the pod is ready.
func (p patient) loopBack(resolver *lab.Resolver) {
	p.Eventually("the pod's address", func() error {
		pods := p.Pods(dnsNamespace, dnsPods)
		if len(pods) != 1 {
			return fmt.Errorf("there are %d pods", len(pods))
		}
		addr, err := netip.ParseAddr(pods[0].Status.PodIP)
		resolver.Set(lab.Forwarding(netip.AddrPortFrom(addr, 53)))
		return err
	})
}

// editCorefile also has kubelet deliver the edit, for which it would take a minute.
func (p patient) editCorefile(old, text string) {
	setLiveCorefile(p.Cluster, strings.Replace(liveCorefile(p.Cluster), old, text, 1))
	p.system("annotate", "pods", "-l", dnsPods, "--overwrite", "refresh="+harness.FreshName())
}

func TestImageAlone(t *testing.T) {
	p, first := withTwoResolvers(t)
	p.ImportImage(autoArchive())
	p.RefreshImageLists()
	p.deployWith(harness.Image + "-auto")
	p.AwaitRollout(dnsNamespace, "deployment/coredns")
	p.AwaitAnswer(harness.DNS, harness.InternalName, harness.InternalAddress)
	p.awaitStatus(0, `zone "\.": 2 active`)

	t.Log("The tool knows the pod, and says what it lacks.")
	wantExit(t, p.Upstreamsctl("status"), 0, "without the mounts")
	wantExit(t, p.Upstreamsctl("verify", "--name", harness.FreshName()), 0, "forward runs as upstreams", "without the mounts")
	wantExit(t, p.Upstreamsctl("uninstall"), 1, "there is no install to undo", "set the stock image")
	wantExit(t, p.Upstreamsctl("doctor"), 1, "without the mounts")
	if others := slices.DeleteFunc(p.findings(), func(f check.Finding) bool { return f.Check == "rollout" }); len(others) > 0 {
		t.Errorf("beside k3s's own way to roll out, doctor finds %+v", others)
	}

	wantExit(t, p.Upstreamsctl("doctor", "--name", "host.invalid"), 1, "failing-name", "No resolver knows host.invalid")

	t.Log("A silent first resolver fails no query.")
	load := p.StartLoad(harness.DNS)
	first.Set(lab.Silent)
	p.awaitStatus(0, `192\.0\.2\.51:53 +(down|active +slow)`)
	p.awaitFinding("down-server", "(from /etc/resolv.conf)")

	t.Log("An edit is converted, and so is a forward in coredns-custom.")
	p.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: coredns-custom, namespace: kube-system}, data: {
		my.override: "forward override.test /etc/resolv.conf\nforward kept.test /etc/resolv.conf dns://192.0.2.53",
		my.server: "server.test {\n forward . /etc/resolv.conf\n}"}}`)
	p.editCorefile("forward .", "forward edit.test /etc/resolv.conf\nforward .")
	p.awaitStatus(0, `(?s)zone "edit\.test\.": 1 active.*zone "override\.test\.": 1 active`)
	p.awaitLog("/etc/coredns/custom/my.server:2: forward . runs as upstreams")
	for _, zone := range []string{"edit", "override", "server"} {
		p.AwaitAnswer(harness.DNS, "host."+zone+".test", secondResolver)
	}
	wantExit(t, p.Upstreamsctl("status"), 0, "my.override:2: forward kept.test stays: it also names something other than a plain IP address")
	if report := load.Stop(); len(report.Lost) > 0 {
		t.Errorf("lost %d of %d queries", len(report.Lost), report.Sent)
	}

	t.Log("A looping resolver does not end the process, though the reload makes the loop plugin ask.")
	p.loopBack(first)
	p.editCorefile("forward edit.test /etc/resolv.conf\nforward . /etc/resolv.conf", "forward . /etc/resolv.conf {\npolicy sequential\n}")
	p.awaitStatus(0, `(?s)zone "\.": 1 active\n[^"]*192\.0\.2\.51:53 +looping[^"]*"override`) // edit.test is gone
	p.AwaitAnswer(harness.DNS, "", secondResolver)
	if restarts := p.Pods(dnsNamespace, dnsPods)[0].Status.ContainerStatuses[0].RestartCount; restarts > 0 {
		t.Errorf("the container has restarted %d times", restarts)
	}
	p.treat("looping-server", firstResolver, func() {
		p.system("set", "env", "deployment/coredns", "UPSTREAMS_EXCLUDE="+firstResolver)
	})
	p.awaitStatus(0, `192\.0\.2\.51:53 +skipped +excluded`)
}

func TestImageAloneNeedsTheVariable(t *testing.T) {
	for _, image := range []string{harness.StockImage, harness.Image} {
		t.Run(filepath.Base(image), func(t *testing.T) {
			p, first := withTwoResolvers(t)
			p.deployWith(image)
			p.AwaitRollout(dnsNamespace, "deployment/coredns")
			p.AwaitAnswer(harness.DNS, "", secondResolver)
			wantExit(t, p.Upstreamsctl("status"), 1, "it does not run upstreams\n")
			wantExit(t, p.Upstreamsctl("verify"), 1, "the Corefile does not run upstreams")

			p.loopBack(first)
			p.editCorefile("forward . /etc/resolv.conf", "forward . /etc/resolv.conf {\npolicy sequential\n}")
			p.Eventually("the loop to end the process", func() error {
				pod := p.Pods(dnsNamespace, dnsPods)[0]
				logs, _ := filepath.Glob(p.NodeOf(pod).Path("/var/log/pods/kube-system_" + pod.Name + "_*/coredns/*.log"))
				for _, path := range logs {
					if text, _ := os.ReadFile(path); strings.Contains(string(text), "[FATAL] plugin/loop") {
						return nil
					}
				}
				// The loop plugin checks once at each reload, and the server from before the reload may answer that.
				p.editCorefile("policy sequential", "policy sequential\npolicy sequential")
				time.Sleep(3 * time.Second)
				return fmt.Errorf("none of %q says so", logs)
			})
		})
	}
}

func TestVerifyPassesTheImageAloneOnNodesThatWarn(t *testing.T) {
	c := harness.New(t)
	c.ImportImage(autoArchive())
	c.Apply(strings.Replace(quickManifest(harness.Kubeadm), harness.StockImage, harness.Image+"-auto", 1))
	c.AwaitRollout(dnsNamespace, "deployment/coredns")
	c.AwaitAnswer(harness.DNS, "", "")
	verified := c.Upstreamsctl("verify")
	wantExit(t, verified, 0, "DNSConfigForming, which does not end without the mounts")
	if strings.Contains(verified.Stdout, "would drop queries") {
		t.Errorf("two replicas with a lameduck are said to drop queries:\n%s", verified.Stdout)
	}
}

func autoArchive() string {
	return filepath.Join(harness.ImageArchiveDir(), "coredns-upstreams-e2e-"+runtime.GOARCH+"-auto.tar")
}
