//go:build e2e

package e2e

import (
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"example.com/coredns-upstreams/test/e2e/harness"
)

// editBetween stands for what an operator changes while upstreams is installed.
var editBetween = strings.NewReplacer(" errors\n", " errors\n    # ours\n    forward corp.test 192.0.2.54\n")

func wantAsBeforeButEdited(t *testing.T, c *harness.Cluster, stock, stockCorefile string) {
	t.Helper()
	if got, want := liveCorefile(c), editBetween.Replace(stockCorefile); got != want || want == stockCorefile {
		t.Errorf("the Corefile is\n%s\nwant\n%s", got, want)
	}
	setLiveCorefile(c, stockCorefile)
	wantSameObjects(t, dnsObjects(c), stock)
}

func TestInstallOnKubesprayDual(t *testing.T) {
	c := harness.New(t)
	deployQuick(c, harness.KubesprayDual)
	stock, stockCorefile := dnsObjects(c), liveCorefile(c)
	load := startLoad(t, c, harness.DNS, harness.SecondaryDNS)

	install := startCtl(t, "install", "--image", harness.Image).until(": image", "patching Deployment kube-system/coredns-secondary")
	// A pod that has ended stays listed for a moment.
	pods := c.Kubectl("-n", dnsNamespace, "get", "pods", "-l", dnsPods, "--field-selector", "status.phase=Running", "-o", "jsonpath={..spec.containers[0].image}")
	if strings.Contains(pods, harness.StockImage) {
		t.Errorf("the second Deployment rolls while the first has the images %s", pods)
	}
	wantExit(t, install.finish(), 0, "deploy_coredns: false")
	wantExit(t, c.Upstreamsctl("verify"), 0, "service/coredns-secondary")
	if want := "UPSTREAMS_EXCLUDE\",\"value\":\"" + harness.DNS + "," + harness.SecondaryDNS; !strings.Contains(dnsObjects(c), want) || liveCorefile(c) != stockCorefile {
		t.Errorf("want %s, and the Corefile as it was, in\n%s", want, dnsObjects(c))
	}

	setLiveCorefile(c, editBetween.Replace(liveCorefile(c)))
	wantExit(t, c.Upstreamsctl("uninstall"), 0)
	wantNoInterruption(t, load.Stop(), 4)
	wantAsBeforeButEdited(t, c, stock, stockCorefile)
}

// It runs CoreDNS as a DaemonSet, which no other test does.
func TestInstallTakesItsStepsBack(t *testing.T) {
	c := harness.New(t)
	c.Apply(strings.NewReplacer("kind: Deployment", "kind: DaemonSet", "  replicas: 2\n", "", " strategy:", " updateStrategy:").Replace(quickManifest(harness.Kubeadm)))
	c.AwaitRollout(dnsNamespace, "daemonset/coredns")
	c.AwaitAnswer(harness.DNS, "", "")
	// Another name for the stock image, which comes up well and lacks the plugin.
	c.TagImage(harness.StockImage, "localhost/no-plugin:1")
	stock, load := dnsObjects(c), startLoad(t, c, harness.DNS)
	for reason, flags := range map[string][]string{
		"cannot get the image":                   {"--image", absentImage},
		"a CoreDNS without the upstreams plugin": {"--image", "localhost/no-plugin:1"},
		"host.invalid: NXDOMAIN":                 {"--image", harness.Image, "--name", "host.invalid"},
	} {
		wantExit(t, c.Upstreamsctl(append([]string{"install"}, flags...)...), 1, reason, "The steps were rolled back")
		wantSameObjects(t, dnsObjects(c), stock)
	}
	wantNoInterruption(t, load.Stop(), 7)
}

