//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"testing"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/ctl/check"
	"example.com/coredns-upstreams/test/e2e/harness"
	"example.com/coredns-upstreams/test/e2e/query"
	"example.com/coredns-upstreams/test/lab"
)

// reload spares the two minutes in which kubelet and CoreDNS would pick a changed ConfigMap up.
func (p patient) reload() {
	p.system("rollout", "restart", "deployment/coredns")
	p.AwaitRollout(dnsNamespace, "deployment/coredns")
}

func (p patient) has(id check.ID) bool {
	return slices.ContainsFunc(p.findings(), func(f check.Finding) bool { return f.Check == id })
}

func askForNamesUnder(zone string) {
	var burst sync.WaitGroup
	for range 20 {
		burst.Go(func() {
			_, _ = query.Lookup(netip.MustParseAddr(harness.DNS), freshIn(zone))
		})
	}
	burst.Wait()
}

func TestDoctorOnWhatResolversAnswer(t *testing.T) {
	p := admitPatched(t)
	lists := func(addresses ...string) {
		p.ReplaceFile(harness.KubeletResolvConf, harness.ResolvConf(addresses...))
	}

	t.Log("A resolver drops some names.")
	p.Resolver("192.0.2.51").Set(lab.When(lab.Under("flaky.test."), lab.Silent, harness.Answering))
	lists("192.0.2.51", "192.0.2.52")
	p.Eventually("a degraded resolver", func() error {
		if askForNamesUnder("flaky.test"); !p.has("degraded-server") {
			return errors.New("none yet")
		}
		return nil
	})
	lists("192.0.2.52", "192.0.2.51")
	p.Eventually("the finding to go, under the same queries", func() error {
		if askForNamesUnder("flaky.test"); p.has("degraded-server") {
			return errors.New("it is still there")
		}
		return nil
	})
	p.Resolver("192.0.2.51").Set(harness.Answering)

	t.Log("Every server of CoreDNS's own pin is gone.")
	lists("192.0.2.53")
	p.Resolver("192.0.2.51").Stop()
	p.Resolver("192.0.2.52").Stop()
	p.cure("stale-pin", "deployment/coredns Its dnsConfig pins", "ADDRESS", "192.0.2.53")

	t.Log("A forward takes the queries.")
	p.system("create", "configmap", "coredns-custom", "--from-literal", "all.override=forward . 192.0.2.54")
	p.reload()
	p.AwaitAnswer(harness.DNS, "", "192.0.2.54")
	p.treat("shadowed-upstreams", `"all.override" line 1`, func() {
		p.system("patch", "configmap/coredns-custom", "-p", `{"data": {"all.override": "forward kept.test 192.0.2.54"}}`)
	})

	t.Log("One node's resolver lacks the zone of the others.")
	p.Resolver("192.0.2.51").Set(lab.When(lab.Under("corp.test."), lab.Replying(dns.RcodeNameError), harness.Answering))
	p.Resolver("192.0.2.51").Start()
	p.Node(1).ReplaceFile(harness.KubeletResolvConf, "search corp.test\n"+harness.ResolvConf("192.0.2.53"))
	p.Node(2).ReplaceFile(harness.KubeletResolvConf, harness.ResolvConf("192.0.2.51"))
	p.ScheduleOnlyOn(p.Node(1), p.Node(2))
	spread := func() {
		p.system("scale", "deployment/coredns", "--replicas=0")
		p.AwaitRollout(dnsNamespace, "deployment/coredns")
		for i, node := range p.Nodes()[:2] {
			p.ScheduleOnlyOn(node)
			p.system("scale", "deployment/coredns", fmt.Sprint("--replicas=", i+1))
			p.AwaitRollout(dnsNamespace, "deployment/coredns")
		}
	}
	spread()
	p.AwaitAnswer(harness.DNS, "host.kept.test", "192.0.2.54")
	p.awaitFinding("differing-replicas", "corp.test: the one on node1 uses 192.0.2.53 and answers 192.0.2.53; the one on node2 uses 192.0.2.51 and answers NXDOMAIN")
	wantExit(t, p.Upstreamsctl("doctor"), 1, "Start here")
	p.system("patch", "configmap/coredns-custom", "-p", `{"data": {"corp.server": "corp.test:53 {\n forward . 192.0.2.53\n}\n"}}`)
	spread()
	p.awaitHealth()
	wantExit(t, p.Upstreamsctl("doctor", "--name", "host.corp.test"), 0, "No findings")
	for range 10 {
		if got, err := p.Lookup(harness.DNS, freshIn("corp.test")); got != "192.0.2.53" {
			t.Errorf("a private name gave %q, %v", got, err)
		}
	}
}
