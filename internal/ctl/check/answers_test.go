package check

import (
	"net/netip"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

func answer(text string) api.Answer {
	if text == "NXDOMAIN" {
		return api.Answer{Outcome: api.NXDomain, Rcode: text}
	}
	if text == "REFUSED" {
		return api.Answer{Outcome: api.Failed, Rcode: text}
	}
	return api.Answer{Outcome: api.Resolved, Records: []api.Record{{Data: text}}}
}

func fixesOf(s *snapshot.Snapshot) (commands string) {
	for _, finding := range Any(s).Findings {
		for _, fix := range finding.Fixes {
			commands += fix.Command + "\n"
		}
	}
	return commands
}

func TestResolversThatServeDifferentNamesDoNotDisagree(t *testing.T) {
	with := func(publicName ...string) *snapshot.Snapshot {
		s := withCandidates(t, state.Candidate{Address: "192.0.2.9:53", Source: nodeFile, State: api.Active, Disagreements: 11})
		heard := snapshot.Answer{Replica: s.Replicas[0], Name: snapshot.DefaultName}
		for i := 0; i < len(publicName); i += 2 {
			heard.Resolvers = append(heard.Resolvers, api.ResolverAnswer{Address: publicName[i] + ":53", State: api.Active, Answer: answer(publicName[i+1])})
		}
		s.Compared = []snapshot.Answer{heard}
		return s
	}
	for _, split := range []*snapshot.Snapshot{with("192.0.2.1", "REFUSED", "192.0.2.9", "203.0.113.1"), with("192.0.2.9", "NXDOMAIN", "192.0.2.1", "203.0.113.1")} {
		wantReport(t, split)
	}
	for _, unsure := range []*snapshot.Snapshot{with(), with("192.0.2.1", "NXDOMAIN", "192.0.2.9", "NXDOMAIN"), with("192.0.2.9", "203.0.113.1", "192.0.2.1", "203.0.113.1")} {
		wantReport(t, unsure, "disagreeing-server")
	}
	wantReport(t, with("192.0.2.1", "203.0.113.1", "192.0.2.9", "203.0.113.1"), "disagreeing-server")
}

func TestFixesThatWouldMakeThingsWorseAreNotOffered(t *testing.T) {
	replaced := healthy(t)
	replaced.Replicas[0].Zones[0].Candidates[0].Source = "/host/etc/resolv.conf"
	byHelm := healthy(t, deploymentHead, deploymentHead+"  annotations: {meta.helm.sh/release-name: dns}\n", "maxUnavailable: 0", "maxUnavailable: 1")
	for worse, s := range map[string]*snapshot.Snapshot{
		"--mount-etc": replaced,
		"kubectl":     byHelm,
		"sudoedit":    withCandidates(t, state.Candidate{Address: "192.0.2.9:53", Source: nodeFile, State: api.Active, Reason: api.Degraded}),
	} {
		if got := fixesOf(s); got == "" || strings.Contains(got, worse) {
			t.Errorf("want a fix without %s, got %q", worse, got)
		}
	}
	byHelm.DNS.Namespace.ConfigMaps = []corev1.ConfigMap{{ObjectMeta: metav1.ObjectMeta{Name: "kubeadm-config"}}}
	if notes := strings.Join(Any(byHelm).Notes, "\n"); !strings.Contains(notes, "kubeadm") || strings.Contains(notes, "uninstall") {
		t.Errorf("got the notes %q", notes)
	}
}

func twoReplicas(t *testing.T, first, second string) *snapshot.Snapshot {
	s := healthy(t)
	other := s.Replicas[0]
	other.Pod = other.Pod.DeepCopy()
	other.Pod.Spec.NodeName, other.Zones = "b", []state.Zone{{Candidates: []state.Candidate{{Address: "192.0.2.2:53", Source: nodeFile, State: api.Active}}}}
	s.Replicas = append(s.Replicas, other)
	for i, text := range []string{first, second} {
		report := api.LookupReport{Reply: api.Route{Answer: answer(text)}}
		report.Resolvers = []api.ResolverAnswer{{Address: s.Replicas[i].Zones[0].Candidates[0].Address, State: api.Active, Answer: answer(text)}}
		s.Compared = append(s.Compared, snapshot.Answer{Replica: s.Replicas[i], Name: "corp.test", Result: snapshot.Result{LookupReport: report}})
	}
	return s
}

func TestReplicasThatDiffer(t *testing.T) {
	wantReport(t, twoReplicas(t, "NXDOMAIN", "10.0.0.1"), "the one on b uses 192.0.2.2 and answers 10.0.0.1; the one on a uses 192.0.2.1 and answers NXDOMAIN")
	wantReport(t, twoReplicas(t, "10.0.0.1", "203.0.113.1"), "differing-replicas deployment/coredns: Replicas differ on corp.test: the one on a")
	wantReport(t, twoReplicas(t, "203.0.113.2", "203.0.113.1"))

	s := twoReplicas(t, "NXDOMAIN", "NXDOMAIN")
	wantReport(t, s)
	s.Compared[0].Reply.Answer = api.Answer{Outcome: api.NoReply}
	wantReport(t, s)
	s.Compared[0].Reply.Answer = api.Answer{Outcome: api.NoData} // a search domain seldom has an address
	wantReport(t, s, "answers NODATA")
}

func TestAForwardThatTakesEveryQuery(t *testing.T) {
	with := func(line string) *snapshot.Snapshot {
		s := healthy(t, "        loop\n", "        "+line+"\n")
		s.DNS.Namespace.ConfigMaps = []corev1.ConfigMap{{ObjectMeta: metav1.ObjectMeta{Name: "coredns"}, Data: map[string]string{"Corefile": s.DNS.Instances[0].Corefile}}}
		return s
	}
	wantReport(t, with("forward . 192.0.2.8"), "shadowed-upstreams configmap/coredns")
	wantReport(t, with(`forward . "$(id)"`), "gets none. $ kubectl -n kube-system edit configmap/coredns")
	wantReport(t, with("forward corp.test 192.0.2.8"))
	// A replaced forward keeps its place.
	wantReport(t, afterImageStep(t, "        ready\n", "        forward . 192.0.2.8\n"), "shadowed-upstreams")
	wantReport(t, afterImageStep(t, "        loop\n", "        forward . 192.0.2.8\n"))
}

func TestOneReachableResolverOfThree(t *testing.T) {
	s := stock(t)
	s.Warnings = map[types.UID]string{"uid": "the applied nameserver line is: 2001:db8::1 2001:db8::2 192.0.2.1"}
	wantReport(t, s, "only one of its three resolvers, 192.0.2.1: 2001:db8::1 needs IPv6", "dns-config-forming")
	s.Replicas[0].Pod.Status.PodIPs = append(s.Replicas[0].Pod.Status.PodIPs, corev1.PodIP{IP: "2001:db8:42::5"})
	wantReport(t, s, "dns-config-forming")

	s = stock(t)
	r := &s.Replicas[0]
	r.Asked = []netip.AddrPort{netip.MustParseAddrPort("192.0.2.1:53"), netip.MustParseAddrPort("192.0.2.2:53"), netip.MustParseAddrPort("192.0.2.3:53")}
	r.Answered, r.Unhealthy = r.Asked[:1], r.Asked
	wantReport(t, s, "192.0.2.1: 192.0.2.2 has never answered; 192.0.2.3 has never answered")
	if got := StartOf(s, Any(s).Findings); got.Command != "upstreamsctl install --image IMAGE" {
		t.Errorf("got %+v", got)
	}
	s.DNS.Namespace.Services[0].Spec.Ports[0].TargetPort = intstr.FromString("metrics")
	if got := StartOf(s, Any(s).Findings); !strings.Contains(got.Command, "patch service/kube-dns") {
		t.Errorf("an install cannot pass on a broken Service, and yet: %+v", got)
	}
}

func TestCoreDNSsOwnPinIsStaleOnceAllOfItIsDown(t *testing.T) {
	s := withCandidates(t, state.Candidate{Address: "192.0.2.9:53", Source: snapshot.OwnFile, State: api.Down, Reason: api.Timeout})
	s.Replicas[0].Pod.Spec.DNSConfig.Nameservers = []string{"192.0.2.9"}
	wantReport(t, s, "stale-pin deployment/coredns: Its dnsConfig pins 192.0.2.9,")
	wantNotes(t, s)
}
