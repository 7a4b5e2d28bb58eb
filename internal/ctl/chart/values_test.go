package chart

import (
	"net/netip"
	"os"
	"strings"
	"testing"

	"example.com/coredns-upstreams/internal/ctl/manifest"
)

func renderedChart(t *testing.T) string {
	t.Helper()
	data, err := os.ReadFile("../../../deploy/inputs/chart.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func testOptions(image string) manifest.Options {
	return manifest.Options{Image: image, Resolvers: manifest.Resolvers{Nameservers: []netip.Addr{netip.MustParseAddr("192.0.2.1")}}}
}

// The values for a release with default settings are checked in deploy/.
func valuesFor(t *testing.T, image string, oldNew ...string) (string, error) {
	t.Helper()
	return valuesAt(t, "", image, oldNew...)
}

// valuesAt gives the values, and below them the notes.
func valuesAt(t *testing.T, last manifest.Step, image string, oldNew ...string) (string, error) {
	t.Helper()
	release, err := manifest.Parse("release", []byte(strings.NewReplacer(oldNew...).Replace(renderedChart(t))))
	if err != nil {
		t.Fatal(err)
	}
	patched, err := PatchForValues(release, testOptions(image), last)
	if err != nil {
		return "", err
	}
	values, err := HelmValues(patched.Stream)
	return values + strings.Join(patched.Notes, "\n"), err
}

const deployment = "kind: Deployment\nmetadata: {name: coredns"

func TestValuesHoldNoServers(t *testing.T) {
	for _, test := range []struct{ old, new, note string }{
		{deployment, deployment + ", labels: {helm.sh/chart: rke2-coredns-1.47.003}", ""},
		{deployment, deployment + ", labels: {helm.sh/chart: coredns-1.40.0}", "ignores the pin"},
		{"lameduck 10s", "", "first give health a `lameduck 5s`"},
		{"forward . /etc/resolv.conf", "upstreams .", ""}, // the user's own, which stay
	} {
		got, err := valuesFor(t, "dns:1", test.old, test.new)
		if err != nil || !strings.Contains(got, test.note) || strings.Contains(got, "\nservers:") || !strings.Contains(got, "UPSTREAMS_REPLACE_FORWARD") {
			t.Errorf("%+v: got %v\n%s", test, err, got)
		}
		if strings.Contains(got, "lameduck") != (test.new == "") {
			t.Errorf("%+v: got\n%s", test, got)
		}
	}
}

func TestValuesOfTheStepDrain(t *testing.T) {
	if got, err := valuesAt(t, manifest.Drain, ""); err != nil || got != "rollingUpdate:\n  maxUnavailable: 0\n" {
		t.Errorf("got %v\n%s", err, got)
	}
}

func TestValuesKeepWhatTheListsHeld(t *testing.T) {
	got, err := valuesFor(t, "registry.example:5000/dns:1@sha256:"+strings.Repeat("a", 64),
		"53, protocol: UDP", "53, hostPort: 5353, protocol: UDP",
		"volumeMounts:\n", "volumeMounts:\n        - {name: extra, mountPath: /extra}\n        - {name: key, mountPath: /key}\n",
		"volumes:\n", "volumes:\n      - {name: extra, emptyDir: {}}\n      - {name: key, secret: {secretName: key, defaultMode: 400}}\n"+
			"      - {name: tls, secret: {secretName: tls}}\n")
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"repository: registry.example:5000/dns\n  tag: 1@sha256:aaaa",
		"- name: extra\n  mountPath: /extra\n",
		"- name: extra\n  emptyDir: {}\n",
		"secretName: tls",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in\n%s", want, got)
		}
	}
	// The chart makes the first two by itself, and a host port forbids the last.
	for _, unwanted := range []string{"name: key", "config-volume", "rollingUpdate"} {
		if strings.Contains(got, unwanted) {
			t.Errorf("%q in\n%s", unwanted, got)
		}
	}
}

func TestWhatValuesCannotSayIsRefused(t *testing.T) {
	for want, test := range map[string][]string{
		"an image with a tag": {"registry.example:5000/dns"},
		"1.16.4 has no value env; upgrade it to 1.45.2 or later, or use patch as Helm's post-renderer": {
			"dns:1", deployment, deployment + ", labels: {helm.sh/chart: coredns-1.16.4}",
		},
		"the servers of earlier generated values": {
			"dns:1", "forward . /etc/resolv.conf", "upstreams . /host/etc/k8s.conf auto",
			"      labels: {k8s-app: kube-dns}", "      annotations: {coredns-upstreams/format: '1'}",
		},
	} {
		if _, err := valuesFor(t, test[0], test[1:]...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := valuesAt(t, manifest.Plugin, "dns:1"); err == nil || !strings.Contains(err.Error(), "post-renderer") {
		t.Errorf("the step plugin: got %v", err)
	}
}

func TestALocalImageIsNotAlwaysPulled(t *testing.T) {
	got, err := valuesFor(t, "localhost/dns:1", "volumeMounts:\n", "imagePullPolicy: Always\n        volumeMounts:\n")
	if err != nil || !strings.Contains(got, "pullPolicy: IfNotPresent\n") {
		t.Errorf("got %v\n%s", err, got)
	}
}
