package k3s

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/coredns-upstreams/internal/ctl/cluster/clustertest"
	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/nodefs"
)

// stuckCluster applies its server's file at once, but never replaces its one pod, so every install fails.
type stuckCluster struct {
	t       *testing.T
	dir     string
	serving string
	more    string // further objects
	said    strings.Builder
}

const (
	imageV1 = "registry.example/upstreams:1"
	imageV2 = "registry.example/upstreams:2"
	imageV3 = "registry.example/upstreams:3"
)

// newStuckCluster has had each of the images written to its only server in turn.
func newStuckCluster(t *testing.T, serving string, written ...string) *stuckCluster {
	c := &stuckCluster{t: t, dir: t.TempDir(), serving: serving}
	stock := strings.Replace(readFixture(t, "coredns.yaml"), "spec:\n  template:", "spec:\n  replicas: 1\n  selector: {matchLabels: {k8s-app: kube-dns}}\n  template:", 1)
	for _, image := range written {
		opts := someOptions()
		opts.Image = image
		request := withOptions(opts)
		request.From = &From{"given.yaml", []byte(stock)}
		if _, err := Install(t.Context(), installer(nil, &c.said), c.hosts(), request); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.WriteFile(filepath.Join(c.dir, baseName), []byte(stock), 0o600); err != nil {
		t.Fatal(err)
	}
	return c
}

func (c *stuckCluster) hosts() Hosts { return Hosts{Servers: []nodefs.Host{{}}, Dir: c.dir} }

func (c *stuckCluster) held() string {
	content, err := os.ReadFile(filepath.Join(c.dir, ourName))
	if err != nil {
		c.t.Error(err)
	}
	return string(content)
}

func (c *stuckCluster) installer() *install.Installer {
	node, _ := os.Hostname()
	client := clustertest.Connect(c.t, func() string {
		held := c.held()
		return held + fmt.Sprintf(`---
{apiVersion: k3s.cattle.io/v1, kind: Addon, metadata: {name: coredns}, spec: {source: %q, checksum: %q}}
---
{apiVersion: v1, kind: Node, metadata: {name: %q}}
---
{apiVersion: v1, kind: Pod, metadata: {name: old, namespace: kube-system, ownerReferences: [{name: coredns-, uid: set, controller: true}]},
  spec: {containers: [{name: coredns, image: %q}]}, status: {conditions: [{type: Ready, status: "True"}]}}
`, ourName, nodefs.SumOf([]byte(held)), node, c.serving) + c.more
	})
	return installer(client, &c.said)
}

func TestAFailedUpgradeReturnsToWhatServes(t *testing.T) {
	for name, test := range map[string]struct {
		written        []string
		given, serving string
	}{
		"a plain upgrade":          {[]string{imageV1}, imageV2, imageV1},
		"a finished upgrade stays": {[]string{imageV1, imageV2}, imageV2, imageV2},
		"from the last of several": {[]string{imageV1, imageV2}, imageV3, imageV2},
	} {
		c := newStuckCluster(t, test.serving, test.written...)
		_, err := Install(t.Context(), c.installer(), c.hosts(), withOptions(manifest.Options{Image: test.given}))
		if got := imageIn(c.held()); err == nil || !strings.HasPrefix(err.Error(), "step image: gave up") || got != test.serving {
			t.Errorf("%s: the server holds %s after %v", name, got, err)
		}
	}
}

func TestAnUpgradeWithoutARecordCannotBeRolledBack(t *testing.T) {
	c := newStuckCluster(t, imageV1, imageV1, imageV2)
	held := c.held()
	_, err := Install(t.Context(), c.installer(), c.hosts(), InstallRequest{Request: install.Request{RollBack: true}})
	if !strings.Contains(fmt.Sprint(err), "nothing to roll back") || c.held() != held {
		t.Errorf("the server holds %s after %v", imageIn(c.held()), err)
	}
}

func TestUninstallWarnsOfANodeCacheThatForwardsToCoreDNS(t *testing.T) {
	c := newStuckCluster(t, imageV1, imageV1)
	c.more = `---
{apiVersion: v1, kind: ConfigMap, metadata: {name: cache}, data: {Corefile: ". {\n forward . 203.0.113.10\n}\n"}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: cache}, spec: {template: {spec: {
  containers: [{name: node-cache, args: [-conf, /etc/coredns/Corefile], volumeMounts: [{name: config, mountPath: /etc/coredns}]}], volumes: [{name: config, configMap: {name: cache}}]}}}}
`
	_, err := Uninstall(t.Context(), c.installer(), c.hosts(), UninstallRequest{DryRun: true})
	if err != nil || !strings.Contains(c.said.String(), "NodeLocal DNSCache") {
		t.Errorf("got %v after %q", err, c.said.String())
	}
}
