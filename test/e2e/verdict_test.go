//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/coredns-upstreams/test/e2e/harness"
	"example.com/coredns-upstreams/test/e2e/standin"
	"example.com/coredns-upstreams/test/lab"
)

// awaitVerdict waits until every command that judges the cluster has that exit status, and says the text.
func (k k3sLab) awaitVerdict(status int, text string) {
	k.t.Helper()
	for _, command := range [][]string{{"doctor"}, {"status"}, {"verify"}, {"k3s", "status"}} {
		k.awaitExit(status, text, command...)
	}
}

func (k k3sLab) awaitExit(status int, text string, command ...string) {
	k.t.Helper()
	k.Eventually(fmt.Sprintf("%q to exit with %d and say %q", command, status, text), func() error {
		if result := k.Run("", harness.UpstreamsctlPath(), command...); result.Status != status || !strings.Contains(result.Stdout+result.Stderr, text) {
			return fmt.Errorf("%s", result)
		}
		return nil
	})
}

// The stages share one install, on k3s so that `k3s status` takes part.
func TestEveryCommandGivesTheSameVerdictOnK3s(t *testing.T) {
	k := startK3s(t, "k3s", strings.Replace(onePod(harness.K3s), "  revisionHistoryLimit: 0\n", "  replicas: 2\n", 1), harness.DNS)
	p := patient{k.Cluster, t}
	p.Apply(inheriting("Deployment", "worker", "", "hostNetwork: true"))
	p.awaitWarned("app=worker", 1)
	unpinned, archives := p.dnsOf("deployment/worker"), retagged(t, "v2")
	wantExit(t, k.ctl("install", "--image-archive", archives, "--name", "db.corp.test", "--pin-all"), 0, "every check has passed")
	p.wantDNS("deployment/worker", "None")
	k.awaitVerdict(0, "")
	wantExit(t, k.Upstreamsctl("verify"), 0, "UDP was tested only from CoreDNS's own pods")

	for _, fault := range k.faults() {
		t.Log(fault.says)
		fault.plant()
		k.awaitVerdict(1, fault.says)
		fault.cure()
		k.awaitVerdict(0, "")
	}
	k.warnsOfACache()
	k.outlastsRebuiltServers(archives)

	wantExit(t, k.ctl("uninstall"), 0, "unpin monitoring/deployment/worker")
	if got := p.dnsOf("deployment/worker"); got != unpinned {
		t.Errorf("the workload has %s, want %s", got, unpinned)
	}
}

type fault struct {
	plant, cure func()
	says        string
}

func (k k3sLab) faults() []fault {
	const deployment, service = "deployment/coredns", "service/kube-dns"
	system := patient{k.Cluster, k.t}.system
	set := func(object, path, value string) func() {
		return func() {
			system("patch", object, "--type=json", "-p", fmt.Sprintf(`[{"op": "replace", "path": %q, "value": %s}]`, path, value))
		}
	}
	field := func(object, path, bad, good, says string) fault {
		return fault{set(object, path, bad), set(object, path, good), says}
	}
	corefile := liveCorefile(k.Cluster)
	edit := func(old, text string) func() {
		return func() {
			setLiveCorefile(k.Cluster, strings.Replace(corefile, old, text, 1))
			system("annotate", "--overwrite", "pods", "-l", dnsPods, "refresh="+harness.FreshName())
		}
	}
	resolvers := func(do func(*harness.Resolver)) func() {
		return func() {
			do(k.Resolver("192.0.2.51"))
			do(k.Resolver("192.0.2.52"))
		}
	}
	pod := k.Pods(dnsNamespace, dnsPods)[0]
	warn := func() {
		_, err := k.Client().CoreV1().Events(dnsNamespace).Create(k.t.Context(), &corev1.Event{
			ObjectMeta: metav1.ObjectMeta{Name: "planted"}, Reason: "DNSConfigForming", Message: "planted", Type: corev1.EventTypeWarning,
			InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: dnsNamespace, Name: pod.Name, UID: pod.UID},
		}, metav1.CreateOptions{})
		lab.Must(k.t, err)
	}
	firewall := func(action string) func() {
		return func() {
			k.NodeOf(pod).MustRun("iptables", action, "FORWARD", "-p", "udp", "-d", pod.Status.PodIP, "--dport", "53", "-j", "DROP")
		}
	}
	k.t.Cleanup(func() {
		k.NodeOf(pod).Run("", "iptables", "-D", "FORWARD", "-p", "udp", "-d", pod.Status.PodIP, "--dport", "53", "-j", "DROP")
	})
	const forward = "forward . /etc/resolv.conf"
	return []fault{
		{firewall("-I"), firewall("-D"), "UDP is blocked on the way to " + pod.Status.PodIP},
		{warn, func() { system("delete", "event", "planted") }, "DNSConfigForming: planted"},
		field(deployment, "/spec/template/spec/containers/0/readinessProbe/httpGet/port", "8182", "8181", "It is not ready (Running"),
		field(deployment, "/spec/strategy/rollingUpdate/maxUnavailable", "2", "0", "A rollout may stop every pod"),
		field(service, "/spec/ports/0/targetPort", `"dns-tcp"`, "53", "Its UDP port 53 has the targetPort"),
		field(service, "/spec/selector/k8s-app", `"other"`, `"kube-dns"`, "No Service with port 53 selects its pods"),
		{resolvers((*harness.Resolver).Stop), resolvers((*harness.Resolver).Start), "CoreDNS has no working resolver"},
		{edit(forward, "forward . 192.0.2.51"), edit("", ""), "has no forward that can be replaced"},
		{edit(forward, "forward . 192.0.2.51\n"+forward), edit("", ""), "takes every query"},
		{edit("pods insecure", "namespaces kube-system"), edit("", ""), "NXDOMAIN"},
		field(deployment, "/spec/template/spec/containers/0/image", `"`+harness.StockImage+`"`, `"localhost/coredns-upstreams:v2"`, "do not replace its forward"),
		field(deployment, "/spec/replicas", "0", "2", "has 0 replicas"),
	}
}

