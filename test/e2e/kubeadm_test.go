//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"example.com/coredns-upstreams/test/e2e/harness"
	"example.com/coredns-upstreams/test/lab"
)

// kubeadmCluster is the test cluster, made over by the real kubeadm as far as its upgrade looks.
type kubeadmCluster struct {
	*harness.Cluster
	t       *testing.T
	version string
	config  string
}

const kubeadmConfig = `
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: ` + harness.NodeIP + `}
nodeRegistration: {name: ` + harness.Node + `, criSocket: "unix:///run/containerd/containerd.sock", taints: []}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: %s
imageRepository: localhost/kubeadm
encryptionAlgorithm: ECDSA-P256
networking: {serviceSubnet: 203.0.113.0/24}
`

// startKubeadm has kubeadm write its files, upload its configuration, and deploy its CoreDNS.
func startKubeadm(t *testing.T) kubeadmCluster {
	k := kubeadmCluster{Cluster: harness.New(t), t: t}
	node := k.Node(1)
	k.version = strings.TrimSpace(node.MustRun("kubeadm", "version", "-o", "short"))
	k.config = writeTemp(t, "kubeadm.yaml", fmt.Sprintf(kubeadmConfig, k.version))
	t.Cleanup(func() { lab.Must(t, os.RemoveAll(node.Path("/etc/kubernetes"))) })
	k.phase("certs", "all")
	k.phase("control-plane", "all")
	k.phase("etcd", "local")
	for _, name := range []string{"admin.conf", "kubelet.conf"} {
		node.MustRun("cp", os.Getenv("KUBECONFIG"), "/etc/kubernetes/"+name)
	}
	node.MustRun("cp", os.Getenv("LAB")+"/kubelet.yaml", "/var/lib/kubelet/config.yaml")
	node.ReplaceFile("/var/lib/kubelet/instance-config.yaml", "containerRuntimeEndpoint: unix:///run/containerd/containerd.sock\n")
	k.phase("upload-config", "all")
	k.phase("mark-control-plane")

	for image := range strings.FieldsSeq(node.MustRun("kubeadm", "config", "images", "list", "--config", k.config)) {
		switch name, _, _ := strings.Cut(strings.TrimPrefix(image, "localhost/kubeadm/"), ":"); name {
		case "coredns":
			k.TagImage(harness.StockImage, image)
		case "pause":
			k.TagImage(harness.PauseImage, image)
		case "kube-proxy":
		default:
			// The real control plane runs outside pods. kubeadm reads its versions and its address from these.
			k.Kubectl("-n", dnsNamespace, "run", name+"-"+node.Name, "--image", image,
				"--labels", "tier=control-plane,component="+name, "--overrides",
				fmt.Sprintf(`{"spec": {"nodeName": %q, "containers": [{"name": %q, "image": %q, "imagePullPolicy": "Never"}]}}`, node.Name, name, image),
				"--annotations", "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint="+node.IP+":6443")
		}
	}
	k.RefreshImageLists()
	k.phase("addon", "coredns")
	k.AwaitRollout(dnsNamespace, "deployment/coredns")
	k.AwaitAnswer(harness.DNS, "", "")
	return k
}

func (k kubeadmCluster) phase(name ...string) {
	k.t.Helper()
	k.Node(1).MustRun("kubeadm", slices.Concat([]string{"init", "phase"}, name, []string{"--config", k.config})...)
}

// documented gives the flags of a kubeadm command in the part of docs/kubeadm.md about staying installed.
func (k kubeadmCluster) documented(command string) []string {
	k.t.Helper()
	page, err := os.ReadFile("../../docs/kubeadm.md")
	lab.Must(k.t, err)
	flags := regexp.MustCompile(`sudo kubeadm ` + command + ` (--.*)`).FindStringSubmatch(strings.ReplaceAll(string(page), "\\\n", ""))
	if flags == nil {
		k.t.Fatalf("docs/kubeadm.md gives no flags for %q", command)
	}
	return strings.Fields(flags[1])
}

