//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/coredns-upstreams/internal/ctl/doctor"
	"example.com/coredns-upstreams/internal/ctl/pin"
	"example.com/coredns-upstreams/test/e2e/harness"
	"example.com/coredns-upstreams/test/lab"
)

const (
	monitoring    = "monitoring"
	stackChart    = "testdata/stack"
	exporterChart = stackChart + "/charts/prometheus-node-exporter"
	// placeholder is the dnsConfig of a pin that follows the node.
	placeholder = `{"nameservers":["127.0.0.53"]}`
)

func (p patient) helm(args ...string) {
	p.t.Helper()
	if result := p.Run("", "helm", append(args, "-n", monitoring)...); result.Status != 0 {
		p.t.Fatal(result)
	}
}

// shell runs a printed command from the tests' folder.
func (p patient) shell(command string, blanks ...string) harness.Result {
	p.t.Helper()
	result := p.Run("", "bash", "-eo", "pipefail", "-c", `PATH=$0:$PATH; `+strings.NewReplacer(blanks...).Replace(command), filepath.Dir(harness.UpstreamsctlPath()))
	if result.Status != 0 {
		p.t.Fatal(result)
	}
	return result
}

func (p patient) dnsOf(workload string) string {
	p.t.Helper()
	return p.Kubectl("-n", monitoring, "get", workload, "-o", "jsonpath={..dnsPolicy} {..dnsConfig}")
}

func (p patient) wantDNS(workload string, parts ...string) {
	p.t.Helper()
	for _, part := range parts {
		if got := p.dnsOf(workload); !strings.Contains(got, part) {
			p.t.Errorf("%s has %s, want %s", workload, got, part)
		}
	}
}

func (p patient) wantFollowing(workload string) {
	p.t.Helper()
	p.wantDNS(workload, "None", placeholder)
	if mounts := p.Kubectl("-n", monitoring, "get", workload, "-o", "jsonpath={..mountPath}"); !strings.Contains(mounts, "/etc/resolv.conf") {
		p.t.Errorf("%s has only the mounts %q", workload, mounts)
	}
}

func (p patient) awaitWarned(selector string, pods int) {
	p.t.Helper()
	p.Eventually(fmt.Sprintf("%d warnings about %s", pods, selector), func() error {
		if warned := p.Warned(monitoring, selector); len(warned) != pods {
			return fmt.Errorf("about %q", warned)
		}
		return nil
	})
}

// pinPlan is what pin --all would do, by the workloads' names.
func (p patient) pinPlan() map[string]pin.Item {
	p.t.Helper()
	var plan pin.Plan
	lab.Must(p.t, json.Unmarshal([]byte(p.shell("upstreamsctl pin --all --dry-run -o json").Stdout), &plan))
	items := map[string]pin.Item{}
	for _, item := range plan.Items {
		items[item.Name] = item
	}
	return items
}

