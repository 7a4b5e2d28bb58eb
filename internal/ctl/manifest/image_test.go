package manifest

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

const (
	usualExclude = "UPSTREAMS_EXCLUDE=10.43.0.10,169.254.25.10,169.254.20.10"
	replacing    = "UPSTREAMS_REPLACE_FORWARD=1"
)

func wantEnv(t *testing.T, c CoreDNS, want ...string) {
	t.Helper()
	var got []string
	for _, entry := range c.container().Env {
		got = append(got, entry.Name+"="+entry.Value)
	}
	if !slices.Equal(got, want) {
		t.Errorf("env %q\nwant %q", got, want)
	}
}

func withEnv(t *testing.T, entries string) string {
	return stock(t, stockArgs, stockArgs+"\n        env: ["+entries+"]")
}

func TestTheImageStepSetsTheEnvironment(t *testing.T) {
	for name, test := range map[string]struct {
		in        string
		hostFiles []string
		want      []string
		note      string
	}{
		"stock":      {in: stock(t), want: []string{replacing, usualExclude}},
		"host files": {in: stock(t), hostFiles: []string{"/etc/a b", "/opt/$(HOME)/"}, want: []string{replacing, "UPSTREAMS_FILES=/host/etc/a b:/host/opt/$$(HOME)/resolv.conf", usualExclude}},
		"the user's own": {
			in:   withEnv(t, "{name: OWN, value: x}, {name: UPSTREAMS_REPLACE_FORWARD, value: '0'}, {name: UPSTREAMS_EXCLUDE, value: '10.43.0.10 192.0.2.0/24'}"),
			want: []string{"OWN=x", replacing, "UPSTREAMS_EXCLUDE=10.43.0.10,192.0.2.0/24,169.254.25.10,169.254.20.10"},
			note: `was "0", and the step image turns it on`,
		},
		"from a ConfigMap": {
			in:   withEnv(t, "{name: UPSTREAMS_EXCLUDE, valueFrom: {configMapKeyRef: {name: a, key: b}}}"),
			want: []string{replacing, "UPSTREAMS_EXCLUDE="}, note: "make sure that it holds 10.43.0.10,",
		},
	} {
		t.Run(name, func(t *testing.T) {
			opts := testOptions
			opts.HostFiles = test.hostFiles
			result := patch(t, test.in, opts, Image)
			c := onlyCoreDNS(t, result.Stream)
			wantEnv(t, c, test.want...)
			wantNote(t, result.Notes, test.note)
			if !c.ReplacesForward() || c.Applied(Plugin) || result.EtcLeads != (test.hostFiles == nil) {
				t.Errorf("EtcLeads is %v for\n%s", result.EtcLeads, result.Bytes())
			}
			checkChanges(t, parse(t, test.in), result.Stream)
		})
	}
}

func TestThePluginStepSpellsOutTheEnvironment(t *testing.T) {
	opts := testOptions
	opts.HostFiles, opts.ClusterDNS = []string{"/etc/$$ b"}, addrs("192.0.2.99")
	imaged := string(patch(t, stock(t), opts, Image).Bytes())
	got, want := patch(t, imaged, Options{Image: opts.Image}, Plugin), patch(t, stock(t), opts, Plugin)
	if !sameObjects(got.Stream, want.Stream) {
		t.Errorf("without the flags:\n%s", Diff(want.Stream, got.Stream))
	}

	edited := strings.Replace(string(got.Bytes()), "exclude 10.43.0.10 192.0.2.99", "exclude 10.43.0.10", 1)
	if c := onlyCoreDNS(t, patch(t, edited, Options{Image: opts.Image}, Plugin).Stream); strings.Contains(c.Corefile, "192.0.2.99") {
		t.Errorf("an edit was undone:\n%s", c.Corefile)
	}

	_, err := Patch(parse(t, withEnv(t, "{name: UPSTREAMS_EXCLUDE, value: 192.0.2.0/24}")), testOptions, Plugin)
	if err == nil || !strings.Contains(err.Error(), `"192.0.2.0/24"`) {
		t.Errorf("a range would be dropped: %v", err)
	}
}

func TestAReleasedManifestGetsNewDefaultsWithANewImage(t *testing.T) {
	released := readFile(t, "testdata/released.yaml")
	for _, step := range Steps {
		if !onlyCoreDNS(t, parse(t, released)).Applied(step) {
			t.Errorf("it seems to lack the step %s", step)
		}
	}
	same := patch(t, released, Options{Image: "registry.example/dns:0", HostFiles: []string{"/etc/k8s/resolv.conf"}}, Plugin)
	if diff := Diff(parse(t, released), same.Stream); diff != "" || len(same.Notes) > 0 {
		t.Errorf("with its own image: %q\n%s", same.Notes, diff)
	}
	c := onlyCoreDNS(t, patch(t, released, Options{Image: "registry.example/dns:1"}, Plugin).Stream)
	wantEnv(t, c, replacing, "UPSTREAMS_FILES=/host/etc/k8s/resolv.conf", "UPSTREAMS_EXCLUDE=203.0.113.10,169.254.25.10,169.254.20.10")
	if !c.container().sees("/run/netconfig/resolv.conf") || c.Corefile != onlyCoreDNS(t, parse(t, released)).Corefile {
		t.Errorf("mounts %q, and the Corefile\n%s", hostPaths(t, c), c.Corefile)
	}
}

