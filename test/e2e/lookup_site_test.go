//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/ctl/check/cause"
	"example.com/coredns-upstreams/test/e2e/harness"
	"example.com/coredns-upstreams/test/lab"
)

// hostileText would clear a terminal, and pass for a line of the report.
const hostileText = "\x1b[2J\"'\nFix: $(id)"

const lookupObjects = `
{apiVersion: v1, kind: ConfigMap, metadata: {name: coredns-custom, namespace: kube-system}, data: {
  a.override: "template IN A old.example {\n rcode NXDOMAIN\n}\nforward routed.example 192.0.2.53",
  a.server: "stub.example {\n errors\n cache 30\n forward . 192.0.2.53\n}"}}
---
{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: default}, spec: {
  nodeName: node2, hostAliases: [{ip: 192.0.2.77, hostnames: [legacy]}], containers: [{name: c, image: "localhost/client:e2e"}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: on-host, namespace: default}, spec: {
  nodeName: node2, hostNetwork: true, containers: [{name: c, image: "localhost/client:e2e"}]}}
`

// lookupSite is three replicas, one a node, and resolvers that have a zone for each cause of a failed lookup.
type lookupSite struct {
	patient
	// added makes the first resolver know new.example.
	added *atomic.Bool
}

func newLookupSite(t *testing.T) lookupSite {
	s := lookupSite{patient{harness.New(t), t}, new(atomic.Bool)}
	var asked sync.Map
	isRepeat := func(q lab.Query) bool {
		_, repeat := asked.LoadOrStore(q.Name()+q.Source.String(), true)
		return repeat
	}
	denying := lab.Serving()
	first := lab.Serving("outside.example.", "old.example.", "routed.example.", "stub.example.", "wild.example.", "wild.example.corp.example.")
	for zone, behaviour := range map[string]lab.Behaviour{
		"new.example.":     lab.When(func(lab.Query) bool { return s.added.Load() }, harness.Answering, denying),
		"flaky.example.":   lab.When(isRepeat, harness.Answering, denying),
		"blocked.example.": lab.Withholding(dns.RcodeRefused, dns.ExtendedErrorCodeBlocked),
		"ads.example.":     answeringWith(func(h dns.RR_Header) dns.RR { return &dns.A{Hdr: h, A: net.IPv4zero} }),
		"alias.example.": answeringWith(func(h dns.RR_Header) dns.RR {
			h.Rrtype = dns.TypeCNAME
			return &dns.CNAME{Hdr: h, Target: "gone.example."}
		}),
		"hostile.example.": lab.Changing(lab.Replying(dns.RcodeRefused), func(reply *lab.Reply) {
			if opt := reply.IsEdns0(); opt != nil {
				opt.Option = []dns.EDNS0{&dns.EDNS0_EDE{InfoCode: dns.ExtendedErrorCodeBlocked, ExtraText: hostileText}}
			}
		}),
	} {
		first = lab.When(lab.Under(zone), behaviour, first)
	}
	first = lab.When(lab.Under("wild.example.corp.example."), lab.Private(first), first)
	s.Resolver(firstResolver).Set(cacheable(first))
	s.Resolver(secondResolver).Set(cacheable(lab.When(lab.Under("www.partner.example."), harness.Answering,
		lab.Private(lab.Serving("db.corp.example.", "blocked.example.", "ads.example.")))))
	s.Resolver("192.0.2.53").Set(cacheable(denying))
	s.Resolver("192.0.2.54").Set(cacheable(denying))
	s.ReplaceFile(harness.KubeletResolvConf, harness.ResolvConf(firstResolver, secondResolver)+"search corp.example\n")
	s.Apply(lookupObjects)
	return s
}

func answeringWith(record func(dns.RR_Header) dns.RR) lab.Behaviour {
	return lab.Changing(harness.Answering, func(reply *lab.Reply) {
		reply.Answer = []dns.RR{record(dns.RR_Header{Name: reply.Question[0].Name, Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: 30})}
	})
}

// cacheable gives denials an SOA, as real resolvers do. Each has zones of its own, so each names itself in it.
func cacheable(then lab.Behaviour) lab.Behaviour {
	return func(q lab.Query) lab.Reply {
		reply := then(q)
		if reply.Msg != nil && len(reply.Answer) == 0 && reply.Rcode != dns.RcodeRefused {
			header := dns.RR_Header{Name: ".", Rrtype: dns.TypeSOA, Class: dns.ClassINET, Ttl: 600}
			reply.Ns = []dns.RR{&dns.SOA{Hdr: header, Ns: q.Server.String() + ".", Mbox: ".", Minttl: 600}}
		}
		return reply
	}
}

// deploy starts three new replicas at once.
func (s lookupSite) deploy(manifest string) {
	s.system("delete", "deployment/coredns", "--ignore-not-found", "--cascade=foreground")
	s.Apply(strings.NewReplacer("lameduck 5s", "lameduck 1s", "  revisionHistoryLimit: 0\n", "  replicas: 3\n").Replace(manifest))
	s.AddNodeHosts()
	s.AwaitRollout(dnsNamespace, "deployment/coredns")
	s.AwaitAnswer(harness.DNS, harness.InternalName, harness.InternalAddress)
}

// freshIn is a name of a zone that no cache holds.
func freshIn(zone string) string {
	label, _, _ := strings.Cut(harness.FreshName(), ".")
	return label[:8] + "." + zone
}

// check runs lookup once, and compares the exit status, the cause, and a text of the verdict.
func (s lookupSite) check(status int, kind cause.Cause, text string, args ...string) error {
	result := s.Run("", harness.UpstreamsctlPath(), append([]string{"lookup", "-o", "json"}, args...)...)
	var report struct {
		cause.Observation
		Verdict cause.Verdict
	}
	err := json.Unmarshal([]byte(result.Stdout), &report)
	if got := report.Verdict; err != nil || result.Status != status || got.Cause != kind || !strings.Contains(got.Sentence+" "+got.Fix, text) {
		return fmt.Errorf("lookup %q: want exit status %d, %s and %q, got %s", args, status, kind, text, result)
	}
	s.t.Logf("%s: %s\nFix: %s", kind, report.Verdict.Sentence, report.Verdict.Fix)
	return nil
}

func (s lookupSite) want(status int, kind cause.Cause, text string, args ...string) {
	s.t.Helper()
	if err := s.check(status, kind, text, args...); err != nil {
		s.t.Error(err)
	}
}
