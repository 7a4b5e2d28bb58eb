package pool

import (
	"testing"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/exchange"
)

func TestPrivateNamesSurviveAPublicDenial(t *testing.T) {
	private := func(delay time.Duration) behaviour { return serving(delay, public, corp) }
	for name, first := range map[string]behaviour{
		"further away":                  private(10 * ms),
		"turns slow in everything":      private(400 * ms),
		"has a cold cache":              when(isReal, private(1500*ms), private(quick)),
		"loses a tenth of its packets":  lossy(1, private(10*ms)),
		"drops probes, with cold cache": when(isReal, private(300*ms), silent),
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(w *world) {
				w.resolvers[0].set(private(10 * ms))
				w.resolvers[1].set(serving(ms, public))
				w.list("01")
				w.load(corp, second).resolved() // from the first instant
				w.resolvers[0].set(first)
				w.load(corp, 6*second).resolved()
				time.Sleep(time.Minute)
				w.expect(w.ask(corp).rcode() == dns.RcodeSuccess, "a private name was lost after a pause")
				w.expect(w.disagreements.Load() > 0, "no disagreement was counted")
			})
		})
	}
}

func TestServerForItsOwnZonesOnlyKeepsItsNames(t *testing.T) {
	scenario(t, func(w *world) {
		w.resolvers[0].set(when(under(corp), serving(quick, corp), replying(dns.RcodeRefused)))
		w.settle("01")
		for range 3 {
			w.load(public, second).resolved()
			w.expectStates("0:down/failing 1:active")
			w.expect(w.ask(corp).rcode() == dns.RcodeSuccess, "a private name was lost")
			w.load(nowhere, 3*second).all(dns.RcodeNameError) // spends the budget
		}
	})
}

func TestDenialWaitsOnlyUntilTheFirstIsJudged(t *testing.T) {
	scenario(t, func(w *world) {
		w.settle("012")
		w.resolvers[0].set(silent)
		w.load(nowhere, 6*second).all(dns.RcodeNameError).slowest(480 * ms).loadAtMost(1.2)
	})
	scenario(t, func(w *world) { // with no other traffic to go by
		w.settle("012")
		w.resolvers[0].set(silent)
		got := w.ask(nowhere)
		w.expect(got.rcode() == dns.RcodeNameError && got.took < 500*ms, "got %+v", got)
	})
}

func TestFirstServersDenialIsFinal(t *testing.T) {
	scenario(t, func(w *world) {
		w.resolvers[1].set(serving(quick, public, corp))
		w.settle("01")
		w.load(corp, second).all(dns.RcodeNameError).slowest(quick).loadAtMost(1.02)
	})
}

func TestOtherPoliciesTakeAnyDenial(t *testing.T) {
	for _, policy := range []Policy{Random, RoundRobin} {
		scenario(t, func(w *world) {
			w.settle("0123")
			for i, r := range w.resolvers[:4] {
				w.expect((r.queries() > 30) == (i < 3), "%s: server %d got %d of 200", policy, i, r.queries())
			}
			w.resolvers[0].set(silent)
			w.load(nowhere, second).all(dns.RcodeNameError).slowest(minUsual + quick)
		}, func(o *Options) { o.Policy = policy })
	}
}

func servfailWith(code uint16) behaviour {
	return func(query *dns.Msg, _ exchange.Network) (*dns.Msg, time.Duration) {
		reply := new(dns.Msg).SetRcode(query, dns.RcodeServerFailure).SetEdns0(1232, true)
		reply.IsEdns0().Option = []dns.EDNS0{&dns.EDNS0_EDE{InfoCode: code}}
		return reply, quick
	}
}

func TestDeliberateServfailIsFinal(t *testing.T) {
	for code, want := range map[uint16]int{
		dns.ExtendedErrorCodeDNSBogus:     dns.RcodeServerFailure,
		dns.ExtendedErrorCodeBlocked:      dns.RcodeServerFailure,
		dns.ExtendedErrorCodeNetworkError: dns.RcodeSuccess,
		dns.ExtendedErrorCodeProhibited:   dns.RcodeSuccess,
	} {
		scenario(t, func(w *world) {
			w.settle("01")
			w.resolvers[0].set(when(isReal, servfailWith(code), healthy))
			w.load(public, second).all(want)
		})
	}
}

func TestClassify(t *testing.T) {
	for records, want := range map[[2]string]outcome{
		{}:                                       denied,
		{"a. A 192.0.2.1"}:                       resolved,
		{"a. CNAME b."}:                          denied,
		{"a. CNAME b.", "b. A 192.0.2.1"}:        resolved,
		{"a. DNAME b.", "x.a. CNAME x.b."}:       denied,
		{"a. HINFO \"RFC8482\" \"\"", ""}:        resolved,
		{"a. CNAME b.", "b. CNAME c.elsewhere."}: denied,
	} {
		reply := new(dns.Msg)
		for _, text := range records {
			if record, _ := dns.NewRR(text); record != nil {
				reply.Answer = append(reply.Answer, record)
			}
		}
		if got := classify(reply, dns.TypeA); got != want {
			t.Errorf("%q: got %d, want %d", records, got, want)
		}
	}
}
