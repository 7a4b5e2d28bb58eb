package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"example.com/coredns-upstreams/test/lab"
)

const (
	stockK3s     = "../../deploy/inputs/k3s.yaml"
	fluxRelease  = "../../deploy/inputs/helmrelease.yaml"
	nodeExporter = "../../deploy/inputs/node-exporter.yaml"
)

type manifestRun struct {
	stdout, stderr string
	status         int
}

func runOnManifests(t *testing.T, stdin string, args ...string) manifestRun {
	t.Helper()
	var stdout, stderr strings.Builder
	status := run(t.Context(), args, strings.NewReader(stdin), &stdout, &stderr)
	return manifestRun{stdout.String(), stderr.String(), status}
}

func patchArgs(more ...string) []string {
	return slices.Concat([]string{"patch", "--image", "registry.example/dns:1", "--nameserver", "192.0.2.1"}, more)
}

func scratchFile(t *testing.T, content string) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestPatchAndPinRefuse(t *testing.T) {
	for _, test := range []struct {
		args   []string
		stdin  string
		status int
		want   string
	}{
		{[]string{"patch", stockK3s}, "", exitUsage, "--image"},
		{[]string{"patch", stockK3s, "--image", "a b"}, "", exitUsage, "not an image reference"},
		{[]string{"patch", stockK3s, "--image", "a"}, "", exitFailure, "k3s.yaml:59: Deployment kube-system/coredns: it needs nameservers"},
		{patchArgs(stockK3s, "--step", "all"), "", exitUsage, "want drain, image or plugin"},
		{patchArgs(stockK3s, "--nameserver", "192.0.2.2,192.0.2.3,192.0.2.4"), "", exitUsage, "at most 3"},
		{patchArgs(stockK3s, "--nameserver", "none"), "", exitUsage, "addresses or none"},
		{[]string{"pin", "--all", "--nameserver", "none"}, "", exitUsage, "upstreamsctl unpin"},
		{patchArgs(stockK3s, "--nameserver", "192.0.2.2:53"), "", exitUsage, "without a port"},
		{patchArgs(stockK3s, "--host-file", "resolv.conf"), "", exitUsage, "absolute path"},
		{patchArgs(stockK3s, "--host-file", "/etc/{$HOME}"), "", exitUsage, "cannot hold"},
		{patchArgs(stockK3s, "--host-file", "/etc/a\nlog"), "", exitUsage, "cannot hold"},
		{patchArgs(stockK3s, "--host-file", "//"), "", exitUsage, "absolute path"},
		{patchArgs(stockK3s, "--no-resolver"), "", exitUsage, "no-resolver"},
		{patchArgs(fluxRelease, "--overlay", scratchFile(t, "{apiVersion: apps/v1, kind: Deployment, metadata: {name: coredns}}")), "", exitFailure, "cannot change it"},
		{patchArgs(fluxRelease, "-o", "helm-values"), "", exitFailure, "leave out -o"},
		{patchArgs(), "a: 1\nb: [" + strings.Repeat("1,", 4<<20), exitFailure, "stdin:2: the file is packed with more than 500000"},
		{patchArgs(stockK3s, "--diff", "-o", "strategic"), "", exitUsage, "diff"},
		{patchArgs(stockK3s, "--object", "deployment/coredns"), "", exitUsage, "needs -o strategic"},
		{patchArgs(stockK3s, "-o", "strategic", "--object", "deployment/dns"), "", exitFailure, "names 0"},
		{patchArgs(stockK3s, "-o", "rke2", "--overlay", "x"), "", exitUsage, "cannot carry"},
		{patchArgs("no-such-file"), "", exitFailure, "no-such-file"},
		{patchArgs("-"), "", exitFailure, "stdin: nothing to change"},
		{patchArgs(), "a: 1\nb: [\x1b", exitFailure, "stdin:2: not valid YAML"},
		{patchArgs(nodeExporter), "", exitFailure, "no workload runs CoreDNS"},
		{[]string{"pin", nodeExporter, "-o", "rke2"}, "", exitUsage, "manifests, strategic"},
		{[]string{"pin", nodeExporter, "--resolv-conf", scratchFile(t, "# none\n")}, "", exitFailure, "lists no nameserver"},
		{[]string{"pin", nodeExporter, "--resolv-conf", scratchFile(t, "nameserver 127.0.0.53\n")}, "", exitFailure, "127.0.0.53 is loopback"},
	} {
		got := runOnManifests(t, test.stdin, test.args...)
		if got.status != test.status || got.stdout != "" || !strings.Contains(got.stderr, test.want) {
			t.Errorf("%q: got %+v, want status %d, no output and %q", test.args, got, test.status, test.want)
		}
	}
}

