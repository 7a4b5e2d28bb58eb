//go:build e2e

package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/coredns-upstreams/internal/ctl/check"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/yamltext"
	"example.com/coredns-upstreams/test/e2e/harness"
	"example.com/coredns-upstreams/test/lab"
)

// wantFollowsTheNode adds a resolver to the front of the node's file, which no pin holds, and takes it out again.
func wantFollowsTheNode(t *testing.T, c *harness.Cluster) {
	t.Helper()
	old, err := os.ReadFile(harness.KubeletResolvConf)
	lab.Must(t, err)
	c.ReplaceFile(harness.KubeletResolvConf, harness.ResolvConf("192.0.2.53")+string(old))
	c.AwaitAnswer(harness.DNS, "", "192.0.2.53")
	c.ReplaceFile(harness.KubeletResolvConf, string(old))
}

// useComponent is what docs/gitops.md has a user add.
const useComponent = `components: [upstreams]
images:
- {name: coredns-upstreams, newName: localhost/coredns-upstreams, newTag: e2e}
patches:
- patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: coredns, namespace: kube-system}
    spec: {template: {spec: {dnsConfig: {nameservers: [192.0.2.51]}}}}
`

func TestGitOpsComponent(t *testing.T) {
	c := harness.New(t)
	repository := t.TempDir()
	lab.Must(t, os.CopyFS(filepath.Join(repository, "upstreams"), os.DirFS("../../deploy/kustomize")))
	write := func(base, more string) {
		lab.WriteFile(t, filepath.Join(repository, "base.yaml"), base)
		lab.WriteFile(t, filepath.Join(repository, "kustomization.yaml"), "resources: [base.yaml]\n"+more)
	}
	commit := func(base, more string) {
		write(base, more)
		c.Kubectl("apply", "-k", repository)
		c.AwaitRollout(dnsNamespace, "deployment/coredns")
	}
	base := quickManifest(harness.Kubeadm)

	write(strings.Replace(base, "- name: coredns\n        image", "- name: dns\n        image", 1), useComponent)
	wantExit(t, c.Run("", "kubectl", "kustomize", repository), 1, "containers/0/name")
	write(base, "components: [upstreams]\n")
	wantExit(t, c.Run("", "kubectl", "apply", "--dry-run=server", "-k", repository), 1, "dnsConfig")

	commit(base, "")
	c.AwaitAnswer(harness.DNS, "", "")
	stock, stockCorefile := dnsObjects(c), liveCorefile(c)

	load := startLoad(t, c, harness.DNS)
	commit(base, useComponent)
	wantExit(t, c.Upstreamsctl("verify"), 0)
	wantExit(t, c.Upstreamsctl("install", "--image", harness.Image, "--dry-run"), 0, "the next sync undoes an install")
	wantFollowsTheNode(t, c)
	if got := liveCorefile(c); got != stockCorefile {
		t.Errorf("the Corefile has become\n%s", got)
	}

	t.Log("A line that is added to the base arrives.")
	commit(editBetween.Replace(base), useComponent)
	c.Kubectl("-n", dnsNamespace, "annotate", "pods", "-l", dnsPods, "refresh=now") // kubelet would take a minute
	c.AwaitAnswer(harness.DNS, "host.corp.test", "192.0.2.54")
	wantFollowsTheNode(t, c)

	commit(base, "")
	wantNoInterruption(t, load.Stop(), 2)
	wantSameObjects(t, dnsObjects(c), stock)
}

// ownValues suit the real chart and its stand-in.
const ownValues = `image: {repository: localhost/coredns, tag: v1.15.0}
replicaCount: 2
k8sAppLabelOverride: kube-dns
service: {clusterIP: ` + harness.DNS + `}
serviceAccount: {name: coredns}
rbac: {create: false}
readinessProbe: {initialDelaySeconds: 0, periodSeconds: 2}
env: [{name: OWN, value: kept}]
servers:
- zones: [{zone: ., use_tcp: true}]
  port: 53
  plugins:
  - {name: health, configBlock: lameduck 5s}
  - {name: ready}
  - {name: kubernetes, parameters: cluster.local}
  - {name: prometheus, parameters: ":9153"}
  - {name: forward, parameters: . /etc/resolv.conf}
  - {name: loop}
  - {name: reload}
`

