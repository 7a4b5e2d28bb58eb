package preflight

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/stored"
	_ "example.com/coredns-upstreams/test/fixedseed"
)

const db = "db.corp.test"

var (
	public   = api.Answer{Outcome: api.Resolved, Records: []api.Record{{Type: "A", Data: "198.51.100.1"}}}
	private  = api.Answer{Outcome: api.Resolved, Records: []api.Record{{Type: "A", Data: "10.0.0.1"}}}
	denied   = api.Answer{Outcome: api.NXDomain, Rcode: "NXDOMAIN"}
	empty    = api.Answer{Outcome: api.NoData, Rcode: "NOERROR"}
	servfail = api.Answer{Outcome: api.Failed, Rcode: "SERVFAIL"}
)

// says is a replica whose only resolver gives that answer.
func says(node string, reply api.Answer) answer {
	first := api.ResolverAnswer{Address: "192.0.2.1:53", Source: "/host" + resolvedFile, State: api.Active, Answer: reply}
	return answer{name: db, node: node, Route: api.Route{Answer: reply, Plugin: api.UpstreamsPlugin}, resolvers: []api.ResolverAnswer{first}}
}

func (a answer) then(source string, reply api.Answer) answer {
	a.resolvers = append(a.resolvers, api.ResolverAnswer{Address: "192.0.2.2:53", Source: source, State: api.Standby, Answer: reply})
	return a
}

// inUse makes the last resolver an active one.
func (a answer) inUse() answer {
	a.resolvers[len(a.resolvers)-1].State = api.Active
	return a
}

func TestCompare(t *testing.T) {
	const same = "/host" + resolvedFile
	before := func(answers ...answer) baseline { return baseline{names: []string{db}, answers: answers} }
	required := func(b baseline) baseline { b.required = b.names; return b }
	resumed := func(b baseline) baseline { b.earlier = b.names; return b }
	random := func(b baseline) baseline { b.random = true; return b }
	tailscale := api.Answer{Outcome: api.Resolved, Records: []api.Record{{Type: "A", Data: "100.64.0.9"}}}
	resolved, failed, oneSite := before(says("a", public)), before(says("a", denied)), before(says("a", public), says("b", denied))
	for name, test := range map[string]struct {
		baseline baseline
		after    []answer
		want     string
	}{
		"as before":                 {resolved, []answer{says("b", public)}, ""},
		"no Internet":               {before(says("a", servfail)), []answer{says("a", servfail)}, ""},
		"failed by choice":          {failed, []answer{says("a", denied).then(same, public)}, ""},
		"denied by bad luck":        {random(failed), []answer{says("a", denied).then(same, public).inUse()}, "error: give --failover-nxdomain"},
		"empty by bad luck":         {random(failed), []answer{says("a", empty).then(same, private)}, "error: but it resolved before"},
		"public by bad luck":        {random(resolved), []answer{says("a", public).then(same, tailscale)}, "error: it had a private one before"},
		"never asked by forward":    {random(failed), []answer{says("a", denied).then(same, denied).then(same, denied).then(same, private)}, ""},
		"a typo":                    {required(failed), []answer{says("a", denied)}, "error: --name says that it must resolve"},
		"listed second":             {resolved, []answer{says("a", denied).then(same, public).inUse()}, "error: give --failover-nxdomain"},
		"listed second, bad luck":   {required(failed), []answer{says("a", denied).then(same, public).inUse()}, "error: give --failover-nxdomain"},
		"no records any more":       {resolved, []answer{says("a", empty).then(same, public).inUse()}, "error: but it resolved before"},
		"a standby":                 {resolved, []answer{says("a", denied).then(same, public)}, "error: 192.0.2.2 of " + resolvedFile + " has the answer"},
		"in a later file":           {resolved, []answer{says("a", denied).then("/host/etc/resolv.conf", public)}, "error: of /etc/resolv.conf has the answer"},
		"only in the dnsConfig":     {resolved, []answer{says("a", denied).then(etcFile, public)}, "error: of the pod's own file has the answer"},
		"nobody knows it":           {resolved, []answer{says("a", public), says("b", servfail)}, "error: SERVFAIL on b, but it resolved before\nSee what `upstreamsctl lookup"},
		"one site's name":           {required(oneSite), []answer{says("a", public), says("b", denied), says("c", denied)}, ""},
		"that site has lost it":     {oneSite, []answer{says("a", denied), says("b", public)}, "error: NXDOMAIN on a"},
		"no pod is on that site":    {oneSite, []answer{says("b", denied), says("c", denied)}, "error: --skip-name " + db},
		"lost before an interrupt":  {resumed(failed), []answer{says("a", denied)}, "error: it resolved before"},
		"the outside address":       {before(says("a", private)), []answer{says("a", public).then(same, private)}, "error: it had a private one before"},
		"the outside one as before": {resolved, []answer{says("a", public).then(same, private)}, ""},
	} {
		wantOutcome(t, name, "", errors.Join(test.baseline.compare(test.after)), test.want)
	}
}