func TestK3sInstallEndsEveryWarning(t *testing.T) {
	k := startK3s(t, "k3s", quickManifest(harness.K3s), harness.DNS)
	p := patient{k.Cluster, t}
	const exporter, selector = "daemonset/exporter", "release=exporter"
	p.helm("install", "exporter", exporterChart)
	p.awaitWarned(selector, 3)
	stock := p.dnsOf(exporter)

	t.Log("One command, the one that doctor starts with.")
	p.awaitFinding("unreachable-resolvers", "only one of its three resolvers, 192.0.2.51")
	wantExit(t, p.Upstreamsctl("doctor"), 1, "Start here")
	var report doctor.Report
	lab.Must(t, json.Unmarshal([]byte(p.Upstreamsctl("doctor", "-o", "json").Stdout), &report))
	if report.Start.Findings != len(report.Findings) {
		t.Errorf("%+v leaves some of %d findings", report.Start, len(report.Findings))
	}
	p.shell(report.Start.Command, "k3s install --ssh SERVER", strings.Join(k.args("install"), " "), "IMAGE", harness.Image)
	wantExit(t, p.Upstreamsctl("doctor"), 0, "No findings.")
	if warned := p.Warned("", ""); len(warned) > 0 {
		t.Errorf("kubelet still warns about %q", warned)
	}
	p.wantFollowing(exporter)

	t.Log("A helm upgrade works, and keeps the pin.")
	p.helm("upgrade", "exporter", exporterChart, "--set", "podAnnotations.new=one")
	p.AwaitRollout(monitoring, exporter)
	p.wantFollowing(exporter)
	p.awaitWarned(selector, 0)
	wantExit(t, p.Upstreamsctl("pin", "--all"), 0, "keep", "0 changed")

	t.Log("Unpin restores.")
	wantExit(t, p.Upstreamsctl("unpin"), 0, "1 changed")
	if got := p.dnsOf(exporter); got != stock || strings.Contains(p.Kubectl("-n", monitoring, "get", exporter, "-o", "yaml", "--show-managed-fields"), "upstreams") {
		t.Errorf("got %s, want %s and no trace of the pin", got, stock)
	}
	p.awaitWarned(selector, 3)

	t.Log("The chart can take a pin over, without a conflict.")
	wantExit(t, p.Upstreamsctl("pin", "--all"), 0, "1 changed")
	values := p.shell("helm get manifest exporter -n monitoring | upstreamsctl pin --nameserver 192.0.2.97,192.0.2.98,192.0.2.99 -o helm-values").Stdout
	p.helm("upgrade", "exporter", exporterChart, "-f", writeTemp(t, "pin.yaml", values))
	wantExit(t, p.Upstreamsctl("unpin"), 0, "1 changed") // the mount, which hid the chart's list
	p.wantDNS(exporter, "192.0.2.97")
	if volumes := p.Kubectl("-n", monitoring, "get", exporter, "-o", "jsonpath={..volumes[*].name}"); volumes != "proc" {
		t.Errorf("it has the volumes %s", volumes)
	}
	p.cure("stale-pin", "pins 192.0.2.97 192.0.2.98 192.0.2.99", "CHART", absolute(t, exporterChart))
	p.wantFollowing(exporter)
}

func absolute(t *testing.T, path string) string {
	path, err := filepath.Abs(path)
	lab.Must(t, err)
	return path
}

// inheriting is a workload whose one pod gets its node's resolvers.
func inheriting(kind, name, metadata, dns string) string {
	return fmt.Sprintf(`---
{apiVersion: apps/v1, kind: %s, metadata: {name: %s, namespace: monitoring, %s}, spec: {
  selector: {matchLabels: {app: %[2]s}}, template: {metadata: {labels: {app: %[2]s}}, spec: {
    %[4]s, terminationGracePeriodSeconds: 1, containers: [{name: idle, image: "%[5]s"}]}}}}
`, kind, name, metadata, dns, harness.ClientImage)
}

const nightly = `---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly, namespace: monitoring}, spec: {schedule: "0 0 29 2 *",
  jobTemplate: {spec: {template: {spec: {hostNetwork: true, restartPolicy: Never, containers: [{name: idle, image: "localhost/client:e2e"}]}}}}}}
`