func TestPatchingAgainSucceedsAndChangesNothing(t *testing.T) {
	once := runOnManifests(t, "", patchArgs(stockK3s)...)
	if once.status != exitFine || strings.Count(once.stderr, "note: ") != 1 {
		t.Fatalf("%+v", once)
	}
	for form, want := range map[string]string{
		"-o manifests": once.stdout,
		"--diff":       "",
		"-o strategic": "",
		"-o strategic --object Deployment/coredns": "{}\n",
	} {
		got := runOnManifests(t, once.stdout, patchArgs(strings.Fields(form)...)...)
		if got != (manifestRun{want, "note: stdin is up to date\n", exitFine}) {
			t.Errorf("%s: %+v", form, got)
		}
	}
}

func TestPatchSaysWhichFileLeads(t *testing.T) {
	args := []string{"patch", stockK3s, "--image", "dns:1", "--resolv-conf", scratchFile(t, "nameserver 192.0.2.1\n")}
	if got := runOnManifests(t, "", args...).stderr; !strings.Contains(got, "/etc/resolv.conf will lead") || !strings.Contains(got, "--host-file") {
		t.Errorf("got %q", got)
	}
	if got := runOnManifests(t, "", append(args, "--host-file", "/etc/k8s.conf")...); got.stderr != "" || got.status != exitFine {
		t.Errorf("with --host-file: %+v", got)
	}
}

func TestThePatchForAHelmReleaseHoldsOnlyItsNewValues(t *testing.T) {
	got := runOnManifests(t, "", patchArgs(fluxRelease, "-o", "strategic")...)
	if !strings.Contains(got.stdout, "kind: HelmRelease\nmetadata:\n  name: coredns\n") || !strings.Contains(got.stdout, "extraVolumes:") || strings.Contains(got.stdout, "replicaCount") {
		t.Errorf("%+v", got)
	}
}

func TestPatchNamesTheCommandForWhatAnotherToolRenders(t *testing.T) {
	for input, render := range map[string]string{
		"replicaCount: 2":               "helm template coredns CHART -f VALUES",
		"helmCharts: [{name: coredns}]": "kustomize build --enable-helm FOLDER",
		"{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization, resources: [a.yaml]}": "kubectl kustomize FOLDER",
		"{apiVersion: argoproj.io/v1alpha1, kind: Application, spec: {source: {chart: coredns}}}": "argocd app manifests NAME",
		"{apiVersion: helm.cattle.io/v1, kind: HelmChartConfig, metadata: {name: rke2-coredns}}":  "rke2-coredns-rke2-coredns -o yaml",
	} {
		got := runOnManifests(t, input, patchArgs()...)
		if got.status != exitFailure || got.stdout != "" || !strings.Contains(got.stderr, render+" | upstreamsctl patch FLAGS -o ") {
			t.Errorf("%s: got %+v\nwant %s", input, got, render)
		}
	}
}

// k3s install without a cluster stands for both installs, which share their flags.
func TestOtherSpellingsOfFlags(t *testing.T) {
	for other, usual := range map[string]string{
		"--nameserver none":                         "--no-resolver",
		"--node-agent only --nameserver 192.0.2.1":  "--node-agent=only --nameserver 192.0.2.1",
		"--node-agent false --nameserver 192.0.2.1": "--node-agent=false --nameserver 192.0.2.1",
	} {
		stock, err := os.ReadFile(stockK3s)
		lab.Must(t, err)
		for _, command := range []string{"patch", "post-render", "k3s install --no-wait --dry-run --from " + stockK3s + " --manifests-dir " + t.TempDir()} {
			with := func(flags string) manifestRun {
				return runOnManifests(t, string(stock), strings.Fields(command+" --image dns:1 "+flags)...)
			}
			if got, want := with(other), with(usual); got != want || got.status != exitFine {
				t.Errorf("%s %s: got %+v\nwant %+v", command, other, got, want)
			}
		}
	}
}