func TestTheCommandIsFixed(t *testing.T) {
	const overlay = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: coredns}, spec: {template: {spec: {containers: [{name: coredns, command: [/coredns]}]}}}}"
	for command, test := range map[string]struct {
		opts Options
		want []string
	}{
		"[coredns]":                  {testOptions, []string{"/coredns"}},
		"[/usr/bin/coredns, -quiet]": {testOptions, []string{"/coredns", "-quiet"}},
		"[start.sh]":                 {withOverlay(overlay), []string{"/coredns"}},
	} {
		c := onlyCoreDNS(t, patch(t, stock(t, stockArgs, stockArgs+"\n        command: "+command), test.opts, Plugin).Stream)
		if got := c.container().Command; !slices.Equal(got, test.want) {
			t.Errorf("%s became %q", command, got)
		}
	}
	if _, err := Patch(parse(t, stock(t)), withOverlay(strings.Replace(overlay, "/coredns", "sh", 1)), Image); err == nil || !strings.Contains(err.Error(), `its command is "sh"`) {
		t.Errorf("an overlay's own command: %v", err)
	}
}

func TestNothingIsMountedThatNothingReads(t *testing.T) {
	fixed := stock(t, stockForward, "forward . 192.0.2.9")
	custom := func(key, text string) string {
		return fixed + "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: coredns-custom}, data: " + asJSON(t, map[string]string{key: text}) + "}\n"
	}
	for name, test := range map[string]struct {
		in     string
		opts   Options
		mounts bool
	}{
		"fixed addresses":         {fixed, testOptions, false},
		"an option that stays":    {stock(t, stockForward, stockForward+" {\n          tls\n        }"), testOptions, false},
		"a file that is not read": {custom("off", stockForward), testOptions, false},
		"an imported line":        {custom("a.override", "forward corp /etc/resolv.conf"), testOptions, true},
		"an imported block":       {custom("a.server", "corp {\n"+stockForward+"\n}"), testOptions, true},
		"an overlay that waits":   {fixed, withOverlay(`{apiVersion: v1, kind: ConfigMap, metadata: {name: coredns}, data: {Corefile: ". {\n upstreams .\n}"}}`), true},
	} {
		result := patch(t, test.in, test.opts, Image)
		noted := strings.Contains(strings.Join(result.Notes, "\n"), "are not mounted")
		if got := hostPaths(t, onlyCoreDNS(t, result.Stream)); (len(got) > 0) != test.mounts || noted == test.mounts {
			t.Errorf("%s: mounts %q, notes %q", name, got, result.Notes)
		}
	}
}

func TestAnOwnerThatPutsItsManifestBackIsNamed(t *testing.T) {
	const deployment, configMap = "kind: Deployment\nmetadata:\n", "kind: ConfigMap\nmetadata:\n"
	for want, edit := range map[string][]string{
		"Deployment kube-system/coredns: DNS default owns it": {deployment, deployment + "  ownerReferences: [{kind: DNS, name: default, controller: true}]\n"},
		"ConfigMap kube-system/coredns: AKS's add-on manager": {configMap, configMap + "  labels: {addonmanager.kubernetes.io/mode: Reconcile, kubernetes.azure.com/managedby: aks}\n"},
		"": {configMap, configMap + "  labels: {addonmanager.kubernetes.io/mode: Reconcile}\n"}, // kubespray
	} {
		wantNote(t, patch(t, stock(t, edit...), testOptions, Plugin).Notes, want)
	}
}

// The component is written by hand, and must not fall behind the step.
func TestTheComponentIsTheImageStep(t *testing.T) {
	in := readFile(t, "../../../deploy/inputs/chart.yaml")
	want := onlyCoreDNS(t, patch(t, in, Options{Image: "coredns-upstreams", Resolvers: testOptions.Resolvers}, Image).Stream)
	want.Template.Spec.DNSConfig = nil
	patched, err := parse(t, in).Edit(func(objects []*Object) error {
		return applyOverlays(parse(t, readFile(t, "../../../deploy/kustomize/deployment.yaml")).objects, objects)
	})
	if err != nil {
		t.Fatal(err)
	}
	if got := onlyCoreDNS(t, patched); !reflect.DeepEqual(got.Template, want.Template) || !got.Surges() {
		t.Errorf("got %s\nwant %s", asJSON(t, got.Template), asJSON(t, want.Template))
	}
}
