//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"

	"example.com/coredns-upstreams/test/e2e/harness"
	"example.com/coredns-upstreams/test/lab"
)

var (
	pinCommand   = []string{"pin", "--resolv-conf", harness.KubeletResolvConf}
	patchCommand = []string{"patch", "--resolv-conf", harness.KubeletResolvConf, "--image", harness.Image}
)

// generated is what patch or pin makes of some manifests.
func generated(t *testing.T, c *harness.Cluster, manifests string, command []string, more ...string) string {
	t.Helper()
	result := c.Run(manifests, harness.UpstreamsctlPath(), slices.Concat(command, more)...)
	if result.Status != 0 {
		t.Fatal(result)
	}
	return result.Stdout
}

func awaitDNSConfigForming(c *harness.Cluster, namespace, selector string) {
	c.Eventually("kubelet's warning about "+selector, func() error {
		if len(c.Warned(namespace, selector)) == 0 {
			return fmt.Errorf("no pod in %s has it", namespace)
		}
		return nil
	})
}

func TestPatchedClusterFollowsTheNode(t *testing.T) {
	const coreDNS, exporter = "k8s-app=kube-dns", "app.kubernetes.io/name=node-exporter"
	c := harness.New(t)
	stock := harness.Manifest(harness.K3s)
	c.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: coredns-custom, namespace: kube-system},
  data: {corp.server: "corp.test:53 {\n forward . 192.0.2.54\n}\n", lab.override: "forward lab.test 192.0.2.54\n"}}`)

	t.Log("With only the image swapped, all works and kubelet warns.")
	c.Apply(strings.Replace(stock, harness.StockImage, harness.Image, 1))
	c.AddNodeHosts()
	c.Deploy(harness.NodeExporter)
	c.AwaitRollout("kube-system", "deployment/coredns")
	c.AwaitAnswer(harness.DNS, harness.InternalName, harness.InternalAddress)
	c.AwaitAnswer(harness.DNS, "", "192.0.2.51")
	awaitDNSConfigForming(c, "kube-system", coreDNS)
	awaitDNSConfigForming(c, "monitoring", exporter)

	t.Log("After patch and pin, all works and kubelet is quiet.")
	c.Apply(generated(t, c, stock, patchCommand))
	c.Apply(generated(t, c, harness.Manifest(harness.NodeExporter), pinCommand))
	c.AwaitRollout("kube-system", "deployment/coredns")
	c.AwaitRollout("monitoring", "daemonset/node-exporter")
	pod := c.Pods("kube-system", coreDNS)[0]
	c.AwaitAnswer(harness.DNS, harness.InternalName, harness.InternalAddress)
	c.AwaitAnswer(harness.DNS, "", "192.0.2.51")
	c.AwaitAnswer(harness.DNS, "db.corp.test", "192.0.2.54")
	c.AwaitAnswer(harness.DNS, "db.lab.test", "192.0.2.54")

	t.Log("The fourth resolver, which kubelet drops, answers.")
	for _, address := range []string{"2001:db8::52", "2001:db8::51", "192.0.2.51"} {
		c.Resolver(address).Stop()
	}
	c.AwaitAnswer(harness.DNS, "", "192.0.2.52")

	t.Log("The running pod follows the node's file.")
	c.ReplaceFile(harness.KubeletResolvConf, harness.ResolvConf("192.0.2.53"))
	c.AwaitAnswer(harness.DNS, "", "192.0.2.53")
	if now := c.Pods("kube-system", coreDNS)[0]; now.UID != pod.UID || now.Status.ContainerStatuses[0].RestartCount > 0 {
		t.Errorf("the pod was replaced or restarted: %+v", now.Status.ContainerStatuses)
	}
	if warned := slices.Concat(c.Warned("kube-system", coreDNS), c.Warned("monitoring", exporter)); len(warned) > 0 {
		t.Errorf("kubelet still warns about %v", warned)
	}
}

// Each command is run as it is printed, and its output is used as the message says.
func TestPatchPrintsCommandsThatWork(t *testing.T) {
	p := patient{harness.New(t), t}
	follow := func(input, tool string, blanks ...string) string {
		t.Helper()
		result := p.Upstreamsctl(append(slices.Clone(patchCommand), input)...)
		wantExit(t, result, 1, "\n  "+tool)
		command := regexp.MustCompile(`(?m)^  ` + tool + `.*`).FindString(result.Stderr)
		return p.shell(command, append(blanks, "FLAGS", strings.Join(patchCommand[1:], " "))...).Stdout
	}
	wantPatched := func(render string) {
		t.Helper()
		wantExit(t, p.shell(render), 0, harness.Image, "/host/etc/resolv.conf", "dnsPolicy: None", "OWN")
	}
	umbrella := t.TempDir()
	lab.Must(t, os.CopyFS(umbrella+"/charts/coredns", os.DirFS("testdata/chart")))
	lab.WriteFile(t, umbrella+"/Chart.yaml", "{apiVersion: v2, name: platform, version: 1.0.0}")
	for chart, values := range map[string]string{"testdata/chart": ownValues, umbrella: "coredns:\n  " + strings.ReplaceAll(ownValues, "\n", "\n  ")} {
		mine := writeTemp(t, "mine.yaml", values)
		wantPatched("helm template coredns " + chart + " -f " + mine + " -f " + writeTemp(t, "upstreams.yaml", follow(mine, "helm template", "CHART", chart, "VALUES", mine)))
	}

	folder := t.TempDir()
	const kustomization = "resources: [base.yaml]\n"
	base := p.shell("helm template coredns testdata/chart -f " + writeTemp(t, "mine.yaml", ownValues)).Stdout
	lab.WriteFile(t, folder+"/base.yaml", base)
	lab.WriteFile(t, folder+"/kustomization.yaml", kustomization)
	lab.WriteFile(t, folder+"/upstreams.yaml", follow(folder+"/kustomization.yaml", "kubectl kustomize", "FOLDER", folder))
	lab.WriteFile(t, folder+"/kustomization.yaml", kustomization+"patches: [{path: upstreams.yaml}]")
	wantPatched("kubectl kustomize " + folder)

	t.Log("RKE2 gives its objects one name.")
	rke2 := regexp.MustCompile(`(name"?: ?"?)coredns("?})`).ReplaceAllString(base, "${1}rke2-coredns-rke2-coredns$2")
	wantExit(t, p.Run(rke2, "kubectl", "apply", "-n", dnsNamespace, "-f", "-"), 0)
	config := follow(writeTemp(t, "config.yaml", "{apiVersion: helm.cattle.io/v1, kind: HelmChartConfig, metadata: {name: rke2-coredns}}"), "kubectl -n")
	if !strings.Contains(config, "kind: HelmChartConfig") || !strings.Contains(config, "OWN") {
		t.Errorf("got\n%s", config)
	}
}

