package forwarder

import (
	"testing"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/server/timing"
	"example.com/coredns-upstreams/internal/server/transport"
	"example.com/coredns-upstreams/test/lab"
)

// loopBack makes r a stub that sends every query, in a message of its own, to this forwarder's replica.
// With cached, the replica has the root in its cache.
func (w *world) loopBack(r *resolver, cached bool) {
	r.errs = nil
	r.relay = func(query *dns.Msg, reply func(*dns.Msg)) {
		w.after(ms, func() {
			question := query.Question[0]
			if proof := w.f.Env.Identity.AnswerLoopCheck(query); proof != nil {
				reply(proof)
			} else if cached && question.Name == "." {
				reply(lab.Healthy(lab.Query{Msg: query}).Msg)
			} else {
				w.start(new(dns.Msg).SetQuestion(question.Name, question.Qtype).SetEdns0(1232, false), transport.UDP, func(a answer) {
					if a.Err == nil {
						reply(a.Reply)
					}
				})
			}
		})
	}
}

func TestLoopIsFoundBeforeFirstUse(t *testing.T) {
	w := newWorld(t, 1)
	w.loopBack(w.servers[0], false)
	w.servers[1].set(func(q lab.Query) lab.Reply { // another cluster's replica
		if proof := NewIdentity([]byte("theirs")).AnswerLoopCheck(q.Msg); proof != nil {
			return lab.Reply{Msg: proof}
		}
		return healthy(q)
	})
	w.list("01")
	w.load(public, time.Minute).resolved().slowest(10 * ms)
	w.expectStates("0:looping 1:active")

	w.servers[1].stop()
	w.ask(public)
	w.expect(w.servers[0].queries() == 0, "a looping server was asked")
}

func TestLoopThatBeginsLaterIsFoundAndMayEnd(t *testing.T) {
	for _, cached := range []bool{false, true} {
		for zone, rcode := range map[string]int{public: dns.RcodeSuccess, nowhere: dns.RcodeNameError} {
			w := newWorld(t, 1)
			w.warmUp("01")
			w.loopBack(w.servers[0], cached)
			w.load(zone, 100*ms).all(rcode).slowest(150 * ms)
			w.expectStates("0:looping 1:active")
			w.servers[0].set(lab.When(lab.Query.FromClient, healthy, lab.Silent))
			w.load(public, 15*second).resolved()
			w.expectStates("0:active 1:active")
		}
	}
}

func TestServerThatWasDownFromTheStartIsCheckedBeforeUse(t *testing.T) {
	for name, absent := range map[string]func(*resolver){"refusing": (*resolver).stop, "silent": func(r *resolver) { r.set(lab.Silent) }} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			absent(w.servers[0])
			w.warmUp("01")
			w.load(public, 3*second)
			before := w.servers[0].queries()
			w.loopBack(w.servers[0], true)
			w.load(public, 3*second).resolved()
			w.expectStates("0:looping 1:active")
			w.expect(w.servers[0].queries() == before, "it got clients' queries")
			w.servers[0].set(healthy)
			w.sleep(3 * second)
			w.expectStates("0:active 1:active")
		})
	}
}

func TestUnansweredLoopCheckKeepsNobodyOutForLong(t *testing.T) {
	w := newWorld(t, 1)
	w.servers[0].set(lab.When(lab.Query.FromClient, healthy, lab.Silent))
	w.list("0")
	got := w.ask(public)
	w.expect(got.rcode() == dns.RcodeSuccess && got.took == timing.CheckGrace+quick, "got %+v", got)
}

func TestStockLoopNameIsNeverForwarded(t *testing.T) {
	for name, want := range map[string]bool{
		"4547991504243258144.3688648895315093531.": true, "4547991504243258144.368864889531509353.corp.": true,
		"1.2.0.192.in-addr.arpa.": false, "host.example.": false, ".": false,
	} {
		if got := NewIdentity(nil).AnswerLoopCheck(new(dns.Msg).SetQuestion(name, dns.TypeHINFO)) != nil; got != want {
			t.Errorf("%s: answered locally is %v", name, got)
		}
	}
}
