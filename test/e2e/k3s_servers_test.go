//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"example.com/coredns-upstreams/test/e2e/harness"
	"example.com/coredns-upstreams/test/e2e/standin"
	"example.com/coredns-upstreams/test/lab"
)

// mixedLab has a server of each kind. Its Servers are those that apply manifests.
type mixedLab struct {
	k3sLab
	plain, docker, etcd, agentless *standin.Server
	// foreign is of another cluster, and has the host name of docker.
	foreign *standin.Server
}

func startMixedK3s(t *testing.T) mixedLab {
	c, stock := harness.New(t), quickManifest(harness.K3s)
	k := k3sLab{c, standin.New(t, c, "mixed"), t}
	m := mixedLab{k, k.Add(stock), k.Add(stock), k.Add(stock), k.Add(stock), k.Add(stock)}
	k.Servers = []*standin.Server{m.plain, m.docker, m.agentless}
	m.etcd.Put(standin.ConfigFile, "node-label: [own=label]\n")
	m.plain.Start()
	c.AddNodeHosts()
	m.docker.StartWith(standin.Docker)
	m.etcd.StartWith(standin.EtcdOnly)
	m.agentless.StartWith(standin.Agentless)
	m.foreign.RunElsewhere(m.docker.Name)
	c.AwaitRollout(dnsNamespace, "deployment/coredns")
	c.AwaitAnswer(harness.DNS, "", "")
	return m
}

// on runs a command of `k3s` on these servers. With none, it is not told the folder either.
func (k k3sLab) on(servers []*standin.Server, args ...string) harness.Result {
	k.t.Helper()
	if servers != nil {
		args = append(args, "--manifests-dir", k.ManifestsDir())
	}
	for _, server := range servers {
		args = append(args, "--ssh", server.Name)
	}
	return k.Upstreamsctl(append([]string{"k3s"}, args...)...)
}

// archiveFile has a name of the user's own.
func archiveFile(t *testing.T, version string) string {
	dir := retagged(t, version)
	file := filepath.Join(dir, "it's an image")
	lab.Must(t, os.Rename(filepath.Join(dir, fmt.Sprintf("coredns-upstreams-%s-%s.tar", version, runtime.GOARCH)), file))
	return file
}

// imageTraces names the archives, the saved labels and the labels of all nodes.
func (k k3sLab) imageTraces(servers ...*standin.Server) (traces []string) {
	for _, server := range servers {
		for _, dir := range []string{server.ImagesDir(), server.File(standin.ConfigFile + ".d")} {
			entries, _ := os.ReadDir(dir)
			for _, entry := range entries {
				traces = append(traces, server.Name+" "+entry.Name())
			}
		}
	}
	for _, node := range k.Nodes() {
		for _, label := range slices.Sorted(maps.Keys(node.Object().Labels)) {
			if strings.HasPrefix(label, "coredns-upstreams/") {
				traces = append(traces, node.Name+" "+label)
			}
		}
	}
	slices.Sort(traces)
	return traces
}

func (m mixedLab) wantImageOn(version string, holders ...*standin.Server) {
	m.t.Helper()
	var want []string
	for _, server := range holders {
		for _, trace := range []string{"coredns-upstreams/image-%s", "upstreamsctl-image-%s.tar", "zz-coredns-upstreams-image-%s.yaml"} {
			want = append(want, server.Name+" "+fmt.Sprintf(trace, version))
		}
	}
	if got := m.imageTraces(m.plain, m.docker, m.etcd, m.agentless, m.foreign); !slices.Equal(got, want) {
		m.t.Errorf("the nodes have %q, want %q", got, want)
	}
}

// The cases share one install, so each builds on the one before.
func TestK3sMixedServers(t *testing.T) {
	m := startMixedK3s(t)
	archive := archiveFile(t, "v2")
	m.refusesWrongServers(archive)
	m.stopsAtAnOverride(archive)

	load := startLoad(t, m.Cluster, harness.DNS)
	installed := m.on([]*standin.Server{m.plain, m.docker, m.etcd, m.agentless}, "install", "--image-archive", archive)
	wantExit(t, installed, 0, "CoreDNS will not run on node2, node4, which", "--disable=coredns")
	wantNoInterruption(t, load.Stop(), 2)
	m.wantInstalled()
	m.wantImageOn("v2", m.plain, m.etcd)
	if _, err := os.Stat(m.etcd.Path("")); err == nil {
		t.Error("the server with only etcd was given a manifests folder")
	}

	m.remembersItsServers()
	m.comesBackAfterARejoin()
	m.leavesADisabledCoreDNS()
}

