//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

	"example.com/coredns-upstreams/internal/ctl/check"
	"example.com/coredns-upstreams/test/e2e/harness"
	"example.com/coredns-upstreams/test/e2e/standin"
)

func TestPolicyInstallOutlastsK3s(t *testing.T) {
	c := harness.New(t)
	p, k, manifest := patient{c, t}, k3sLab{c, standin.New(t, c, "k3s"), t}, harness.Manifest(harness.K3s)
	for range 2 {
		server := k.Add(manifest)
		server.Start()
		server.StopSSH()
	}
	c.AddNodeHosts()
	c.AwaitRollout(dnsNamespace, "deployment/coredns")
	c.AwaitAnswer(harness.DNS, "", "")
	p.helm("install", "exporter", exporterChart)
	p.awaitWarned("release=exporter", 3)
	awaitDNSConfigForming(c, dnsNamespace, dnsPods)
	stock, folders := p.ownersObjects(), k.folders(true)
	if fix := p.awaitFinding(check.DNSConfigForming, "deployment/coredns").Fixes[0]; !strings.HasPrefix(fix.Command, "upstreamsctl install --image") {
		t.Errorf("doctor says %+v", fix)
	}

	load := startLoad(t, c, harness.DNS)
	wantExit(t, c.Upstreamsctl("install", "--image", harness.Image, "--pin-all"), 0, "every check has passed")
	p.wantPods(harness.Image)
	p.wantVerdict()
	if warned := p.Warned("", ""); len(warned) > 0 {
		t.Errorf("kubelet warns about %v", warned)
	}
	wantSameObjects(t, p.ownersObjects(), stock)
	k.wantFolders(true, folders)
	wantFollowsTheNode(t, c)
	wantExit(t, c.Upstreamsctl("k3s", "status"), 0, "needs nothing on the servers")

	t.Log("An unseeded server joins, and another restarts.")
	pods, images := dnsPodNames(c), p.watchNewPods()
	k.Add(manifest).Start()
	k.Servers[0].Start()
	if now := dnsPodNames(c); !slices.Equal(now, pods) {
		t.Errorf("the pods %v were replaced by %v", pods, now)
	}

	t.Log("k3s ships another image, another argument and another Corefile.")
	const shipped = "localhost/mirrored-coredns-coredns:1.14.9"
	for _, server := range k.Servers {
		server.Stock = strings.NewReplacer(harness.StockImage, shipped, "args: [", "args: [-quiet, ",
			"        cache 30\n", "        cache 30\n        template IN A new.test {\n            answer \"{{ .Name }} 5 IN A 192.0.2.99\"\n        }\n").Replace(manifest)
		server.Start()
	}
	c.AwaitRollout(dnsNamespace, "deployment/coredns")
	c.AwaitAnswer(harness.DNS, "new.test", "192.0.2.99")
	if args, got := c.Pods(dnsNamespace, dnsPods)[0].Spec.Containers[0].Args, images(); args[0] != "-quiet" || !slices.Equal(got, []string{harness.Image}) {
		t.Errorf("the new pods have %v and %v", got, args)
	}
	p.wantVerdict()
	p.awaitHealth()

	c.TagImage(harness.StockImage, shipped)
	wantExit(t, c.Upstreamsctl("uninstall"), 0, "CoreDNS runs without upstreams")
	wantNoInterruption(t, load.Stop(), 3)
	p.wantPods(shipped)
	if left := dnsObjects(c) + p.policies(); strings.Contains(left, "upstreams") || !strings.Contains(left, `"maxSurge":"25%","maxUnavailable":1`) {
		t.Errorf("the uninstall has left\n%s", left)
	}
}

