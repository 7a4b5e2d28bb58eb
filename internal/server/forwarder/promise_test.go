package forwarder

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/server/timing"
	"example.com/coredns-upstreams/internal/server/transport"
	"example.com/coredns-upstreams/test/lab"
)

// The first promise: while the first server is answering, pods get its answer, and no other sees the name.

func TestHealthyServersCostNothingExtra(t *testing.T) {
	w := newWorld(t, 1)
	w.warmUp("0123")
	w.load(public, 20*second).resolved().slowest(quick).loadAtMost(1.01).unseenBy(1)
	w.expectStates("0:active 1:active 2:active 3:standby/beyond-count")
	w.expect(len(w.choices) == 1, "choices: %v", w.choices)
}

func TestSlowNamesStayWithARecursiveServer(t *testing.T) {
	for _, rate := range []int{50, 100, 200, 2000} {
		t.Run(fmt.Sprint(rate), func(t *testing.T) {
			w := newWorld(t, 1)
			w.servers[0].set(lab.Recursive(lab.Healthy))
			w.servers[1].set(lab.Recursive(lab.Healthy))
			w.warmUp("01")
			w.run(rate, 10*second, w.asking(public, transport.UDP)).from(0).unseenBy(1).loadAtMost(1.15)
			w.expectStates("0:active 1:active")
		})
	}
}

func TestNearerServerNeverWins(t *testing.T) {
	far := lab.Delayed(90*ms, inside)
	for name, first := range map[string]lab.Behaviour{
		"90 ms away":               far,
		"90 ms away, not private":  lab.Delayed(90*ms, lab.Healthy),
		"450 ms away":              lab.Delayed(450*ms, inside),
		"quick only for probes":    forClients(far),
		"recursive":                lab.Recursive(inside),
		"loses 1%":                 lab.Lossy(0.01, far),
		"loses 10%":                lab.Lossy(0.1, lab.Delayed(10*ms, inside)),
		"drops probes":             lab.When(lab.Query.FromClient, far, lab.Silent),
		"drops probes, recursive":  lab.When(lab.Query.FromClient, lab.Recursive(inside), lab.Silent),
		"refuses probes":           lab.When(lab.Query.FromClient, far, replying(dns.RcodeRefused)),
		"recursive, and 90 ms off": lab.Recursive(far),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			w.servers[0].set(first)
			w.servers[1].set(lab.Delayed(5*ms, lab.Healthy))
			w.list("01")
			w.load(public, 10*second).from(0).unseenBy(1) // from the first instant
			w.sleep(time.Minute)
			w.run(1, 20*second, w.asking(public, transport.UDP)).from(0).unseenBy(1)
		})
	}
}

func TestDeliberateErrorIsAnAnswer(t *testing.T) {
	for _, c := range []struct {
		rcode  int
		reason uint16
		final  bool
	}{
		{dns.RcodeServerFailure, dns.ExtendedErrorCodeDNSBogus, true},
		{dns.RcodeServerFailure, dns.ExtendedErrorCodeBlocked, true},
		{dns.RcodeRefused, dns.ExtendedErrorCodeFiltered, true},
		{dns.RcodeServerFailure, dns.ExtendedErrorCodeNetworkError, false},
		{dns.RcodeRefused, dns.ExtendedErrorCodeProhibited, false},
	} {
		for _, edns := range []bool{true, false} {
			t.Run(fmt.Sprint(c, edns), func(t *testing.T) {
				w := newWorld(t, 1)
				w.warmUp("01")
				w.servers[0].set(forClients(lab.Delayed(60*ms, lab.Withholding(c.rcode, c.reason))))
				got := w.run(200, 3*second, func(then func(answer)) {
					msg := w.fresh(public)
					if edns {
						msg.SetEdns0(1232, false)
					}
					w.start(msg, transport.UDP, then)
				})
				if !c.final || !edns && c.rcode == dns.RcodeRefused { // only a SERVFAIL is asked for its reason
					got.resolved()
					return
				}
				got.all(c.rcode).unseenBy(1).none("differ from the query in EDNS", func(a answer) bool { return (a.Reply.IsEdns0() != nil) != edns })
				w.expectStates("0:active 1:active")
			})
		}
	}
}