func (m mixedLab) refusesWrongServers(archive string) {
	folders, foreign, objects := m.folders(true), m.foreign.Files(), dnsObjects(m.Cluster)
	mixedUp := []*standin.Server{m.plain, m.foreign, m.agentless}
	const refusal = "node5 (node2) is of another cluster"
	wantExit(m.t, m.on(mixedUp, "install", "--image-archive", archive), 1, refusal)
	wantExit(m.t, m.on(m.Servers, "install", "--image-archive", archive, "--agent", m.foreign.Name), 1, refusal)
	wantExit(m.t, m.on(mixedUp, "uninstall"), 1, refusal)
	wantExit(m.t, m.on(mixedUp, "status"), 1, refusal)
	wantExit(m.t, m.on(mixedUp, "install", "--image", harness.Image, "--no-wait"), 1, refusal)
	wantExit(m.t, m.on(m.Servers[:2], "install", "--image-archive", archive), 1, "these were not given: node4")

	m.plain.StartWith(standin.Docker)
	wantExit(m.t, m.on(m.Servers, "install", "--image-archive", archive), 1, "no node would have the image", "docker load", "--image localhost/coredns-upstreams:v2")
	m.plain.StartWith()

	m.wantFolders(true, folders)
	m.wantImageOn("")
	wantSameObjects(m.t, dnsObjects(m.Cluster), objects)
	if now := m.foreign.Files(); !maps.Equal(now, foreign) {
		m.t.Errorf("the other cluster's server holds %.60q", now)
	}
}

func (m mixedLab) setOverride() (remove func()) {
	m.Kubectl("-n", dnsNamespace, "create", "configmap", "coredns-custom", "--from-literal", "own.override=forward . 192.0.2.53\n")
	return func() { m.Kubectl("-n", dnsNamespace, "delete", "configmap", "coredns-custom") }
}

func (m mixedLab) stopsAtAnOverride(archive string) {
	defer m.setOverride()()
	folders, objects := m.folders(true), dnsObjects(m.Cluster)
	for _, dryRun := range []string{"--dry-run=true", "--dry-run=false"} {
		wantExit(m.t, m.ctl("install", "--image-archive", archive, dryRun), 1, `coredns-custom: "own.override" line 1: "forward . 192.0.2.53" runs first and takes every query`)
	}
	m.wantFolders(true, folders)
	m.wantImageOn("")
	wantSameObjects(m.t, dnsObjects(m.Cluster), objects)
}

func (m mixedLab) remembersItsServers() {
	folders := m.folders(true)
	wantExit(m.t, m.on(nil, "status"), 0, "the servers of the last install: node1, node2, node4")
	wantExit(m.t, m.on(nil, "install"), 0)
	m.wantFolders(true, folders)

	const name = "configmap/coredns-upstreams-install"
	record := m.Kubectl("-n", dnsNamespace, "get", name, "-o", `jsonpath={.data.record\.json}`)
	save := func(text string) {
		m.Kubectl("-n", dnsNamespace, "patch", name, "-p", fmt.Sprintf(`{"data": {"record.json": %q}}`, text))
	}
	for _, host := range []string{"-V", "node2 $(false)"} {
		save(strings.Replace(record, `"ssh":"node2"`, `"ssh":"`+host+`"`, 1))
		wantExit(m.t, m.on(nil, "uninstall"), 1, "is no plain host name", "--ssh")
	}
	wantExit(m.t, m.ctl("status"), 0)
	save(record)

	remove := m.setOverride()
	wantExit(m.t, m.on(nil, "status"), 1, "takes every query")
	remove()
}