func TestStrategicPatchesGiveTheSameObjects(t *testing.T) {
	for style, test := range map[harness.Style]struct {
		command   []string
		namespace string
		objects   []string
	}{
		harness.K3s:           {patchCommand, "kube-system", []string{"configmap/coredns", "deployment/coredns"}},
		harness.KubesprayDual: {patchCommand, "kube-system", []string{"deployment/coredns-secondary"}},
		harness.NodeExporter:  {pinCommand, "monitoring", []string{"daemonset/node-exporter"}},
	} {
		t.Run(fmt.Sprint(style), func(t *testing.T) {
			c := harness.New(t)
			stock, patchFile := harness.Manifest(style), filepath.Join(t.TempDir(), "patch.yaml")
			content := func(object string) string {
				return strings.ReplaceAll(c.Kubectl("-n", test.namespace, "get", object, "-o", "jsonpath={.data}{.spec}"), ",", ",\n")
			}
			c.Apply(stock)
			patched := map[string]string{}
			for _, object := range test.objects {
				if err := os.WriteFile(patchFile, []byte(generated(t, c, stock, test.command, "-o", "strategic", "--object", object)), 0o600); err != nil {
					t.Fatal(err)
				}
				before := content(object)
				c.Kubectl("-n", test.namespace, "patch", object, "--patch-file", patchFile)
				if patched[object] = content(object); patched[object] == before {
					t.Errorf("the patch left %s as it was", object)
				}
				c.Kubectl("-n", test.namespace, "delete", object)
			}
			c.Apply(generated(t, c, stock, test.command))
			for _, object := range test.objects {
				if diff := udiff.Unified("kubectl patch", "whole manifest", patched[object], content(object)); diff != "" {
					t.Errorf("%s:\n%s", object, diff)
				}
			}
		})
	}
}