// The second promise: no query fails that forward with policy sequential answers.

func TestHalfWorkingServerIsLearned(t *testing.T) {
	lan := lab.When(lab.Under(corp), lab.Delayed(quick, inside), lab.Silent)
	for name, fault := range map[string]lab.Behaviour{
		"drops AAAA":                   lab.DroppingAAAA(healthy),
		"private, drops AAAA":          lab.DroppingAAAA(lab.Delayed(quick, inside)),
		"no uplink, root is cached":    forClients(lan),
		"no uplink, and probes vanish": lan,
		"answers only probes":          forClients(lab.Silent),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			w.warmUp("01")
			w.servers[0].set(fault)
			if name != "answers only probes" && name != "drops AAAA" {
				w.offer(5, 20*second, w.asking(corp, transport.UDP), func(a answer) { w.expect(a.from() == 0, "a LAN name was lost: %+v", a) })
			}
			w.run(30, 6*second, w.lookingUp()).resolved().median(300 * ms).slowest(3 * second)
			w.run(10, 14*second, w.lookingUp()).resolved().slowest(300 * ms)
			w.expectStates("0:active/degraded 1:active")
			w.servers[0].set(healthy)
			w.load(public, 21*second).from(0)
			w.expectStates("0:active 1:active")
		})
	}
}

func TestRateLimitIsNotFed(t *testing.T) {
	inWindow := func(then lab.Behaviour) lab.Behaviour {
		var window time.Time
		used := 0
		return lab.When(func(q lab.Query) bool {
			if start := q.At.Truncate(second); start != window {
				window, used = start, 0
			}
			used++
			return used <= 1024
		}, then, lab.Silent)
	}
	private := lab.Delayed(quick, inside)
	for name, first := range map[string]lab.Behaviour{
		"small bucket": lab.RateLimited(1024, 20, healthy), "large bucket": lab.RateLimited(1024, 1024, healthy), "each second": inWindow(healthy),
		"private": lab.RateLimited(1024, 20, private), "private, each second": inWindow(private),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			w.warmUp("01")
			w.run(1400, second, w.asking(public, transport.UDP))
			w.servers[0].set(first)
			for _, limit := range []float64{1.6, 1.5} { // until it is degraded, it gets repeats
				w.run(1400, 6*second, func(then func(answer)) {
					w.start(w.fresh([]string{public, nowhere, nowhere, nowhere}[w.names%4]), transport.UDP, then)
				}).none("failed", func(a answer) bool { return a.Err != nil }).loadAtMost(limit).p99(2100 * ms)
			}
		})
	}
}

func TestHeavyLossOnTheFirst(t *testing.T) {
	w := newWorld(t, 1)
	w.warmUp("01")
	w.servers[0].set(lab.Lossy(0.3, healthy))
	w.run(50, 10*second, w.lookingUp()).resolved().p99(2600 * ms)
	w.load(nowhere, 10*second).all(dns.RcodeNameError).p99(1600 * ms).loadAtMost(1.6)
}

func TestLightLossIsHidden(t *testing.T) {
	for _, c := range []struct {
		servers, zone string
		rcode         int
	}{{"012", public, dns.RcodeSuccess}, {"012", nowhere, dns.RcodeNameError}, {"0", public, dns.RcodeSuccess}} {
		w := newWorld(t, 1)
		w.warmUp(c.servers)
		for _, r := range w.servers {
			r.set(lab.Lossy(0.1, healthy))
		}
		w.load(c.zone, 20*second).all(c.rcode).p99(45 * ms).loadAtMost(1.2)
	}
}

