package cause

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

func TestSearchPath(t *testing.T) {
	const inCluster = "a.b.shop.svc.c.test. a.b.svc.c.test. a.b.c.test. a.b.node.test. "
	for _, test := range []struct{ spec, name, want, bypass string }{
		{"{}", "a.b", inCluster + "a.b.", ""},
		{"{}", "a.b.", "a.b.", ""},
		{"{hostNetwork: true, dnsPolicy: ClusterFirstWithHostNet}", "a.b", inCluster + "a.b.", ""},
		{`{dnsConfig: {searches: [node.test., own.test], options: [{name: ndots, value: "1"}]}}`, "a.b", "a.b. " + inCluster + "a.b.own.test.", ""},
		{"{hostNetwork: true, dnsPolicy: ClusterFirst}", "a", "a.node.test. a.", "hostNetwork"},
		{"{dnsPolicy: Default}", "a.b", "a.b. a.b.node.test.", "dnsPolicy Default"},
		{"{dnsPolicy: None, dnsConfig: {nameservers: [203.0.113.10], searches: [own.test]}}", "a", "a.own.test. a.", ""},
		{"{dnsPolicy: None, dnsConfig: {nameservers: [169.254.20.10]}}", "a", "a.", ""},
		{"{dnsPolicy: None, dnsConfig: {nameservers: [192.0.2.1, 203.0.113.10]}}", "a", "a.", "192.0.2.1"},
		{"{}", strings.Repeat("x.", 125) + "a", strings.Repeat("x.", 125) + "a.", ""},
	} {
		pod := &corev1.Pod{}
		pod.Namespace = "shop"
		if err := yaml.UnmarshalStrict([]byte(test.spec), &pod.Spec); err != nil {
			t.Fatal(err)
		}
		p := NewPod(pod, "c.test", []netip.Addr{netip.MustParseAddr("203.0.113.10")}, []string{"node.test", ".", "$(odd)"})
		if got := strings.Join(p.Names(test.name), " "); got != test.want || !strings.Contains(p.Bypass, test.bypass) || (p.Bypass == "") != (test.bypass == "") {
			t.Errorf("%s, %s: got %q and %q", test.spec, test.name, got, p.Bypass)
		}
	}
}

func TestHostAliasIsOfTheQuestionsFamily(t *testing.T) {
	spec := &corev1.PodSpec{HostAliases: []corev1.HostAlias{{IP: "2001:db8::1", Hostnames: []string{"db"}}, {IP: "192.0.2.1", Hostnames: []string{"x", "DB"}}}}
	for qtype, want := range map[uint16]string{dns.TypeA: "192.0.2.1", dns.TypeAAAA: "2001:db8::1", dns.TypeTXT: ""} {
		if got := HostAliasOf(spec, snapshot.Question{Name: "db", Type: qtype}); got != want {
			t.Errorf("type %d: got %q", qtype, got)
		}
	}
}