// warnsOfACache shows a warning: every command names it, and only doctor fails.
func (k k3sLab) warnsOfACache() {
	const says = "NodeLocal DNSCache sends outside names to 192.0.2.9, past CoreDNS"
	system := patient{k.Cluster, k.t}.system
	k.Apply(strings.Replace(nodeLocalCache, "/etc/resolv.conf", "__PILLAR__UPSTREAM__SERVERS__", 1))
	k.Kubectl("run", "asker", "--image", harness.ClientImage, "--overrides", `{"spec": {"nodeName": "node1"}}`)
	system("create", "configmap", "kube-dns", "--from-literal", `upstreamNameservers=["192.0.2.9"]`)
	k.awaitExit(1, says, "doctor")
	for _, command := range [][]string{{"status"}, {"verify"}, {"k3s", "status"}, {"k3s", "install"}} {
		k.awaitExit(0, says, command...)
	}
	k.awaitExit(0, "asks NodeLocal DNSCache, which sends db.corp.test to 192.0.2.9", "lookup", "db.corp.test.", "--pod", "default/asker")
	wantNone(k.t, k.Upstreamsctl("lookup", "kubernetes", "--pod", "default/asker"), "NodeLocal")

	system("patch", "configmap/kube-dns", "-p", `{"data": {"upstreamNameservers": "[\"`+harness.DNS+`\"]"}}`)
	for _, command := range [][]string{{"doctor"}, {"verify"}, {"lookup", "db.corp.test.", "--pod", "default/asker"}} {
		wantNone(k.t, k.Upstreamsctl(command...), "NodeLocal")
	}
	system("delete", "daemonset/nodelocaldns")
}

func (k k3sLab) outlastsRebuiltServers(archives string) {
	// rebuild leaves a server as the seeding of its manifest alone does.
	rebuild := func(server *standin.Server) {
		lab.Must(k.t, errors.Join(os.RemoveAll(server.ImagesDir()), os.RemoveAll(server.File(standin.ConfigFile+".d"))))
		server.Node.Label("coredns-upstreams/image-v2-")
	}
	whole := k.imageTraces(k.Servers...)
	wantWhole := func() {
		k.t.Helper()
		if got := k.imageTraces(k.Servers...); !slices.Equal(got, whole) {
			k.t.Errorf("the servers have %q, want %q", got, whole)
		}
		k.awaitVerdict(0, "")
	}
	rebuild(k.Servers[2])
	k.awaitVerdict(1, "these servers lack: node3")
	wantExit(k.t, k.ctl("install"), 0, "archive on node3")
	wantWhole()

	// The manual seeds it with the archive, before k3s starts.
	folders, seeded := k.folders(true), k.Servers[2]
	seeded.Stop()
	rebuild(seeded)
	lab.Must(k.t, os.Remove(seeded.Path(ourManifest)))
	wantExit(k.t, k.on(k.Servers[2:], "install", "--no-wait", "--from", k.Servers[0].Path(ourManifest), "--image-archive", archives), 0)
	seeded.Start()
	k.wantFolders(true, folders)
	wantWhole()

	for _, server := range k.Servers {
		rebuild(server)
	}
	k.Kubectl("-n", dnsNamespace, "delete", "pods", "-l", dnsPods)
	k.awaitVerdict(1, "It is not ready (Pending: no node takes it")
	k.awaitVerdict(1, "--image-archive FOLDER")
	wantExit(k.t, k.ctl("install"), 1, "no node would have the image", "--image-archive")
	wantExit(k.t, k.ctl("install", "--image-archive", archives), 0)
	wantWhole()
}