func TestPinAllLeavesOwnersTheirFields(t *testing.T) {
	p := patient{harness.New(t), t}
	static := p.Node(3)
	p.runStaticPod(static)
	t.Setenv("HELM_DATA_HOME", t.TempDir())
	p.helm("plugin", "install", "../../deploy/helm/plugin")
	apply := func(manager, manifest string) {
		wantExit(t, p.Run(manifest, "kubectl", "apply", "--server-side", "--field-manager", manager, "-f", "-"), 0)
	}
	const flux = "labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: flux-system}"
	silentFlux := inheriting("Deployment", "flux-silent", flux, "hostNetwork: true")
	apply("kustomize-controller", silentFlux+inheriting("Deployment", "flux-sets", flux, "hostNetwork: true, dnsPolicy: Default"))
	p.Apply(nightly + inheriting("StatefulSet", "plain", "", "hostNetwork: true, dnsPolicy: Default") +
		inheriting("Deployment", "operated", "labels: {app.kubernetes.io/managed-by: some-operator}", "hostNetwork: true"))
	p.helm("install", "stack", stackChart, "--set", "prometheus-node-exporter.dnsPolicy=Default")
	p.helm("install", "unknown", exporterChart, "--server-side=false", "--set", "dnsPolicy=ClusterFirst,chartLabel=other-1.0.0")
	p.helm("install", "helm3", exporterChart, "--server-side=false")

	want := map[string]pin.Action{
		"flux-silent": pin.Pin, "plain": pin.Pin, "nightly": pin.Pin, "helm3": pin.Pin,
		"flux-sets": pin.Leave, "operated": pin.Leave, "stack": pin.Leave, "unknown": pin.Leave, "static-node3": pin.Leave,
	}
	var plan map[string]pin.Item
	p.awaitWarned("release", 9)
	p.Eventually("every warning", func() error {
		plan = p.pinPlan()
		for name, action := range want {
			if plan[name].Action != action {
				return fmt.Errorf("%s: got %+v, want %s", name, plan[name], action)
			}
		}
		return nil
	})
	const all = "deployments,daemonsets,statefulsets,cronjobs"
	before := p.dnsOf(all)
	wantExit(t, p.Upstreamsctl("pin", "--all", "--dry-run"), 0, "4 would change, 5 would be left")
	if got := p.dnsOf(all); got != before {
		t.Errorf("a dry run has made %s of %s", got, before)
	}
	wantExit(t, p.Upstreamsctl("pin", "--all"), 1, "4 changed, 5 left", "Flux's Kustomization flux-system/apps", "the next kubectl apply undoes")

	t.Log("The owners' next runs keep those pins.")
	apply("kustomize-controller", silentFlux)
	p.helm("upgrade", "helm3", exporterChart, "--server-side=false")
	for _, workload := range []string{"deployment/flux-silent", "daemonset/helm3", "statefulset/plain", "cronjob/nightly"} {
		p.wantFollowing(workload)
	}
	wantExit(t, p.Upstreamsctl("unpin"), 0, "4 changed")
	if got := p.dnsOf(all); got != before {
		t.Errorf("after unpin:\n%s\nwant\n%s", got, before)
	}

	t.Log("The printed changes end the other warnings.")
	for name, chart := range map[string]string{"stack": stackChart, "unknown": exporterChart} {
		p.shell(plan[name].Advice[0].Command, "CHART", chart)
		p.AwaitRollout(monitoring, "daemonset/"+name)
		p.wantFollowing("daemonset/" + name)
		p.awaitWarned("release="+name, 0)
	}
	folder := t.TempDir()
	lab.WriteFile(t, filepath.Join(folder, "base.yaml"), inheriting("Deployment", "flux-sets", flux, "hostNetwork: true, dnsPolicy: Default"))
	lab.WriteFile(t, filepath.Join(folder, "patch.yaml"), "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: flux-sets, namespace: monitoring}\n"+
		"spec:\n  template:\n    spec:"+strings.ReplaceAll("\n"+plan["flux-sets"].Advice[0].YAML, "\n", "\n      "))
	lab.WriteFile(t, filepath.Join(folder, "kustomization.yaml"), "resources: [base.yaml]\npatches: [{path: patch.yaml}]\n")
	apply("kustomize-controller", p.Kubectl("kustomize", folder))
	p.wantFollowing("deployment/flux-sets")

	static.MustRun("bash", "-ec", plan["static-node3"].Advice[0].Command)
	t.Cleanup(func() { static.MustRun("rm", "/etc/kubelet-resolv.conf") })
	static.RestartKubelet("--pod-manifest-path=/run/static", "--resolv-conf=/etc/kubelet-resolv.conf")
	p.Eventually("the static pod's warning to end", func() error {
		if item, warns := p.pinPlan()["static-node3"]; warns {
			return fmt.Errorf("%+v", item)
		}
		return nil
	})
}