func TestInstallOutlastsAnotherImage(t *testing.T) {
	c := harness.New(t)
	deployText(c, onePod(harness.Kubeadm))
	stock := dnsObjects(c)
	setImage := func(image string) {
		c.Kubectl("-n", dnsNamespace, "set", "image", "deployment/coredns", "coredns="+image)
	}
	wantExit(t, c.Upstreamsctl("install", "--image", harness.Image), 0)

	t.Log("An owner puts back only the image, as k0s does.")
	setImage(harness.StockImage)
	c.AwaitRollout(dnsNamespace, "deployment/coredns")
	c.AwaitAnswer(harness.DNS, "", "")
	wantExit(t, c.Upstreamsctl("doctor"), 1, "install-undone")
	wantExit(t, c.Upstreamsctl("install"), 0)

	t.Log("An uninstall passes an image that cannot be had.")
	setImage(harness.Image + "-absent")
	wantExit(t, c.Upstreamsctl("uninstall"), 0)
	wantSameObjects(t, dnsObjects(c), stock)
}

func TestInstallRefuses(t *testing.T) {
	c := harness.New(t)
	wantExit(t, c.Upstreamsctl("install", "--image", harness.Image), 1, "no workload runs CoreDNS in the namespace kube-system")
	deployQuick(c, harness.Kubeadm)
	stock := dnsObjects(c)
	wantExit(t, c.Upstreamsctl("install"), 1, "--image")
	wantExit(t, c.Upstreamsctl("install", "--image", harness.Image, "--no-mounts", "--nameserver", "192.0.2.99"), 1, "would lose its resolver", "keep it with --nameserver")
	wantExit(t, c.Upstreamsctl("k3s", "install", "--image", harness.Image, "--manifests-dir", t.TempDir()), 1, "use `upstreamsctl install`")
	c.Kubectl("-n", dnsNamespace, "annotate", "deployment/coredns", "meta.helm.sh/release-name=dns")
	wantExit(t, c.Upstreamsctl("install", "--image", harness.Image), 1, "patch -o helm-values")
	wantSameObjects(t, dnsObjects(c), stock)

	// Without an event, the metrics tell which resolvers CoreDNS has.
	c.Kubectl("-n", dnsNamespace, "annotate", "deployment/coredns", "meta.helm.sh/release-name-")
	c.ReplaceFile(harness.KubeletResolvConf, harness.ResolvConf("192.0.2.53"))
	c.Kubectl("-n", dnsNamespace, "delete", "pods", "-l", dnsPods, "--grace-period=1")
	c.AwaitRollout(dnsNamespace, "deployment/coredns")
	c.AwaitAnswer(harness.DNS, "", "192.0.2.53")
	wantExit(t, c.Upstreamsctl("install", "--image", harness.Image, "--dry-run"), 0, "CoreDNS has the resolvers 192.0.2.53", "- 192.0.2.53")
}

func TestInstallNamesWhatItLacks(t *testing.T) {
	c := harness.New(t)
	silent, err := net.Listen("tcp", "127.0.0.1:0") // it accepts, and never answers
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	config := c.RESTConfig()
	token := strings.TrimSpace(c.Kubectl("-n", dnsNamespace, "create", "token", "default"))
	kubeconfig := func(server string) string {
		return writeTemp(t, "kubeconfig", fmt.Sprintf(`{"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
			"clusters": [{"name": "c", "cluster": {"server": %q, "certificate-authority-data": %q}}], "users": [{"name": "u", "user": {"token": %q}}]}`,
			server, base64.StdEncoding.EncodeToString(config.CAData), token))
	}
	for _, command := range [][]string{{"install"}, {"uninstall"}, {"verify"}, {"k3s", "install"}, {"k3s", "uninstall"}} {
		result := c.Upstreamsctl(append(command, "--kubeconfig", kubeconfig(config.Host))...)
		wantOneLine(t, result, "missing permission to list deployments.apps in kube-system", "create pods/portforward in kube-system")
	}
	start := time.Now()
	wantOneLine(t, c.Upstreamsctl("install", "--kubeconfig", kubeconfig("https://"+silent.Addr().String())), "cannot reach the cluster at https://127.0.0.1:")
	t.Logf("a silent cluster was reported after %s", time.Since(start))
	wantOneLine(t, c.Upstreamsctl("verify", "--kubeconfig", os.DevNull), "no kubeconfig names a cluster")
}

func wantOneLine(t *testing.T, result harness.Result, texts ...string) {
	t.Helper()
	wantExit(t, result, 1, texts...)
	if strings.Count(result.Stderr, "\n") != 1 || result.Stdout != "" {
		t.Errorf("want one line, got %s", result)
	}
}
