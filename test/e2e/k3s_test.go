//go:build e2e

package e2e

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"example.com/coredns-upstreams/test/e2e/harness"
	"example.com/coredns-upstreams/test/e2e/standin"
)

const ourManifest = "coredns.upstreams.yaml"

// k3sLab is three servers that run a stock CoreDNS.
type k3sLab struct {
	*harness.Cluster
	*standin.K3s
	t *testing.T
}

func startK3s(t *testing.T, dataDir, stock, service string) k3sLab {
	c := harness.New(t)
	k := k3sLab{c, standin.New(t, c, dataDir), t}
	for range 3 {
		k.Add(stock).Start()
		c.AddNodeHosts()
	}
	c.AwaitRollout(dnsNamespace, "deployment/coredns")
	c.AwaitAnswer(service, "", "")
	return k
}

func (k k3sLab) args(command string, flags ...string) []string {
	args := []string{"k3s", command, "--manifests-dir", k.ManifestsDir()}
	for _, server := range k.Servers {
		args = append(args, "--ssh", server.Name)
	}
	return append(args, flags...)
}

func (k k3sLab) ctl(command string, flags ...string) harness.Result {
	k.t.Helper()
	return k.Upstreamsctl(k.args(command, flags...)...)
}

// folders leaves out backups unless they are asked for.
func (k k3sLab) folders(backups bool) (all []map[string]string) {
	for _, server := range k.Servers {
		files := server.Files()
		maps.DeleteFunc(files, func(name, _ string) bool { return !backups && strings.Contains(name, ".bak-") })
		all = append(all, files)
	}
	return all
}

func (k k3sLab) wantFolders(backups bool, want []map[string]string) {
	k.t.Helper()
	if got := k.folders(backups); !slices.EqualFunc(got, want, maps.Equal) {
		k.t.Errorf("the folders hold\n%.60q\nwant\n%.60q", got, want)
	}
}

// wantInstalled gives the SHA-256 of the file that every server holds and k3s has applied.
func (k k3sLab) wantInstalled() string {
	k.t.Helper()
	content, err := os.ReadFile(k.Servers[0].Path(ourManifest))
	if err != nil {
		k.t.Fatal(err)
	}
	for i, files := range k.folders(false) {
		if files[ourManifest] != "0600 "+string(content) || !strings.HasPrefix(files["coredns.yaml.skip"], "0600 ") || len(files) != 3 {
			k.t.Errorf("server %d holds %.60q", i+1, files)
		}
	}
	sum := fmt.Sprintf("%x", sha256.Sum256(content))
	if applied := k.Applied("coredns"); applied != sum {
		k.t.Errorf("k3s has applied %s, want %s", applied, sum)
	}
	wantExit(k.t, k.Upstreamsctl("verify"), 0)
	wantExit(k.t, k.ctl("status"), 0, sum)
	return sum
}

func TestK3sInstallAndUninstall(t *testing.T) {
	k := startK3s(t, "k3s", quickManifest(harness.K3s), harness.DNS)
	stockFolders, stockObjects := k.folders(true), dnsObjects(k.Cluster)
	wantExit(t, k.ctl("status"), 1, "upstreams is not installed")
	wantExit(t, k.Upstreamsctl("install", "--image", harness.Image), 1, "upstreamsctl k3s install")
	wantExit(t, k.ctl("install", "--image", harness.Image, "--dry-run"), 0, "name: UPSTREAMS_REPLACE_FORWARD", "192.0.2.52")
	k.wantFolders(true, stockFolders)
	wantSameObjects(t, dnsObjects(k.Cluster), stockObjects)

	load := startLoad(t, k.Cluster, harness.DNS)
	installed := k.ctl("install", "--image", harness.Image)
	wantNoInterruption(t, load.Stop(), 2)
	wantExit(t, installed, 0)
	wantExit(t, installed, 0, k.wantInstalled())

	load = startLoad(t, k.Cluster, harness.DNS)
	folders, objects, pods := k.folders(true), dnsObjects(k.Cluster), dnsPodNames(k.Cluster)
	wantExit(t, k.ctl("install", "--image", harness.Image), 0)
	for _, server := range k.Servers {
		server.Start()
		k.wantInstalled()
	}
	k.wantFolders(true, folders)
	wantSameObjects(t, dnsObjects(k.Cluster), objects)
	if now := dnsPodNames(k.Cluster); !slices.Equal(now, pods) {
		t.Errorf("the pods %v were replaced by %v", pods, now)
	}
	wantNoInterruption(t, load.Stop(), 0)

	corefile := liveCorefile(k.Cluster)
	setLiveCorefile(k.Cluster, corefile+"# by kubectl\n")
	wantExit(t, k.ctl("uninstall"), 1, "+# by kubectl", "--overwrite-edits")
	setLiveCorefile(k.Cluster, corefile)

	load = startLoad(t, k.Cluster, harness.DNS)
	wantExit(t, k.ctl("uninstall"), 0)
	wantNoInterruption(t, load.Stop(), 2)
	k.wantFolders(false, stockFolders)
	wantSameObjects(t, dnsObjects(k.Cluster), stockObjects)
	if kept := slices.Collect(maps.Values(k.Servers[2].Files())); len(kept) != 2 || !slices.Contains(kept, folders[2][ourManifest]) {
		t.Errorf("want coredns.yaml and a backup of our file, got %.60q", kept)
	}
	wantExit(t, k.ctl("uninstall"), 0)
}