// comesBackAfterARejoin has no other node take the pod, as on a cluster of one.
func (m mixedLab) comesBackAfterARejoin() {
	server := m.plain
	if m.Pods(dnsNamespace, dnsPods)[0].Spec.NodeName == m.etcd.Name {
		server = m.etcd
	}
	m.ScheduleOnlyOn(server.Node)
	server.Stop()
	server.Node.Delete()
	server.Node.RestartKubelet()
	if labels := server.Node.Object().Labels; labels["coredns-upstreams/image-v2"] != "" {
		m.t.Fatalf("the node was not new: %v", labels)
	}
	server.Start()
	m.AwaitRollout(dnsNamespace, "deployment/coredns")
	m.AwaitAnswer(harness.DNS, "", "")
	m.ScheduleOnlyOn(m.Nodes()...)

	m.etcd.Node.Label("own-")
	m.etcd.Start()
	if labels := m.etcd.Node.Object().Labels; labels["own"] != "label" {
		m.t.Errorf("our label has replaced the user's: %v", labels)
	}
	m.wantImageOn("v2", m.plain, m.etcd)
}

func (m mixedLab) leavesADisabledCoreDNS() {
	wantCoreDNS := func(want bool) {
		m.t.Helper()
		if got := m.Kubectl("-n", dnsNamespace, "get", "deployment/coredns", "service/kube-dns", "--ignore-not-found", "-o", "name"); (got != "") != want {
			m.t.Fatalf("want CoreDNS: %t, got %q", want, got)
		}
	}
	m.agentless.StartWith(standin.Agentless, standin.DisableCoreDNS)
	for _, command := range []string{"status", "install", "uninstall"} {
		wantExit(m.t, m.on(nil, command), 1, "node4 runs k3s with --disable=coredns")
	}
	m.plain.StartWith(standin.DisableCoreDNS)
	m.docker.StartWith(standin.Docker, standin.DisableCoreDNS)
	wantCoreDNS(false)
	wantExit(m.t, m.on(nil, "install"), 1, "brings CoreDNS back", "upstreamsctl k3s uninstall")

	m.plain.Start()
	wantCoreDNS(true)
	m.finding("brings CoreDNS back")
	removed := m.on(nil, "uninstall")
	wantExit(m.t, removed, 0, "has brought CoreDNS back")
	wantExit(m.t, m.paste(regexp.MustCompile("kubectl [^`]*").FindString(removed.Stderr)), 0)
	for _, server := range m.Servers {
		server.Start()
	}
	wantCoreDNS(false)
	m.wantFolders(false, []map[string]string{{}, {}, {}})
	m.wantImageOn("")
	if objects := dnsObjects(m.Cluster); strings.Contains(objects, "upstreams") {
		m.t.Errorf("the uninstall has left\n%s", objects)
	}
	wantExit(m.t, m.ctl("install", "--image", harness.Image), 1, "runs k3s with --disable=coredns", "`upstreamsctl install`")
}

// The first release saved neither its servers nor its labels.
func TestReleasedArchiveOnK3s(t *testing.T) {
	k := startK3s(t, "k3s", onePod(harness.K3s), harness.DNS)
	old := firstRelease.ctl(t, k.Cluster)
	stockFolders, stock := k.folders(true), dnsObjects(k.Cluster)
	archives := t.TempDir()
	lab.Must(t, os.Symlink(filepath.Join(filepath.Dir(old), "image.tar"), filepath.Join(archives, "coredns-upstreams-released-"+runtime.GOARCH+".tar")))
	wantExit(t, k.Run("", old, k.args("install", "--image-archive", archives)...), 0)

	folders, pods := k.folders(true), dnsPodNames(k.Cluster)
	wantExit(t, k.ctl("install"), 0)
	if traces := strings.Join(k.imageTraces(k.Servers...), "\n"); strings.Count(traces, "zz-coredns-upstreams-image-") != len(k.Servers) {
		t.Errorf("not every label is saved:\n%s", traces)
	}
	wantExit(t, k.on(nil, "status"), 0)
	k.wantFolders(true, folders)
	if now := dnsPodNames(k.Cluster); !slices.Equal(now, pods) {
		t.Errorf("the pod %v was replaced by %v", pods, now)
	}

	wantExit(t, k.on(nil, "install", "--image-archive", archiveFile(t, "v2")), 0, "localhost/coredns-upstreams:v2")
	k.wantInstalled()
	wantExit(t, k.on(nil, "uninstall"), 0)
	k.wantFolders(false, stockFolders)
	wantSameObjects(t, dnsObjects(k.Cluster), stock)
	if left := k.imageTraces(k.Servers...); left != nil {
		t.Errorf("the nodes keep %q", left)
	}
}