func TestPolicyInstallOnKubeadm(t *testing.T) {
	k := startKubeadm(t)
	c, p := k.Cluster, patient{k.Cluster, t}
	stock, owners := dnsObjects(c), p.ownersObjects()
	dryRun := c.Upstreamsctl("install", "--image", harness.Image, "--dry-run")
	wantExit(t, dryRun, 0, "+kind: MutatingAdmissionPolicy", `image: "`+harness.Image)
	wantNone(t, dryRun, "`kubeadm upgrade` refuses")
	wantExit(t, c.Upstreamsctl("install", "--image", harness.Image, "--dry-run", "--policy=false"), 0, "`kubeadm upgrade` refuses")
	p.wantStock(stock)

	t.Log("A killed install is reported, and finished by the next.")
	load := startLoad(t, c, harness.DNS)
	startCtl(t, "install", "--image", harness.Image).until("replacing pod", "waiting").kill()
	wantExit(t, c.Upstreamsctl("verify"), 1, "An install has begun and not finished")
	wantExit(t, c.Upstreamsctl("install"), 0, "every check has passed")
	p.wantPods(harness.Image)
	wantSameObjects(t, p.ownersObjects(), owners)

	pods, policies := dnsPodNames(c), p.policies()
	wantExit(t, c.Upstreamsctl("install", "--dry-run"), 0, "Nothing would change")
	wantExit(t, c.Upstreamsctl("install"), 0)
	wantExit(t, c.Upstreamsctl("install", "--policy=false"), 1, "run `upstreamsctl uninstall` first")
	wantExit(t, k.plan(), 0)
	wantExit(t, k.tryUpgrade(), 0, "name: system:coredns")
	k.phase("addon", "coredns")
	c.AwaitRollout(dnsNamespace, "deployment/coredns")
	wantSameObjects(t, p.policies(), policies)
	if now := dnsPodNames(c); !slices.Equal(now, pods) {
		t.Errorf("the pods %v were replaced by %v", pods, now)
	}
	p.wantVerdict()
	wantNone(t, c.Upstreamsctl("doctor"), "kubeadm upgrade")

	startCtl(t, "uninstall").until("replacing pod", "waiting").kill()
	wantExit(t, c.Upstreamsctl("uninstall"), 0)
	wantNoInterruption(t, load.Stop(), 2)
	p.wantStock(stock)
	p.wantPods(k.Kubectl("-n", dnsNamespace, "get", "deployment/coredns", "-o", "jsonpath={..image}"))
}

func TestPolicyInstallBesideHelm(t *testing.T) {
	p := patient{harness.New(t), t}
	values := writeTemp(t, "values.yaml", strings.Replace(ownValues, "replicaCount: 2", "replicaCount: 1", 1))
	upgrade := func(flags ...string) {
		t.Helper()
		wantExit(t, p.Run("", "helm", append([]string{"upgrade", "--install", "coredns", coreDNSChart(), "-n", dnsNamespace, "-f", values}, flags...)...), 0)
		p.AwaitRollout(dnsNamespace, "deployment/coredns")
	}
	p.Apply(harness.RBAC())
	upgrade()
	p.AwaitAnswer(harness.DNS, "", "")
	load := startLoad(t, p.Cluster, harness.DNS)
	wantExit(t, p.Upstreamsctl("install", "--image", harness.Image, "--node-agent"), 0, "every check has passed")
	wantAgents(t, p.Cluster, harness.Image, p.Nodes()...)

	upgrade("--set", "env[0].name=OWN,env[0].value=changed")
	p.wantPods(harness.Image)
	if env := p.Kubectl("-n", dnsNamespace, "get", "pods", "-l", dnsPods, "-o", "jsonpath={..env}"); !strings.Contains(env, "changed") {
		t.Errorf("the pod has %s", env)
	}
	p.wantVerdict()

	t.Log("An interrupted upgrade is rolled back, the agent's too.")
	p.TagImage(harness.Image, nextImage)
	policies := p.policies()
	startCtl(t, "install", "--image", nextImage).until("replacing pod", "waiting").kill()
	wantExit(t, p.Upstreamsctl("install", "--rollback"), 0)
	wantSameObjects(t, p.policies(), policies)
	p.wantPods(harness.Image)
	wantAgents(t, p.Cluster, harness.Image, p.Nodes()...)
	p.wantVerdict()

	wantExit(t, p.Upstreamsctl("uninstall"), 0, "the node agent goes too")
	wantAgents(t, p.Cluster, "")
	upgrade("--set", "rollingUpdate.maxUnavailable=0")
	wantNoInterruption(t, load.Stop(), 4)
	p.wantPods(harness.StockImage)
}