func TestOnlyAForwardWithoutAnOrderPicksAtRandom(t *testing.T) {
	for directive, want := range map[string]bool{
		"forward . /etc/resolv.conf": true, "forward . /etc/resolv.conf {\npolicy sequential\n}": false, "forward . 192.0.2.1": false, "upstreams .": false,
	} {
		var instance cluster.Instance
		instance.Corefile, instance.Template.Spec.Containers = ". {\n"+directive+"\n}\n", []corev1.Container{{Image: "coredns:1"}}
		if picksAtRandom(instance) != want {
			t.Errorf("%q: want %v", directive, want)
		}
	}
}

func TestALostNameNeverPassesAndAnUnchangedOneAlwaysDoes(t *testing.T) {
	replies := rapid.SampledFrom([]api.Answer{public, private, denied, empty, servfail})
	rapid.Check(t, func(t *rapid.T) {
		b := baseline{names: []string{db}}
		var after []answer
		lost := false
		for i := range rapid.IntRange(1, 4).Draw(t, "nodes") {
			old, now := says(fmt.Sprint(i), replies.Draw(t, "before")), says(fmt.Sprint(i), replies.Draw(t, "after"))
			b.answers, after = append(b.answers, old), append(after, now.then("/host"+resolvedFile, replies.Draw(t, "second")))
			lost = lost || old.resolves() && !now.resolves()
		}
		if found, _ := b.compare(after); lost && found == nil {
			t.Error("a lost name has passed")
		}
		if err := errors.Join(b.compare(b.answers)); err != nil {
			t.Errorf("without a change: %v", err)
		}
	})
}

func TestAnotherFileMustNotComeBeforeKubelets(t *testing.T) {
	answers := []answer{says("a", public).then("/host/etc/resolv.conf", public)}
	wantOutcome(t, "kubelet's leads", "", on(resolvedFile).checkLead(answers, manifest.Options{}), "")
	wantOutcome(t, "another leads", "", on(etcFile).checkLead(answers, manifest.Options{}), "error: prefers 192.0.2.1 of "+resolvedFile+" to its 192.0.2.2")
	wantOutcome(t, "the user's choice", "", on(etcFile).checkLead(answers, manifest.Options{HostFiles: []string{resolvedFile}}), "")
}

func TestNamesThatTheClusterUses(t *testing.T) {
	var services []corev1.Service
	add := func(target string) {
		services = append(services, corev1.Service{Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: target}})
	}
	for _, target := range []string{"Intranet.Corp.Test.", "web.default.svc.cluster.local", "192.0.2.1", "short", "$(id).test", "gone.test"} {
		for i := range 20 {
			add(fmt.Sprintf("db%d.cloud.example", i/2))
		}
		add(target)
	}
	images := []string{"registry.corp.test:5000/app@sha256:00", "localhost/app:1", "library/app", "app:1.2", "192.0.2.1:5000/app", "[2001:db8::1]:5000/app", "MINE.test/app"}
	nodes := []corev1.Node{{Status: corev1.NodeStatus{Images: []corev1.ContainerImage{{Names: images}}}}}
	var p install.Proposal
	p.DNS.Instances = make([]cluster.Instance, 1)
	p.DNS.Instances[0].Template.Spec.Containers = []corev1.Container{{Image: "stock.example/coredns:1"}}
	p.Spec.Names, p.Spec.SkipNames = []string{"mine.test."}, []string{"GONE.test"}

	b := newBaseline(p, services, nodes)
	wantOutcome(t, "asked", strings.ReplaceAll(strings.Join(b.names, " "), ".cloud.example", ""), nil,
		"mine.test db0 intranet.corp.test db1 db2 db3 db4 db5 stock.example registry.corp.test example.com")

	for name, replies := range map[string][]api.Answer{"intranet.corp.test": {public, public}, "stock.example": {public, denied}, "example.com": {servfail}} {
		for i, reply := range replies {
			b.answers = append(b.answers, answer{name: name, node: fmt.Sprint(i), Route: api.Route{Answer: reply}})
		}
	}
	wantOutcome(t, "saved", strings.Join(b.verifyNames(p), " "), nil, "mine.test intranet.corp.test")
}

func TestLeftovers(t *testing.T) {
	spec := stored.Spec{Names: []string{db}, Options: manifest.Options{HostFiles: []string{"/etc/dns/"}}}
	if got := leftovers([]answer{says("a", denied), says("b", public).then("/host/etc/dns/resolv.conf", public)}, spec); got != nil {
		t.Errorf("one node has both: %q", got)
	}
	if got := leftovers([]answer{says("a", denied)}, spec); len(got) != 2 || !strings.Contains(got[0], db) || !strings.Contains(got[1], "/etc/dns/") {
		t.Errorf("got %q", got)
	}
	got := leftovers([]answer{says("a", public).then("/host/etc/dns/resolv.conf", private)}, spec)
	if len(got) != 1 || !strings.Contains(got[0], "although 192.0.2.2 has a private one") {
		t.Errorf("with an outside view: %q", got)
	}
}