func coreDNSChart() string { return cmp.Or(os.Getenv("COREDNS_CHART"), "testdata/chart") }

func TestGitOpsHelmValues(t *testing.T) {
	c := harness.New(t)
	helm := func(args ...string) string {
		t.Helper()
		result := c.Run("", "helm", append(args, "-n", dnsNamespace)...)
		wantExit(t, result, 0)
		return result.Stdout
	}
	withValues := func(texts ...string) (args []string) {
		for _, text := range texts {
			args = append(args, "-f", writeTemp(t, "values.yaml", text))
		}
		return append(args, "coredns", coreDNSChart())
	}
	upgrade := func(values ...string) {
		t.Helper()
		helm(append([]string{"upgrade", "--install"}, withValues(values...)...)...)
		c.AwaitRollout(dnsNamespace, "deployment/coredns")
	}
	c.Apply(harness.RBAC())
	upgrade(ownValues)
	c.AwaitAnswer(harness.DNS, "", "")
	stock := dnsObjects(c)

	ours := generated(t, c, helm("get", "manifest", "coredns"), patchCommand, "-o", "helm-values")
	if strings.Contains(ours, "servers:\n- ") || !strings.Contains(ours, "OWN") {
		t.Errorf("want the release's env and not its servers in\n%s", ours)
	}
	inRelease := valuesOfRelease(t, generated(t, c, asRelease(ownValues), patchCommand))
	render := func(values ...string) string { return helm(append([]string{"template"}, withValues(values...)...)...) }
	wantSameObjects(t, render(inRelease), render(ownValues, ours))

	load := startLoad(t, c, harness.DNS)
	upgrade(ownValues, ours)
	wantExit(t, c.Upstreamsctl("verify"), 0)
	wantFollowsTheNode(t, c)

	t.Log("A line that is added to the release's own servers arrives.")
	upgrade(strings.Replace(ownValues, "  - {name: forward", "  - {name: forward, parameters: corp.test 192.0.2.54}\n  - {name: forward", 1), ours)
	c.AwaitAnswer(harness.DNS, "host.corp.test", "192.0.2.54")
	wantFollowsTheNode(t, c)

	upgrade(ownValues)
	wantNoInterruption(t, load.Stop(), 3)
	wantSameObjects(t, dnsObjects(c), stock)
}

func TestDoctorsHelmCommandSuitsASubchart(t *testing.T) {
	p := patient{harness.New(t), t}
	parent := filepath.Dir(writeTemp(t, "Chart.yaml", "{apiVersion: v2, name: platform, version: 1.0.0}"))
	lab.Must(t, os.CopyFS(filepath.Join(parent, "charts/coredns"), os.DirFS("testdata/chart")))
	own := writeTemp(t, "own.yaml", "coredns:"+strings.ReplaceAll("\n"+ownValues, "\n", "\n  "))
	upgrade := func(flags ...string) {
		wantExit(t, p.Run("", "helm", append([]string{"upgrade", "--install", "coredns", parent, "-n", dnsNamespace, "-f", own}, flags...)...), 0)
		p.AwaitRollout(dnsNamespace, "deployment/coredns")
	}
	p.Apply(harness.RBAC())
	upgrade()
	fix := p.awaitFinding(check.DNSConfigForming, "deployment/coredns").Fixes[0]
	upgrade("-f", writeTemp(t, "fix.yaml", p.shell(fix.Command, "IMAGE", harness.Image, "FILE", harness.KubeletResolvConf).Stdout))
	wantExit(t, p.Upstreamsctl("verify"), 0, harness.Image)
}

func asRelease(values string) string {
	return "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: coredns}\nspec:\n  chart: {spec: {chart: coredns}}\n  values:\n    " +
		strings.ReplaceAll(values, "\n", "\n    ")
}

func valuesOfRelease(t *testing.T, text string) string {
	stream, err := manifest.Parse("release", []byte(text))
	lab.Must(t, err)
	var values map[string]any
	lab.Must(t, stream.Objects()[0].Decode(&values, "spec", "values"))
	return yamltext.Render(values)
}
