package forwarder

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/server/timing"
	"example.com/coredns-upstreams/internal/server/transport"
	"example.com/coredns-upstreams/test/lab"
)

func TestEqualServersShareAndRace(t *testing.T) {
	for _, policy := range []Policy{Random, RoundRobin} {
		t.Run(string(policy), func(t *testing.T) {
			w := newWorld(t, 1, func(o *Options) { o.Policy = policy })
			w.warmUp("0123")
			for i, r := range w.servers[:4] {
				w.expect((r.queries() > 50) == (i < 3), "server %d got %d of 200", i, r.queries())
			}
			w.servers[0].set(lab.Silent)
			w.load(nowhere, second).all(dns.RcodeNameError).slowest(timing.MinRepeatDelay + timing.QueryTick + quick)

			for _, r := range w.servers {
				r.set(lab.Recursive(inside))
			}
			w.load(public, 5*second)
			w.load(public, 10*second).resolved().loadAtMost(1.35)
			w.expectStates("0:active 1:active 2:active 3:standby/beyond-count")
			w.expect(w.events[HedgeWon] > 50 && w.events[HedgeSent] >= w.events[HedgeWon], "counted %v", w.events)
		})
	}
}

func TestRepeatsHaveABudget(t *testing.T) {
	w := newWorld(t, 1)
	w.warmUp("012")
	w.servers[0].set(forClients(lab.Delayed(200*ms, lab.Healthy)))
	w.load(public, second).resolved().loadAtMost(1.6)
	w.expect(w.events[HedgeDenied] > 0, "no repeat was denied")
	w.load(public, 5*second).resolved().loadAtMost(1.02)
}

func TestLostPacketIsRepeatedWithoutBudget(t *testing.T) {
	w := newWorld(t, 1)
	w.warmUp("01")
	w.servers[0].set(lab.When(func(q lab.Query) bool { return q.FromClient() && w.servers[0].Saw(q.Name()) == 1 }, lab.Silent, healthy))
	w.f.budget = 0
	got := w.ask(public)
	w.expect(got.from() == 0 && about(got.took, timing.RepeatGap+2*quick) && w.events[HedgeDenied] > 0, "got %+v", got)
}

func TestHedgeOffWaitsForAFailureOrTheTimeout(t *testing.T) {
	w := newWorld(t, 1, func(o *Options) { o.Hedge, o.ReadTimeout = false, 1500*ms })
	w.warmUp("01")
	w.servers[0].set(lab.Delayed(1400*ms, lab.Healthy))
	w.load(public, 3*second).from(0).unseenBy(1)
	w.load(public, 3*second).from(0).loadAtMost(1.25)
	w.sleep(second)
	w.servers[0].set(forClients(lab.Silent))
	got := w.ask(public)
	w.expect(got.from() == 1 && about(got.took, 1500*ms+quick), "got %+v", got)
	w.servers[0].set(replying(dns.RcodeNotImplemented))
	w.expect(w.ask(public).took == 2*quick, "a failure did not move on at once")
	w.servers[0].set(lab.Silent)
	w.load(public, 8*second).resolved()
	w.expectStates("0:down/timeout 1:active")
	w.expect(w.events[HedgeSent] == 0, "a hedge was counted")
}

func TestMaxFailsZeroNeverMarksDownOrProbes(t *testing.T) {
	w := newWorld(t, 1, func(o *Options) { o.MaxFails = 0 })
	w.warmUp("012")
	w.servers[0].stop()
	w.load(nowhere, second).all(dns.RcodeNameError).slowest(3 * quick)
	w.servers[1].set(lab.Silent)
	w.load(nowhere, 5*second).all(dns.RcodeNameError).slowest(2100 * ms).median(50 * ms)
	w.expectStates("0:active/degraded 1:active/degraded 2:active")
	w.expect(w.servers[2].Saw(".") == 0, "a probe was sent")
}

func TestMaxFailsCountsLostProbes(t *testing.T) {
	w := newWorld(t, 1, func(o *Options) { o.MaxFails = 20 })
	w.warmUp("01")
	w.servers[0].set(lab.Silent)
	w.ask(public)
	w.sleep(second)
	w.expectStates("0:active/slow 1:active")
	w.sleep(400 * ms)
	w.expectStates("0:down/timeout 1:active")
}

func TestProbesFollowHealthCheck(t *testing.T) {
	w := newWorld(t, 1, func(o *Options) { o.ProbeName, o.ProbeRecursion = corp, false })
	w.warmUp("0")
	probes := w.servers[0].count(func(q received) bool {
		return q.Name() == corp && !q.RecursionDesired && q.Question[0].Qtype == dns.TypeNS
	})
	w.expect(probes > 0 && w.servers[0].Saw(".") == 0, "%d probes for that name", probes)
	w.load(nowhere, second).all(dns.RcodeNameError)
	w.expectStates("0:active") // only a denial of the root says anything
}

func TestNetworkFollowsTheClientAndTheOptions(t *testing.T) {
	for _, c := range []struct {
		client              transport.Network
		forceTCP, preferUDP bool
		udp, tcp            int
	}{
		{transport.UDP, false, false, 1, 0}, {transport.TCP, false, false, 0, 1},
		{transport.UDP, true, true, 0, 1}, {transport.TCP, false, true, 1, 1}, {transport.UDP, false, true, 1, 1},
	} {
		w := newWorld(t, 1, func(o *Options) { o.ForceTCP, o.PreferUDP = c.forceTCP, c.preferUDP })
		w.servers[0].set(lab.Delayed(quick, lab.Large(true)))
		w.list("0")
		got := w.send(w.fresh(public), c.client)
		tcp := w.servers[0].count(func(q received) bool { return q.FromClient() && q.network == transport.TCP })
		w.expect(tcp == c.tcp && w.servers[0].queries()-tcp == c.udp && got.Reply.Truncated == (c.tcp == 0), "%+v: %d over TCP, got %v", c, tcp, got.Err)
	}
}

