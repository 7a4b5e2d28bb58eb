package forwarder

import (
	"errors"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/resolvers"
	"example.com/coredns-upstreams/internal/server/transport"
	"example.com/coredns-upstreams/test/lab"
)

func TestFileThatTheNodeDoesNotUseIsNeverAFallback(t *testing.T) {
	for name, fault := range map[string]lab.Behaviour{
		"silent": lab.Silent, "SERVFAIL": replying(dns.RcodeServerFailure), "drops names": forClients(lab.Silent),
		"a firewall that denies the root": replying(dns.RcodeNameError),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, func(o *Options) { o.Failover = []int{dns.RcodeNameError} })
			w.warmUp("0", "1")
			w.servers[0].set(fault)
			w.servers[1].set(forClients(healthy))
			w.run(50, 20*second, w.asking(public, transport.UDP))
			w.expect(w.servers[1].queries() == 0, "it saw %d names", w.servers[1].queries())
		})
	}
}

func TestLaterFileLeadsWhenAllBeforeItLoop(t *testing.T) {
	w := newWorld(t, 1)
	w.loopBack(w.servers[0], false)
	w.list("0", "1", "2")
	w.load(public, second).resolved().from(1)
	w.expectStates("0:looping 1:active 2:standby/later-source")
}

func TestNamedSourceStandsInAfterReadTimeout(t *testing.T) {
	for name, fault := range map[string]func(*resolver){"silent": func(r *resolver) { r.set(lab.Silent) }, "stopped": (*resolver).stop} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			w.warmUp("0", "1", "+2", "+3")
			fault(w.servers[0])
			w.after(1800*ms, func() { w.servers[0].set(healthy) })
			w.load(public, 3*second).from(0).unseenBy(2)

			fault(w.servers[0])
			w.load(public, 4*second).from(2).slowest(2600 * ms).unseenBy(1).unseenBy(3)
			w.load(public, second).from(2).slowest(quick)
			fault(w.servers[2])
			w.load(public, 4*second).from(3)

			w.servers[0].set(healthy)
			w.sleep(second)
			w.load(public, second).from(0)
		})
	}
}

func TestNamedSourceIsAskedOnlyAfterAServerWithoutAWayOut(t *testing.T) {
	for zone, want := range map[string]int{".": dns.RcodeSuccess, public: dns.RcodeServerFailure} {
		w := newWorld(t, 1)
		w.servers[0].set(lab.When(lab.Under(corp), inside, lab.When(lab.Under(zone), replying(dns.RcodeServerFailure), healthy)))
		w.list("0", "+1")
		w.load(corp, second).resolved()
		w.load(public, 5*second).all(want).slowest(3 * quick)
		w.load(corp, second).resolved().unseenBy(1)
	}
}

func TestStandbyReplacesAServerAndNeverOneName(t *testing.T) {
	w := newWorld(t, 1)
	for _, r := range w.servers[:3] {
		r.set(lab.When(lab.Under(corp), replying(dns.RcodeServerFailure), healthy))
	}
	w.warmUp("0123")
	w.load(corp, 10*second).all(dns.RcodeServerFailure).unseenBy(3)
}

func TestFileCanDemandTCP(t *testing.T) {
	w := newWorld(t, 1)
	w.servers[0].fail(syscall.ETIMEDOUT, transport.UDP)
	w.f.Update([]resolvers.Candidate{{Addr: w.servers[0].Addr, Source: "file", TCP: true}})
	w.load(public, second).resolved().slowest(2 * quick)
	w.sleep(time.Minute)
	w.expectStates("0:active")
}

func TestMakeBeforeBreak(t *testing.T) {
	w := newWorld(t, 1)
	w.warmUp("01")
	w.list()
	w.load(public, 10*second).resolved().slowest(quick)
	w.expectStates("0:standby/departed 1:standby/departed")

	w.servers[2].set(lab.Silent) // as from a half-written line
	w.servers[3].set(forClients(replying(dns.RcodeRefused)))
	w.list("23")
	w.load(public, 10*second).resolved().slowest(1300 * ms)
	w.expectStates("2:down/timeout 3:active/degraded 0:standby/departed 1:standby/departed")

	w.list("4")
	w.load(public, second).resolved().slowest(2 * quick)
	w.expectStates("4:active")

	w.list("5") // a probe will do when there is no traffic
	w.sleep(4 * second)
	w.expectStates("5:active")
	w.expect(w.watched == 1, "%d servers are still watched", w.watched)
}

func TestWaitingQueryTakesUpANewServer(t *testing.T) {
	for _, fault := range []func(*resolver){(*resolver).stop, func(r *resolver) { r.set(lab.Silent) }} {
		w := newWorld(t, 1)
		w.warmUp("012")
		for _, r := range w.servers[:3] {
			fault(r)
		}
		w.after(2*second, func() { w.list("3") })
		w.load(public, 3*second).resolved().slowest(2*second + 10*ms)
	}
}

func TestQueriesWaitForTheFilesButNotForNoServer(t *testing.T) {
	w := newWorld(t, 1)
	w.after(second, func() { w.list() })
	got := w.ask(public)
	w.expect(errors.Is(got.Err, ErrNoServers) && got.took == second, "got %+v", got)
	got = w.ask(public)
	w.expect(errors.Is(got.Err, ErrNoServers) && got.took == 0, "got %+v", got)
}

func TestEmptiedFileStaysFirstForAWhile(t *testing.T) {
	w := newWorld(t, 1)
	w.servers[0].set(lab.Delayed(10*ms, inside))
	w.warmUp("0", "1")
	w.list("", "1")
	w.load(corp, 2*second).resolved().unseenBy(1)
	w.load(public, 2*second).resolved()
	w.expectStates("1:active")
}

func TestEmptiedLaterSourceIsNotPromoted(t *testing.T) {
	w := newWorld(t, 1)
	w.servers[0].set(lab.When(lab.Under(nowhere), lab.Delayed(1500*ms, lab.Healthy), healthy))
	w.servers[1].set(inside)
	w.warmUp("0", "1")
	w.list("0", "")
	w.run(1, second, w.asking(nowhere, transport.UDP)).unseenBy(1)
	w.load(corp, second).all(dns.RcodeNameError).slowest(quick)
}