func TestServerThatTurnsSlowIsPassedOver(t *testing.T) {
	for name, before := range map[string]lab.Behaviour{"quick": healthy, "recursive": lab.Recursive(lab.Healthy)} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			w.servers[0].set(before)
			w.warmUp("01")
			w.servers[0].set(lab.Delayed(800*ms, lab.Healthy))
			w.run(50, 30*second, w.lookingUp()).resolved().slowest(550 * ms)
			w.expectStates("0:down/timeout 1:active")
		})
	}
}

func TestOneSlowNameIsNotDeniedByTheNext(t *testing.T) {
	w := newWorld(t, 1)
	w.servers[0].set(lab.When(lab.Under(corp), lab.Delayed(1900*ms, lab.Serving(corp)), healthy))
	w.warmUp("01")
	w.expect(w.ask(corp).from() == 0 && w.disagreements == 1, "it was lost, or the disagreement not counted")
	w.expect(fmt.Sprint(w.learned) == "[corp.]", "learned %v", w.learned)
}

func TestManySlowNamesAtOnceAreNotDeniedByTheNext(t *testing.T) {
	for _, slow := range []time.Duration{1100 * ms, 1500 * ms, 1900 * ms} {
		w := newWorld(t, 1)
		w.servers[0].set(lab.When(lab.Under(corp), lab.Delayed(slow, lab.Serving(corp)), healthy))
		w.warmUp("01")
		w.load(corp, 3*second).resolved().from(0)
	}
}

func TestUselessRepliesMoveOn(t *testing.T) {
	garbled := lab.Changing(healthy, func(r *lab.Reply) { r.Mangle = func([]byte) []byte { return nil } })
	for name, fault := range map[string]lab.Behaviour{
		"referral": lab.Delayed(quick, lab.Referring), "BADVERS": replying(dns.RcodeBadVers), "BADCOOKIE": replying(dns.RcodeBadCookie),
		"NOTAUTH": replying(dns.RcodeNotAuth), "garbled": garbled,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			w.servers[0].set(fault)
			w.list("01")
			w.load(public, 2*second).resolved().median(quick).slowest(200 * ms)
			w.expectStates("0:down/failing 1:active")
		})
	}
}

func TestServerForItsOwnZonesOnlyKeepsItsNames(t *testing.T) {
	for name, otherwise := range map[string]lab.Behaviour{
		"refuses others": replying(dns.RcodeRefused), "denies others": replying(dns.RcodeNameError), "refers others": lab.Referring,
		"drops others": forClients(lab.Silent), "drops others and probes": lab.Silent,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			w.servers[0].set(replying(dns.RcodeRefused))
			w.servers[1].set(lab.When(lab.Under(corp), lab.Delayed(20*ms, lab.Serving(corp)), otherwise))
			w.warmUp("012")
			if name == "drops others and probes" { // it has never replied, so the first of its names is lost
				w.load(public, second)
				w.ask(corp)
			}
			for range 8 {
				w.load(public, 3*second).resolved()
				w.run(1, second, w.asking(corp, transport.UDP)).resolved()
				w.load(nowhere, 3*second).all(dns.RcodeNameError)
				w.load(corp, 50*ms).resolved()
			}
			w.expect(len(w.choices) <= 6, "it flaps: %d choices", len(w.choices))
		})
	}
}

func TestFailoverOption(t *testing.T) {
	w := newWorld(t, 1, func(o *Options) { o.Failover = []int{dns.RcodeNameError} })
	w.servers[1].set(lab.Delayed(90*ms, inside))
	w.warmUp("01", "2")
	w.load(corp, 3*second).resolved()
	w.load(nowhere, 3*second).all(dns.RcodeNameError).from(0).unseenBy(2).slowest(100 * ms)
	w.load(public, second).unseenBy(1)
	w.expectStates("0:active 1:active 2:standby/later-source")
	w.expect(w.disagreements == 0, "a server was blamed")

	w.servers[1].set(lab.Silent)
	w.load(nowhere, 3*second).all(dns.RcodeNameError).slowest(2100 * ms)
	w.load(nowhere, 3*second).all(dns.RcodeNameError).slowest(300 * ms)
}