// The values must give the very DaemonSet that pin would.
func TestPinValuesRenderThePin(t *testing.T) {
	samples, _ := filepath.Glob(filepath.Join(os.Getenv("SAMPLES"), "charts", "*prometheus*"))
	if len(samples) == 0 {
		t.Log("only the stand-ins: $SAMPLES/charts has neither prometheus-node-exporter nor kube-prometheus-stack")
	}
	p := patient{harness.New(t), t}
	for _, chart := range slices.Concat([]string{stackChart, exporterChart}, samples) {
		for flags, part := range map[string]string{"": "/etc/resolv.conf", "--nameserver 192.0.2.53 --search corp.test --option ndots:2": `"value":"2"`} {
			const dns = ` | kubectl patch --local -f - -p {} --type merge -o jsonpath='{..dnsPolicy}{..dnsConfig}{..volumes[?(@.name=="upstreams-node-resolv-conf")]}{..volumeMounts[?(@.name=="upstreams-node-resolv-conf")]}'`
			render, pinIt := "helm template m "+chart, " | upstreamsctl pin "+flags
			values := writeTemp(t, "values.yaml", p.shell(render+pinIt+" -o helm-values").Stdout)
			got, want := p.shell(render+" -f "+values+dns).Stdout, p.shell(render+pinIt+dns).Stdout
			if got != want || !strings.Contains(got, part) {
				t.Errorf("%s: got %s, want %s", chart, got, want)
			}
		}
	}
}

func TestPinKeepsToItsNamespaceAndToKubeletsSearchList(t *testing.T) {
	p := patient{harness.New(t), t}
	p.ReplaceFile(harness.KubeletResolvConf, "search a.test my_site.test\n"+harness.ResolvConf("192.0.2.51", "192.0.2.52", "192.0.2.53", "192.0.2.54"))
	// It has the label of kubespray's manifests, and no add-on manager runs.
	manifest := inheriting("Deployment", "app", "labels: {addonmanager.kubernetes.io/mode: Reconcile}", "dnsPolicy: Default, dnsConfig: {searches: [own.test, a.test]}")
	p.Apply(manifest + strings.Replace(manifest, "namespace: monitoring", "namespace: kube-system", 1))
	p.awaitWarned("app=app", 1)
	awaitDNSConfigForming(p.Cluster, dnsNamespace, "app=app")
	wantPolicies := func(want string) {
		t.Helper()
		if got := p.Kubectl("get", "deployments", "-A", "--field-selector", "metadata.name=app", "-o", "jsonpath={..dnsPolicy}"); got != want {
			t.Errorf("kube-system and monitoring have %s, want %s", got, want)
		}
	}
	searchLine := func() string {
		p.AwaitRollout(monitoring, "deployment/app")
		_, rest, _ := strings.Cut(p.Kubectl("-n", monitoring, "exec", p.Pods(monitoring, "app=app")[0].Name, "--", "/coredns", "resolv-conf"), "search ")
		line, _, _ := strings.Cut(rest, "\n")
		return line
	}
	kubelets := searchLine()

	pinAll := []string{"pin", "--all", "--resolv-conf", harness.KubeletResolvConf}
	wantExit(t, p.Upstreamsctl(append(pinAll, "-n", monitoring)...), 0, "1 changed, 0 left")
	wantPolicies("Default None")
	if got := searchLine(); got != kubelets || got != "a.test my_site.test own.test" {
		t.Errorf("the pinned pod searches %q, and kubelet gave it %q", got, kubelets)
	}
	wantExit(t, p.Upstreamsctl(pinAll...), 0, "1 changed, 0 left")
	wantExit(t, p.Upstreamsctl("unpin", "-n", monitoring), 0, "1 changed")
	wantPolicies("None Default")
}