func (k kubeadmCluster) plan(flags ...string) harness.Result {
	k.t.Helper()
	return k.Node(1).Run("", "kubeadm", append([]string{"upgrade", "plan", k.version}, flags...)...)
}

func (k kubeadmCluster) tryUpgrade(flags ...string) harness.Result {
	k.t.Helper()
	return k.Node(1).Run("", "kubeadm", append([]string{"upgrade", "apply", k.version, "--dry-run", "--yes"}, flags...)...)
}

func TestInstallOnKubeadm(t *testing.T) {
	k := startKubeadm(t)
	c := k.Cluster
	stock, stockCorefile := dnsObjects(c), liveCorefile(c)
	wantExit(t, c.Upstreamsctl("install", "--image", harness.Image, "--dry-run"), 0,
		"2001:db8::52 2001:db8::51 192.0.2.51", "name: UPSTREAMS_REPLACE_FORWARD", "`kubeadm upgrade` refuses")
	wantSameObjects(t, dnsObjects(c), stock)

	load := startLoad(t, c, harness.DNS)
	first := startCtl(t, "install", "--image", harness.Image).until(": image", "waiting")
	wantExit(t, c.Upstreamsctl("install", "--image", harness.Image), 1, "another upstreamsctl is working on this cluster")
	first.kill()
	wantExit(t, c.Upstreamsctl("verify"), 1, "An install has begun and not finished")
	wantExit(t, c.Upstreamsctl("doctor"), 1, "install-undone")
	wantExit(t, c.Upstreamsctl("install"), 0)
	wantExit(t, c.Upstreamsctl("verify"), 0)

	installed, pods := dnsObjects(c), dnsPodNames(c)
	wantExit(t, c.Upstreamsctl("install", "--image", harness.Image), 0)
	wantSameObjects(t, dnsObjects(c), installed)
	if now := dnsPodNames(c); !slices.Equal(now, pods) {
		t.Errorf("the pods %v were replaced by %v", pods, now)
	}
	setLiveCorefile(c, editBetween.Replace(liveCorefile(c)))
	c.Kubectl("-n", dnsNamespace, "annotate", "pods", "-l", dnsPods, "refresh=now") // kubelet would take a minute

	t.Log("kubeadm refuses to upgrade, unless it is kept away from CoreDNS.")
	const upgradesCoreDNS = "name: system:coredns" // a dry run prints the add-on's manifests
	wantExit(t, k.plan(), 1, "[ERROR CoreDNSMigration]", "[ERROR CoreDNSUnsupportedPlugins]")
	wantExit(t, k.tryUpgrade(), 1, "[ERROR CoreDNSMigration]", "[ERROR CoreDNSUnsupportedPlugins]")
	wantExit(t, k.plan(k.documented("upgrade plan VERSION")...), 0)
	if tried := k.tryUpgrade(k.documented("upgrade apply VERSION")...); tried.Status != 0 || strings.Contains(tried.Stdout, upgradesCoreDNS) {
		t.Errorf("want an upgrade of all but CoreDNS, got %s", tried)
	}

	c.AwaitAnswer(harness.DNS, "host.corp.test", "192.0.2.54")
	wantExit(t, c.Upstreamsctl("uninstall", "--dry-run"), 0, "name: UPSTREAMS_REPLACE_FORWARD")
	startCtl(t, "uninstall").until(": image", "waiting").kill()
	wantExit(t, c.Upstreamsctl("uninstall"), 0)
	wantNoInterruption(t, load.Stop(), 4)
	wantAsBeforeButEdited(t, c, stock, stockCorefile)
	wantExit(t, c.Upstreamsctl("uninstall"), 0)

	t.Log("After an uninstall, it needs no flags.")
	wantExit(t, k.plan(), 0)
	wantExit(t, k.tryUpgrade(), 0, upgradesCoreDNS)
}