func TestAForwardWithAnAddressIsPatched(t *testing.T) {
	stock, err := os.ReadFile(stockK3s)
	lab.Must(t, err)
	in := strings.Replace(string(stock), "forward . /etc/resolv.conf", "forward . /etc/resolv.conf 192.0.2.9", 1)
	for step, want := range map[string]string{"image": "forward . /etc/resolv.conf 192.0.2.9", "plugin": "upstreams . /host/etc/k8s.conf auto 192.0.2.9 {"} {
		got := runOnManifests(t, in, patchArgs("--step", step, "--host-file", "/etc/k8s.conf")...)
		if got.stderr != "" || !strings.Contains(got.stdout, want) || !strings.Contains(got.stdout, "mountPath: /host/etc/resolv.conf") {
			t.Errorf("%s: got %+v", step, got)
		}
	}
}

func TestReportedInputsArePatched(t *testing.T) {
	dir := lab.Samples(t)
	for name, want := range map[string]string{"command-without-slash.yaml": "/coredns]", "helmrelease.yaml": "\n    extraVolumes:"} {
		got := runOnManifests(t, "", patchArgs(filepath.Join(dir, "reports", name))...)
		if got.status != exitFine || !strings.Contains(strings.ReplaceAll(got.stdout, `"`, ""), want) {
			t.Errorf("%s: no %q in %+v", name, want, got)
		}
	}
}

func TestDrainNeedsNoImageAndNoResolvers(t *testing.T) {
	got := runOnManifests(t, "", "patch", stockK3s, "--step", "drain", "--diff")
	var changed []string
	for _, line := range strings.Split(got.stdout, "\n")[min(2, len(got.stdout)):] {
		if strings.HasPrefix(line, "+") || strings.HasPrefix(line, "-") {
			changed = append(changed, line[:1]+strings.TrimSpace(line[1:]))
		}
	}
	if want := []string{"-health", "+health {", "+lameduck 5s", "+}", "-maxUnavailable: 1", "+maxUnavailable: 0"}; !slices.Equal(changed, want) {
		t.Errorf("changed %q, want %q\n%s", changed, want, got.stderr)
	}
}

func TestPinReportsTheBadLinesOfAResolverFile(t *testing.T) {
	file := scratchFile(t, "\ufeffnameserver 192.0.2.300\r\nnameserver 192.0.2.1\r\n")
	got := runOnManifests(t, "", "pin", nodeExporter, "--resolv-conf", file)
	if !strings.Contains(got.stderr, file+`:1: "192.0.2.300" is not an IP address`) || !strings.HasSuffix(got.stdout, "nameservers:\n        - 192.0.2.1\n      dnsPolicy: None\n") {
		t.Errorf("%+v", got)
	}
}

func TestOneSignalEndsPatchAndPin(t *testing.T) {
	const asMain = "UPSTREAMSCTL_TEST_ARGS"
	if args := os.Getenv(asMain); args != "" {
		os.Args = strings.Fields("upstreamsctl " + args)
		main()
	}
	for _, args := range []string{"patch --step drain", "pin"} {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), asMain+"="+args)
		stdin, err := cmd.StdinPipe()
		lab.Must(t, err)
		lab.Must(t, cmd.Start())
		// This is more than a pipe holds, so the command is reading when the write returns.
		_, err = stdin.Write([]byte(strings.Repeat("\n", 2<<20)))
		lab.Must(t, err)
		lab.Must(t, cmd.Process.Signal(syscall.SIGTERM))
		lab.Must(t, stdin.Close())
		if err := cmd.Wait(); cmd.ProcessState.Exited() {
			t.Errorf("%s ran to its end: %v", args, err)
		}
	}
}
