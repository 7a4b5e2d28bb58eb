//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/test/e2e/harness"
)

// release is a commit whose upstreamsctl and image build/deploy.mk builds.
type release string

const (
	firstRelease release = "9c841b6"
	lastRelease  release = "c5d8c5e"
)

func (r release) image() string { return "localhost/coredns-upstreams:" + string(r) }

// ctl gives its upstreamsctl, and the nodes its image.
func (r release) ctl(t *testing.T, c *harness.Cluster) string {
	t.Helper()
	dir := filepath.Join(harness.ImageArchiveDir(), "released", string(r))
	if _, err := os.Stat(dir); err != nil && os.Getenv("CI") == "" {
		t.Skip("this checkout lacks the history from which the releases are built")
	}
	c.ImportImage(filepath.Join(dir, "image.tar"))
	return filepath.Join(dir, "upstreamsctl")
}

// wantDirective holds an upgrade to the directive that the release has written.
func wantDirective(t *testing.T, c *harness.Cluster, want string) {
	t.Helper()
	if text := liveCorefile(c); !strings.Contains(text, "upstreams . ") || !strings.Contains(text, want) {
		t.Errorf("want upstreams and %q in\n%s", want, text)
	}
}

// onePod keeps these tests short: they are about what is stored, and others count lost queries.
func onePod(style harness.Style) string {
	return strings.NewReplacer("replicas: 2", "replicas: 1", "        health\n", "        health {\n            lameduck 1s\n        }\n", "lameduck 5s", "lameduck 1s").
		Replace(quickManifest(style))
}

func wantNewDefaults(t *testing.T, c *harness.Cluster, want bool) {
	t.Helper()
	objects := dnsObjects(c)
	for _, text := range []string{api.ReplaceForwardVariable, "/run/netconfig"} {
		if strings.Contains(objects, text) != want {
			t.Errorf("want %s: %v, in\n%s", text, want, objects)
		}
	}
	wantExit(t, c.Upstreamsctl("verify"), 0)
}

func TestReleasedInstall(t *testing.T) {
	c := harness.New(t)
	deployText(c, onePod(harness.Kubeadm))
	stock := dnsObjects(c)
	for _, r := range []release{firstRelease, lastRelease} {
		wantExit(t, c.Run("", r.ctl(t, c), "install", "--image", r.image()), 0)
		installed := dnsObjects(c)
		wantNewDefaults(t, c, r != firstRelease)
		wantNone(t, c.Upstreamsctl("doctor"), "install-undone")
		wantExit(t, c.Upstreamsctl("install"), 0)
		wantSameObjects(t, dnsObjects(c), installed)

		wantExit(t, c.Upstreamsctl("install", "--image", harness.Image, "--cluster-dns", "198.51.100.1"), 0)
		wantNewDefaults(t, c, true)
		wantDirective(t, c, "198.51.100.1")
		wantExit(t, c.Upstreamsctl("uninstall"), 0)
		wantSameObjects(t, dnsObjects(c), stock)
	}
}

func TestReleasedInstallOnK3s(t *testing.T) {
	k := startK3s(t, "k3s", onePod(harness.K3s), harness.DNS)
	stockFolders, stock := k.folders(true), dnsObjects(k.Cluster)
	uninstall := func() {
		wantExit(t, k.ctl("uninstall"), 0)
		k.wantFolders(false, stockFolders)
		wantSameObjects(t, dnsObjects(k.Cluster), stock)
	}
	for _, r := range []release{firstRelease, lastRelease} {
		wantExit(t, k.Run("", r.ctl(t, k.Cluster), k.args("install", "--image", r.image())...), 0)
		installed := k.folders(true)
		k.wantInstalled()
		wantExit(t, k.ctl("install"), 0)
		k.wantFolders(true, installed)
		wantNewDefaults(t, k.Cluster, r != firstRelease)

		wantExit(t, k.ctl("install", "--image", harness.Image, "--cluster-dns", "198.51.100.1"), 0)
		k.wantInstalled()
		wantNewDefaults(t, k.Cluster, true)
		wantDirective(t, k.Cluster, "198.51.100.1")
		uninstall()
	}

	t.Log("Without an upgrade, the way back gives the old image today's pod.")
	wantExit(t, k.Run("", firstRelease.ctl(t, k.Cluster), k.args("install", "--image", firstRelease.image(), "--no-wait")...), 0)
	k.awaitImage(firstRelease.image())
	uninstall()
}

func TestReleasedManifest(t *testing.T) {
	c := harness.New(t)
	stock := onePod(harness.Kubeadm)
	patched := c.Run(stock, firstRelease.ctl(t, c), "patch", "--image", firstRelease.image(), "--resolv-conf", harness.KubeletResolvConf)
	wantExit(t, patched, 0)
	apply := func(text string) {
		c.Apply(text)
		c.AwaitRollout(dnsNamespace, "deployment/coredns")
		c.AwaitAnswer(harness.DNS, "", "")
	}
	apply(patched.Stdout)
	wantNewDefaults(t, c, false)
	if again := generated(t, c, patched.Stdout, []string{"patch", "--image", firstRelease.image()}); again != patched.Stdout {
		t.Errorf("with its own image, it became\n%s", again)
	}

	apply(generated(t, c, patched.Stdout, []string{"patch", "--image", harness.Image}))
	wantNewDefaults(t, c, true)

	apply(generated(t, c, stock, patchCommand, "--step", "image"))
	apply(stock)
	if left := dnsObjects(c); strings.Contains(strings.ToLower(left), "upstreams") {
		t.Errorf("the removal has left\n%s", left)
	}
}