func TestDeadZoneCostsNoHealthyName(t *testing.T) {
	w := newWorld(t, 1, func(o *Options) { o.MaxConcurrent = 2000 })
	for _, r := range w.servers {
		r.set(lab.When(lab.Under(corp), lab.Silent, lab.Recursive(lab.Healthy)))
	}
	w.warmUp("01")
	dead := w.offer(600, 10*second, w.asking(corp, transport.UDP), func(answer) {})
	got := w.load(public, 10*second).resolved().unseenBy(1)
	w.expect(w.events[Shed] > 0, "the limit was not reached")
	w.expect(len(w.choices) == 1, "choices: %v", w.choices)
	perDead := (got.load - 1) * float64(len(got.answers)) / float64(dead)
	w.expect(perDead <= 8, "each dead name cost %.1f packets", perDead)
}

func TestTCPClientsWhereTCPIsDropped(t *testing.T) {
	for name, before := range map[string]lab.Behaviour{"plain": healthy, "private": lab.Delayed(quick, inside)} {
		for _, errno := range []syscall.Errno{syscall.ETIMEDOUT, syscall.ECONNREFUSED} {
			t.Run(fmt.Sprint(name, " ", errno), func(t *testing.T) {
				w := newWorld(t, 1)
				w.servers[0].set(before)
				w.warmUp("01")
				w.servers[0].fail(errno, transport.TCP)
				w.run(200, 40*second, w.asking(public, transport.TCP)).from(0).slowest(timing.ConnectWait + 10*ms)

				w.servers[0].Set(lab.Delayed(quick, lab.Large(true))) // now only the second can give it all
				w.servers[1].Set(lab.Delayed(quick, lab.Large(true)))
				w.run(20, 40*second, w.asking(public, transport.TCP)).from(1).slowest(1100 * ms)
			})
		}
	}
}

func TestLargeAnswerOverSlowTCPIsNotDenied(t *testing.T) {
	w := newWorld(t, 1)
	w.servers[1].set(lab.Delayed(quick, lab.Serving()))
	w.warmUp("01")
	w.servers[0].set(lab.When(func(q lab.Query) bool { return q.OverTCP }, lab.Delayed(second, lab.Large(true)), lab.Large(true)))
	w.run(1, 3*second, w.asking(public, transport.TCP)).resolved()
}

func TestLongReadTimeout(t *testing.T) {
	w := newWorld(t, 1, func(o *Options) { o.ReadTimeout = 5 * second })
	w.servers[0].set(lab.Delayed(4700*ms, lab.Healthy))
	w.list("0")
	w.load(public, 10*second).resolved()
	w.load(public, 10*second).resolved().loadAtMost(1.1)
	w.expectStates("0:active")
}

func TestReplyInHandIsNeverThrownAway(t *testing.T) {
	w := newWorld(t, 1)
	w.warmUp("01")
	w.servers[0].set(forClients(lab.Silent))
	got := w.ask(nowhere)
	w.expect(got.rcode() == dns.RcodeNameError && about(got.took, 2*second), "got %+v", got)

	w.servers[1].set(replying(dns.RcodeRefused))
	got = w.ask(public)
	w.expect(got.rcode() == dns.RcodeRefused, "got %+v", got)

	w.servers[0].set(lab.Large(true))
	w.servers[0].fail(syscall.ECONNREFUSED, transport.TCP)
	got = w.send(w.fresh(public), transport.TCP)
	w.expect(got.Err == nil && got.Reply.Truncated, "got %+v", got)
}

func TestSlowServerIsWaitedForWhenTheOtherRefuses(t *testing.T) {
	for name, slow := range map[string]lab.Behaviour{"400 ms": lab.Delayed(400*ms, lab.Healthy), "1.9 s": lab.Delayed(1900*ms, lab.Healthy)} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			w.warmUp("01")
			w.servers[0].set(slow)
			w.servers[1].set(replying(dns.RcodeRefused))
			w.load(public, 5*second).resolved()
		})
	}
}
