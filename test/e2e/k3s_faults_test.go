//go:build e2e

package e2e

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/coredns-upstreams/test/e2e/harness"
	"example.com/coredns-upstreams/test/e2e/standin"
	"example.com/coredns-upstreams/test/lab"
)

// restartContainer ends the pod's CoreDNS as a crash would, and waits until kubelet's next one answers.
func restartContainer(c *harness.Cluster, t *testing.T, name string) {
	t.Helper()
	status := func(field string) string {
		return c.Kubectl("-n", dnsNamespace, "get", "pod", name, "-o", "jsonpath={.status.containerStatuses[0]."+field+"}")
	}
	pod, err := c.Client().CoreV1().Pods(dnsNamespace).Get(t.Context(), name, metav1.GetOptions{})
	lab.Must(t, err)
	restarts := status("restartCount")
	wantExit(t, c.NodeOf(*pod).Run("", "ctr", "tasks", "kill", "--signal", "SIGKILL", strings.TrimPrefix(status("containerID"), "containerd://")), 0)
	c.Eventually("the container to be back", func() error {
		if status("restartCount") == restarts || status("ready") != "true" {
			return errors.New("it is not")
		}
		return nil
	})
	c.AwaitAnswer(harness.DNS, "", "")
}

func TestK3sBadImageIsTakenBack(t *testing.T) {
	k := startK3s(t, "k3s", quickManifest(harness.K3s), harness.DNS)
	folders, objects, pods := k.folders(true), dnsObjects(k.Cluster), dnsPodNames(k.Cluster)
	for _, bad := range []struct{ image, reason string }{
		{absentImage, "cannot get the image " + absentImage},
		{harness.ClientImage, "container coredns exits with status 2"},
	} {
		load := startLoad(t, k.Cluster, harness.DNS)
		install := startCtl(t, k.args("install", "--image", bad.image)...).until(bad.reason)
		wantNoInterruption(t, load.Stop(), 1)
		restartContainer(k.Cluster, t, pods[0]) // the only replica, so queries are lost meanwhile
		load = startLoad(t, k.Cluster, harness.DNS)
		wantExit(t, install.finish(), 1, "upstreamsctl: step image: pod coredns-", "does not come up: "+bad.reason, "The steps were rolled back")
		wantNoInterruption(t, load.Stop(), 1)

		k.wantFolders(true, folders)
		wantSameObjects(t, dnsObjects(k.Cluster), objects)
		if now := dnsPodNames(k.Cluster); !slices.Equal(now, pods) {
			t.Errorf("the pod %v was replaced by %v", pods, now)
		}
	}
}

// wantWholeFiles fails on a lost coredns.yaml, and on a generated file that does not match its own checksum.
func (k k3sLab) wantWholeFiles() {
	k.t.Helper()
	for _, server := range k.Servers {
		if base, err := os.ReadFile(server.Path("coredns.yaml")); err != nil || string(base) != server.Stock {
			k.t.Errorf("coredns.yaml on %s has changed: %v", server.Name, err)
		}
	}
	if status := k.ctl("status").Stdout; strings.Contains(status, "edited") || strings.Contains(status, "unknown") {
		k.t.Errorf("a file is damaged:\n%s", status)
	}
}

func TestK3sSurvivesFaults(t *testing.T) {
	k := startK3s(t, `-it's "k3s" $(false)`, quickManifest(harness.K3s), harness.DNS)
	stock, install := k.folders(true), k.args("install", "--image", harness.Image)
	load := startLoad(t, k.Cluster, harness.DNS)

	k.Servers[2].StopSSH()
	wantExit(t, k.Upstreamsctl(install...), 1, "node3: no shell", "Connection refused")
	wantExit(t, k.ctl("status"), 1, "node3: no shell")
	k.Servers[2].StartSSH()
	for _, host := range []string{"-V", `it's "no" host`} {
		wantExit(t, k.ctl("install", "--image", harness.Image, "--ssh", host), 1, host+": no shell")
	}
	k.wantFolders(true, stock)

	empty := k.Servers[1].FillDisk(8 << 10) // room for the skip file, and for a part of the manifest
	wantExit(t, k.Upstreamsctl(install...), 1, "No space left on device", "node1   drain", "node2   nothing", "node3   stock")
	if files := k.Servers[1].Files(); len(files) != 2 {
		t.Errorf("the full disk holds %.60q", files)
	}
	k.wantWholeFiles()
	empty()

	first := startCtl(t, install...).until(": drain")      // node1 holds that step already, so it may have nothing to wait for
	lab.Must(t, first.cmd.Process.Signal(syscall.SIGSTOP)) // or it might take the next step meanwhile
	wantExit(t, k.Upstreamsctl(install...), 1, "another upstreamsctl is working on it")
	first.kill()
	k.wantWholeFiles()
	startCtl(t, install...).until(": image", "waiting for deployment").kill()
	k.wantWholeFiles()
	startCtl(t, install...).until(": verify").kill()
	wantExit(t, k.ctl("install"), 0)
	k.wantInstalled()

	startCtl(t, k.args("uninstall")...).until(": image", "waiting for deployment").kill()
	k.wantWholeFiles()
	startCtl(t, k.args("uninstall")...).until(": drain").kill()
	wantExit(t, k.ctl("uninstall"), 0)
	k.wantFolders(false, stock)
	wantExit(t, k.Upstreamsctl("verify"), 1, "the Corefile does not run upstreams")
	wantNoInterruption(t, load.Stop(), 4)
}