func TestMaxConnectAttempts(t *testing.T) {
	for limit, want := range map[int]error{1: ErrNoReply, 2: ErrNoReply, 3: nil} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			w := newWorld(t, 1, func(o *Options) { o.MaxAttempts = limit })
			w.warmUp("012")
			w.servers[0].set(forClients(lab.Silent))
			w.servers[1].set(forClients(lab.Silent))
			got := w.ask(public)
			sends := w.servers[0].Saw(got.name) + w.servers[1].Saw(got.name) + w.servers[2].Saw(got.name)
			w.expect(errors.Is(got.Err, want) && sends == limit, "%d sends, got %+v", sends, got)

			w.servers[0].set(replying(dns.RcodeRefused)) // a reply costs no attempt
			w.servers[1].set(healthy)
			w.run(1, second, w.asking(public, transport.UDP)).resolved()
		})
	}
}

func TestFailFast(t *testing.T) {
	w := newWorld(t, 1, func(o *Options) { o.FailFast = true })
	w.warmUp("01")
	w.servers[0].set(lab.Delayed(400*ms, lab.Healthy)) // slow is not unhealthy
	w.servers[1].set(lab.Silent)
	w.load(public, 5*second).resolved()
	w.servers[0].set(lab.Silent)
	w.load(public, 5*second)
	w.load(public, second).all(-1).slowest(0)
	w.servers[1].set(healthy)
	w.sleep(second)
	w.load(public, second).resolved()
}

func TestLongestWaitingQueryIsShed(t *testing.T) {
	w := newWorld(t, 1, func(o *Options) { o.MaxConcurrent = 10 })
	w.warmUp("0")
	w.servers[0].set(lab.Silent)
	shed := w.load(public, second).answers[:190]
	w.expect(w.events[Shed] == 190 && errors.Is(shed[0].Err, ErrShed) && shed[0].took == 50*ms && shed[189].took == 50*ms, "%d were shed, one is %+v", w.events[Shed], shed[0])
	w.servers[0].set(healthy)
	w.load(public, second).resolved()
}

func TestFloodIsNotPassedOn(t *testing.T) {
	w := newWorld(t, 1, func(o *Options) { o.MaxConcurrent = 500 })
	w.warmUp("0")
	w.servers[0].set(lab.Silent)
	w.run(20000, second, w.asking(public, transport.UDP)).loadAtMost(0.25)
}

func TestJustAboveTheLimitMostQueriesAreAnswered(t *testing.T) {
	for name, slow := range map[string]lab.Behaviour{"in everything": lab.Delayed(200*ms, lab.Healthy), "for names": forClients(lab.Delayed(200*ms, lab.Healthy))} {
		w := newWorld(t, 1, func(o *Options) { o.MaxConcurrent = 50 })
		w.warmUp("0")
		w.servers[0].set(slow)
		w.run(300, 10*second, w.asking(public, transport.UDP))
		w.expect(w.events[Shed] < 3000/4, "%s: %d of 3,000 were shed, where a sixth must be", name, w.events[Shed])
	}
}

func TestMaxConnectAttemptsIsNotSpentOnServersThatAreDown(t *testing.T) {
	for name, before := range map[string]lab.Behaviour{"private": inside, "dead from the start": lab.Silent} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, func(o *Options) { o.MaxAttempts = 1 })
			w.servers[0].set(before)
			w.warmUp("01")
			w.servers[0].set(lab.Silent)
			w.load(public, 3*second)
			w.load(public, second).resolved()
		})
	}
}

func TestFailFastTriesAServerThatDropsOnlyProbes(t *testing.T) {
	w := newWorld(t, 1, func(o *Options) { o.FailFast = true })
	w.servers[0].set(lab.When(lab.Under(corp), inside, lab.Silent))
	w.list("0")
	w.sleep(time.Minute)
	w.ask(corp) // it fails, and its name goes into the probes
	w.sleep(2 * second)
	w.run(1, time.Minute, w.asking(corp, transport.UDP)).resolved()

	w = newWorld(t, 1, func(o *Options) { o.FailFast = true })
	w.servers[0].set(lab.Silent)
	w.list("0")
	w.sleep(time.Minute)
	w.ask(public)
	w.load(public, second).all(-1).slowest(0)
}

func TestFailoverHoldsARaceForTheServerThatKnows(t *testing.T) {
	w := newWorld(t, 1, func(o *Options) { o.Policy, o.Failover = RoundRobin, []int{dns.RcodeNameError} })
	w.servers[1].set(lab.When(lab.Under(corp), lab.Delayed(60*ms, inside), healthy))
	w.warmUp("01")
	w.run(5, 4*second, w.asking(corp, transport.UDP)).resolved()
}

func TestMaxConnectAttemptsKeepsASendForTheNextServer(t *testing.T) {
	w := newWorld(t, 1, func(o *Options) { o.MaxAttempts, o.MaxFails = 2, 0 })
	w.warmUp("01")
	w.servers[0].stop()
	w.load(public, 3*second).resolved()
}
