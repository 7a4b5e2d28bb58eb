package manifest

import (
	"errors"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/api"
)

var cacheOptions = Options{Image: testOptions.Image, NodeCache: true}

func cacheFixture(t *testing.T, name string, oldNew ...string) *Stream {
	t.Helper()
	return parse(t, strings.NewReplacer(oldNew...).Replace(readFile(t, "testdata/caches/"+name+".yaml")))
}

func fitCaches(t *testing.T, in *Stream, opts Options) (*Stream, []corev1.PodTemplateSpec) {
	t.Helper()
	out, err := FitCaches(in, opts)
	if err != nil {
		t.Fatal(err)
	}
	caches, err := cachesIn(out.objects)
	if err != nil {
		t.Fatal(err)
	}
	var templates []corev1.PodTemplateSpec
	for _, w := range caches {
		templates = append(templates, w.template)
	}
	return out, templates
}

func TestEachCacheGetsASidecarOfItsOwnAndLosesItWhole(t *testing.T) {
	for name, excluded := range map[string][]string{
		"kubernetes": {"169.254.20.10", "10.96.0.10"}, "kubespray": {"169.254.7.7", "10.233.0.3"}, "rke2": {"169.254.20.10", "10.43.0.10"},
	} {
		stock := cacheFixture(t, name)
		patched, templates := fitCaches(t, stock, cacheOptions)
		for i, template := range templates {
			pod := &template.Spec
			sidecar := CoreDNS{Template: corev1.PodTemplateSpec{Spec: SidecarAlone(pod)}}
			if !UsesSidecar(pod) || SlotOf(pod) != api.Slot(i+1) || !isSidecar(pod.InitContainers[0]) || !sidecar.SeesNodeFiles() || !sidecar.ReplacesForward() {
				t.Errorf("%s: got\n%s", name, patched.Bytes())
			}
			if missing := without(excluded, sidecar.container().settings().exclude); len(missing) > 0 {
				t.Errorf("%s: the sidecar may ask %s", name, missing)
			}
		}
		if again, err := PatchCaches(patched, cacheOptions); err != nil || Diff(patched, again) != "" {
			t.Errorf("%s: a second run gives %v:\n%s", name, err, Diff(patched, again))
		}
		_, before := fitCaches(t, stock, Options{})
		if _, after := fitCaches(t, patched, Options{}); asJSON(t, after) != asJSON(t, before) || len(before) == 0 {
			t.Errorf("%s: got %s, want %s", name, asJSON(t, after), asJSON(t, before))
		}
	}
}

func TestAnUpgradeOfASidecarDropsOldFlagsAndKeepsEdits(t *testing.T) {
	old := cacheOptions
	old.HostFiles, old.NodeAgent = []string{"/etc/site.conf"}, OnlyAgent
	patched, before := fitCaches(t, cacheFixture(t, "kubernetes"), old)
	agent, err := AgentFor(patched, nil)
	if err != nil || !slices.Equal(agent.Spec.Template.Spec.Tolerations, before[0].Spec.Tolerations) {
		t.Errorf("the agent does not follow the cache: %v, %v", agent, err)
	}
	upgraded, after := fitCaches(t, parse(t, strings.Replace(string(patched.Bytes()), "170Mi", "300Mi", 1)), cacheOptions)
	text := string(upgraded.Bytes())
	if strings.Contains(text, "site.conf") || strings.Contains(text, api.NodeAgentVariable) || UsesAgent(&after[0].Spec) || !strings.Contains(text, "300Mi") {
		t.Errorf("got\n%s", text)
	}
	if before[0].Annotations[SidecarAnnotation] == after[0].Annotations[SidecarAnnotation] {
		t.Error("the checksum has not changed")
	}
}

func TestASidecarThatAnOwnerHasCutOffIsRepairedOrRemoved(t *testing.T) {
	patched, want := fitCaches(t, cacheFixture(t, "kubernetes"), cacheOptions)
	undone := parse(t, strings.Replace(string(patched.Bytes()), "dnsPolicy: None", "dnsPolicy: Default", 1))
	if _, got := fitCaches(t, undone, cacheOptions); asJSON(t, got) != asJSON(t, want) {
		t.Errorf("got %s", asJSON(t, got))
	}
	if _, got := fitCaches(t, undone, Options{}); got[0].Spec.DNSConfig != nil || SlotOf(&got[0].Spec) != 0 {
		t.Errorf("got %s", asJSON(t, got))
	}
}

func TestACacheThatCannotUseASidecarIsRefused(t *testing.T) {
	for _, c := range [][3]string{
		{"bind 169.254.20.10 10.43.0.10", "bind 0.0.0.0", "in:16: DaemonSet kube-system/node-local-dns: it binds every address"},
		{"bind 169.254.20.10 10.43.0.10", "errors", "it binds every address"},
		{"hostNetwork: true", "hostNetwork: false", "not on the node's network"},
		{CacheUpstream, "192.0.2.9", "gains nothing"},
		{"dnsPolicy: Default", "dnsPolicy: ClusterFirstWithHostNet", "other resolvers than the node's"},
		{"dnsPolicy: Default", "dnsConfig: {nameservers: [192.0.2.9]}", "other resolvers than the node's"},
		{"kind: ConfigMap", "kind: Secret", "is missing from the input"},
		{"name: wait", "name: upstreams", "is taken"},
		{"kind: DaemonSet", "kind: Other", ErrNoCache.Error()},
	} {
		if _, err := PatchCaches(cacheFixture(t, "rke2", c[0], c[1]), cacheOptions); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("with %s: got %v, want %q", c[1], err, c[2])
		}
	}
	if _, err := PatchCaches(cacheFixture(t, "rke2"), Options{Image: "localhost/dns:1"}); !errors.Is(err, ErrNotPullable) {
		t.Errorf("with a local image: %v", err)
	}
	if err := (Options{NodeCache: true, NoMounts: true}).Validate(); err == nil || !strings.Contains(err.Error(), "--no-mounts") {
		t.Errorf("without mounts: %v", err)
	}
}