// retagged copies the image's archive under a version that the node has not seen.
func retagged(t *testing.T, version string) (dir string) {
	name := func(version string) string {
		return fmt.Sprintf("coredns-upstreams-%s-%s.tar", version, runtime.GOARCH)
	}
	original, err := os.ReadFile(filepath.Join(harness.ImageArchiveDir(), name("e2e")))
	var copied bytes.Buffer
	in, out := tar.NewReader(bytes.NewReader(original)), tar.NewWriter(&copied)
	for header, end := in.Next(); end == nil; header, end = in.Next() {
		content, readErr := io.ReadAll(in)
		if header.Name == "manifest.json" {
			content = bytes.Replace(content, []byte(":e2e"), []byte(":"+version), 1)
		}
		header.Size = int64(len(content))
		err = errors.Join(err, readErr, out.WriteHeader(header))
		_, _ = out.Write(content) // Close reports it
	}
	if err := errors.Join(err, out.Close()); err != nil {
		t.Fatal(err)
	}
	return filepath.Dir(writeTemp(t, name(version), copied.String()))
}

func TestK3sImageArchiveAndFailedUpgrade(t *testing.T) {
	k := startK3s(t, "k3s", quickManifest(harness.K3s), harness.DNS)
	agent := k.Add("")
	k.Servers = k.Servers[:3]
	k.Apply(`{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node4"}}`)
	labelled := func() string { return k.Kubectl("get", "nodes", "-l", "coredns-upstreams/image-v2=true", "-o", "name") }
	archives := func() (n int) {
		for _, node := range append(k.Servers[:3:3], agent) {
			entries, _ := os.ReadDir(node.ImagesDir())
			n += len(entries)
		}
		return n
	}
	load := startLoad(t, k.Cluster, harness.DNS)

	v2 := retagged(t, "v2")
	wantExit(t, k.ctl("install", "--image-archive", v2, "--dry-run"), 0, "CoreDNS will not run on node4, which")
	install := []string{"k3s", "install", "--image-archive", v2, "--agent", standin.SudoLogin + "@node4"}
	for _, server := range k.Servers {
		install = append(install, "--ssh", standin.SudoLogin+"@"+server.Name)
	}
	wantExit(t, k.Upstreamsctl(install...), 1, "Permission denied", "--sudo")
	wantExit(t, k.Upstreamsctl(append(install, "--sudo")...), 0, "localhost/coredns-upstreams:v2")
	k.wantInstalled()
	if selector := k.Pods(dnsNamespace, dnsPods)[0].Spec.NodeSelector; selector["coredns-upstreams/image-v2"] != "true" || strings.Count(labelled(), "\n") != 4 || archives() != 4 {
		t.Errorf("%d archives, on %q; the pod selects %v", archives(), labelled(), selector)
	}

	folders, pods := k.folders(false), dnsPodNames(k.Cluster)
	for _, interrupted := range []bool{false, true} {
		if interrupted {
			startCtl(t, k.args("install", "--image", absentImage)...).until("cannot get the image").kill()
		}
		wantExit(t, k.ctl("install", "--image", absentImage), 1, "cannot get the image", "The steps were rolled back")
		k.wantFolders(false, folders)
		k.wantInstalled()
		if now := dnsPodNames(k.Cluster); !slices.Equal(now, pods) {
			t.Errorf("the pod %v was replaced by %v", pods, now)
		}
	}

	wantExit(t, k.ctl("uninstall", "--agent", "node4"), 0)
	if labelled() != "" || archives() != 0 {
		t.Errorf("%d archives are left, on %q", archives(), labelled())
	}
	wantNoInterruption(t, load.Stop(), 4)
}

// ownCoreDNS is not the cluster's DNS, and is listed before it.
const ownCoreDNS = `
apiVersion: v1
kind: ConfigMap
metadata: {name: a-zone, namespace: kube-system}
data: {Corefile: "corp.test {\n  whoami\n}\n"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: a-zone, namespace: kube-system}
spec:
  replicas: 0
  selector: {matchLabels: {app: a-zone}}
  template:
    metadata: {labels: {app: a-zone}}
    spec:
      containers:
      - {name: coredns, image: ` + harness.StockImage + `, args: [-conf, /etc/coredns/Corefile], volumeMounts: [{name: config, mountPath: /etc/coredns}]}
      volumes: [{name: config, configMap: {name: a-zone}}]
`

func TestK3sUninstallPassesABrokenImage(t *testing.T) {
	k := startK3s(t, "k3s", quickManifest(harness.K3s), harness.DNS)
	k.Apply(ownCoreDNS)
	folders, objects := k.folders(true), dnsObjects(k.Cluster)
	wantExit(t, k.ctl("install", "--image", harness.Image), 0)
	load := startLoad(t, k.Cluster, harness.DNS)
	startCtl(t, k.args("install", "--image", absentImage)...).until("cannot get the image").kill()
	wantExit(t, k.ctl("uninstall"), 0)
	wantNoInterruption(t, load.Stop(), 1)
	k.wantFolders(false, folders)
	wantSameObjects(t, dnsObjects(k.Cluster), objects)
}
