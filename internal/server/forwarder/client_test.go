package forwarder

import (
	"math/rand/v2"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"
	"go.uber.org/goleak"

	"example.com/coredns-upstreams/internal/resolvers"
	"example.com/coredns-upstreams/internal/server/timing"
	"example.com/coredns-upstreams/internal/server/transport"
	"example.com/coredns-upstreams/internal/server/zones"
	"example.com/coredns-upstreams/test/lab"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestIdenticalQuestionsShareOneExchange(t *testing.T) {
	w := newWorld(t, 1)
	w.warmUp("0")
	subnet := func(bits uint8) func(*dns.Msg) {
		return func(m *dns.Msg) {
			m.SetEdns0(1232, false).IsEdns0().Option = []dns.EDNS0{
				&dns.EDNS0_SUBNET{Code: dns.EDNS0SUBNET, Family: 1, SourceNetmask: bits, Address: []byte{192, 0, 2, 0}},
			}
		}
	}
	differences := []func(*dns.Msg){
		func(*dns.Msg) {},
		func(m *dns.Msg) { m.Question[0].Qclass = dns.ClassCHAOS },
		func(m *dns.Msg) { m.CheckingDisabled = true },
		func(m *dns.Msg) { m.AuthenticatedData = true },
		func(m *dns.Msg) { m.RecursionDesired = false },
		func(m *dns.Msg) { m.SetEdns0(1232, false) },
		func(m *dns.Msg) { m.SetEdns0(1232, true) },
		func(m *dns.Msg) { m.SetEdns0(4096, true) },
		subnet(24), subnet(16),
	}
	records := map[dns.RR]bool{}
	for _, change := range differences {
		for _, name := range []string{"same.test.", "SAME.test.", "sAmE.tEst."} {
			msg := new(dns.Msg).SetQuestion(name, dns.TypeA)
			change(msg)
			w.start(msg, transport.UDP, func(a answer) {
				records[a.Reply.Answer[0]] = true
			})
		}
	}
	w.sleep(second)
	w.expect(w.servers[0].Saw("same.test.") == len(differences), "%d exchanges", w.servers[0].Saw("same.test."))
	w.expect(len(records) == 3*len(differences), "clients share a reply: %d records", len(records))
}

type unobserved struct{}

func (unobserved) Count(Event)                         {}
func (unobserved) Changed()                            {}
func (unobserved) Learned(string)                      {}
func (unobserved) Watch(netip.AddrPort) ServerObserver { return unobserved{} }
func (unobserved) Connected(transport.Network, bool)   {}
func (unobserved) Replied(int, time.Duration)          {}
func (unobserved) ProbeFailed()                        {}
func (unobserved) Disagreed()                          {}
func (unobserved) Forget()                             {}

// The simulation has one goroutine. This has real sockets, for the race detector.
func TestClientsComeAndGoWhileServersChange(t *testing.T) {
	options := Defaults()
	f := New(options, Environment{
		Now: time.Now, Random: rand.New(rand.NewPCG(1, 1)), Open: options.Transport.Open, Observer: unobserved{}, Identity: NewIdentity(nil), Private: new(zones.Table),
	})
	defer f.Close()
	go func() {
		for t.Context().Err() == nil {
			time.Sleep(f.Tick())
		}
	}()
	var candidates []resolvers.Candidate
	for _, behaviour := range []lab.Behaviour{lab.Lossy(0.2, healthy), healthy, lab.Replying(dns.RcodeServerFailure)} {
		r := lab.StartResolver(t, lab.Loopback(lab.FreePort(t)))
		r.Set(behaviour)
		candidates = append(candidates, resolvers.Candidate{Addr: r.Addr, Source: "file"})
	}
	var clients sync.WaitGroup
	defer clients.Wait()
	for round := range 30 {
		msg := lab.Fresh(public)
		for range 20 {
			request := newRequest(t, msg, []transport.Network{transport.UDP, transport.TCP}[round%2])
			request.Trace = true
			clients.Go(func() {
				if result := f.Resolve(request); result.Err == nil && len(result.Reply.Answer) == 1 {
					result.Reply.Answer[0].Header().Ttl++
				} else {
					t.Errorf("got %+v", result)
				}
			})
		}
		f.Update(candidates[round%2:])
		time.Sleep(5 * ms)
	}
}

func TestEachClientHasItsOwnDeadline(t *testing.T) {
	for _, joins := range []time.Duration{400 * ms, 2 * second, 4500 * ms} {
		w := newWorld(t, 1)
		w.warmUp("0")
		msg, start := w.fresh(public), w.now
		// Only what is sent from then on gets an answer, after the first client's deadline.
		w.servers[0].set(forClients(func(q lab.Query) lab.Reply {
			if q.At.Sub(start) < joins {
				return lab.Reply{}
			}
			return lab.Delayed(start.Add(5*second).Sub(q.At), lab.Healthy)(q)
		}))
		w.start(msg, transport.UDP, func(a answer) { w.expect(a.Err != nil && about(a.took, timing.QueryLimit), "the first got %+v", a) })
		w.sleep(joins)
		got := w.send(msg, transport.UDP)
		w.expect(got.Err == nil, "after %v, the second got %+v", joins, got)
	}
}
