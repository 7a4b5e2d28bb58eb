package manifest

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/corefile"
)

func TestNoMountsKeepsKubeletsResolvers(t *testing.T) {
	opts := Options{Image: testOptions.Image, NoMounts: true, KubeletFiles: []string{"/etc/k8s.conf"}}
	result := patch(t, stock(t), opts, Plugin)
	c := onlyCoreDNS(t, result.Stream)
	if text := string(result.Bytes()); strings.Contains(text, "hostPath") || strings.Contains(text, HostRoot) {
		t.Errorf("it uses the node's files:\n%s", text)
	}
	if !c.Applied(Image) || !c.Applied(Plugin) || !c.WithoutMounts() || c.Template.Spec.DNSPolicy != corev1.DNSDefault {
		t.Errorf("got\n%s", result.Bytes())
	}
	mounted := patch(t, string(result.Bytes()), testOptions, Plugin)
	if !onlyCoreDNS(t, mounted.Stream).SeesNodeFiles() || strings.Contains(string(mounted.Bytes()), MountsAnnotation) {
		t.Errorf("with mounts again:\n%s", mounted.Bytes())
	}
	fresh := onlyCoreDNS(t, patch(t, stock(t), testOptions, Plugin).Stream)
	if got, want := hostPaths(t, onlyCoreDNS(t, mounted.Stream)), hostPaths(t, fresh); !slices.Equal(got, want) {
		t.Errorf("with mounts again it has %q, and a fresh install %q", got, want)
	}
	if _, err := Patch(mounted.Stream, opts, Plugin); err == nil {
		t.Error("mounts that are there passed for none")
	}
}

func TestKubeletsFileRanksAfterTheUsers(t *testing.T) {
	opts := testOptions
	opts.HostFiles, opts.KubeletFiles = []string{"/etc/mine"}, []string{"/run/systemd/resolve/resolv.conf"}
	c := onlyCoreDNS(t, patch(t, stock(t), opts, Plugin).Stream)
	if want := "upstreams . /host/etc/mine /host/run/systemd/resolve/resolv.conf auto"; !strings.Contains(c.Corefile, want) {
		t.Errorf("got\n%s", c.Corefile)
	}
	if strings.Contains(asJSON(t, c.Template), placeholder) {
		t.Error("a file in a mounted folder got mounts of its own")
	}
}

func TestFailoverComesWithTheImageAndGoesWithTheInstall(t *testing.T) {
	opts := testOptions
	opts.FailoverNXDOMAIN = true
	image := patch(t, stock(t), opts, Image)
	before := onlyCoreDNS(t, image.Stream)
	if before.container().valueOf(api.FailoverVariable) != "NXDOMAIN" || strings.Contains(before.Corefile, "failover") {
		t.Errorf("the step image gives\n%s", image.Bytes())
	}
	after := onlyCoreDNS(t, patch(t, string(image.Bytes()), testOptions, Plugin).Stream).Corefile
	if strings.Count(after, "failover NXDOMAIN\n") != 1 {
		t.Errorf("the step plugin gives\n%s", after)
	}
	whole := patch(t, stock(t), opts, Plugin)
	dropped, err := Drop(whole.Stream, Options{FailoverNXDOMAIN: true}, testOptions)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := patch(t, string(dropped.Bytes()), testOptions, Plugin).Bytes(), patch(t, stock(t), testOptions, Plugin).Bytes(); string(got) != string(want) {
		t.Errorf("without the option again:\n%s\nwant\n%s", got, want)
	}
	undone, err := corefile.Undo(strings.Replace(after, "exclude", "force_tcp\nexclude", 1), before.Corefile, after)
	if err != nil || strings.Contains(undone.Text, "failover") || !strings.Contains(undone.Text, "force_tcp") {
		t.Errorf("undone after an edit: %v\n%s", err, undone.Text)
	}
}
