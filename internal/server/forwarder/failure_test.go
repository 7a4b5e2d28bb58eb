package forwarder

import (
	"errors"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/server/timing"
	"example.com/coredns-upstreams/internal/server/transport"
	"example.com/coredns-upstreams/test/lab"
)

func TestFailingServerCostsHalfASecondAndComesBack(t *testing.T) {
	turns := func(behaviour lab.Behaviour) func(*resolver) { return func(r *resolver) { r.set(behaviour) } }
	for name, fault := range map[string]struct {
		begin func(*resolver)
		state string
	}{
		"silent":   {turns(lab.Silent), "down/timeout"},
		"600 ms":   {turns(lab.Delayed(600*ms, lab.Healthy)), "down/timeout"},
		"REFUSED":  {turns(replying(dns.RcodeRefused)), "down/failing"},
		"SERVFAIL": {turns(replying(dns.RcodeServerFailure)), "down/failing"},
		"NOTIMP":   {turns(replying(dns.RcodeNotImplemented)), "down/failing"},
		"stopped":  {(*resolver).stop, "down/unreachable"},
		"no route": {func(r *resolver) { r.fail(syscall.ENETUNREACH, transport.UDP) }, "down/no-route"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			w.warmUp("0123")
			fault.begin(w.servers[0])
			w.load(public, 6*second).resolved().within(90, quick).slowest(550 * ms).loadAtMost(1.2)
			w.expectStates("0:" + fault.state + " 1:active 2:active 3:active")
			w.expect(len(w.choices) == 2, "the choice changed %d times", len(w.choices)-1)

			w.servers[0].set(healthy)
			w.load(public, 550*ms).resolved()
			w.load(public, second).from(0).unseenBy(1)
			w.expectStates("0:active 1:active 2:active 3:standby/beyond-count")
		})
	}
}

func TestServerThatReturnsALittleSlowerIsBack(t *testing.T) {
	w := newWorld(t, 1)
	w.warmUp("01")
	w.servers[0].set(lab.Silent)
	w.load(public, second)
	w.servers[0].set(lab.Delayed(100*ms, lab.Healthy))
	w.load(public, second)
	w.load(public, 5*second).from(0).unseenBy(1)
}

func TestFewBrokenNamesAfterAPauseCostNoOtherName(t *testing.T) {
	w := newWorld(t, 1)
	w.servers[0].set(lab.When(lab.Under(corp), replying(dns.RcodeServerFailure), forClients(lab.Delayed(40*ms, lab.Healthy))))
	w.warmUp("01")
	w.sleep(second)
	w.run(50, 60*ms, w.asking(corp, transport.UDP))
	w.run(50, second, w.asking(public, transport.UDP)).from(0).unseenBy(1)
}

func TestDenialWaitsOnlyForTheVerdict(t *testing.T) {
	w := newWorld(t, 1)
	w.warmUp("012")
	w.servers[0].set(lab.Silent)
	w.load(nowhere, 6*second).all(dns.RcodeNameError).slowest(550 * ms).loadAtMost(1.3)

	w = newWorld(t, 1) // with no other traffic to go by
	w.warmUp("012")
	w.servers[0].set(lab.Silent)
	w.run(1, second, w.asking(nowhere, transport.UDP)).all(dns.RcodeNameError).slowest(550 * ms)
}

func TestIdleProbesAreFewAndFindTheTruth(t *testing.T) {
	w := newWorld(t, 1)
	w.servers[1].set(lab.Silent)
	w.list("01")
	w.sleep(2 * time.Minute)
	up, down := w.servers[0].probes(), w.servers[1].probes()
	w.expect(up >= 30 && up <= 40 && down >= 240 && down <= 310, "%d and %d probes in two minutes", up, down)
	w.expectStates("0:active 1:down/timeout")
	w.servers[1].set(healthy)
	w.sleep(5 * second)
	w.expectStates("0:active 1:active")
}

func TestBrokenNamesBlameNobody(t *testing.T) {
	for name, fault := range map[string]lab.Behaviour{"SERVFAIL": replying(dns.RcodeServerFailure), "timeout": lab.Silent} {
		t.Run("everywhere, "+name, func(t *testing.T) {
			w := newWorld(t, 1)
			for _, r := range w.servers {
				r.set(lab.When(lab.Under(corp), fault, healthy))
			}
			w.warmUp("012")
			w.load(corp, 3*second)
			w.expectStates("0:active 1:active 2:active")
			w.expect(len(w.choices) == 1, "choices: %v", w.choices)
		})
	}
	t.Run("on the first, again and again or among others", func(t *testing.T) {
		w := newWorld(t, 1)
		w.servers[0].set(lab.When(lab.Under(corp), replying(dns.RcodeServerFailure), healthy))
		w.warmUp("01")
		msg := w.fresh(corp)
		w.run(10, 2*second, func(then func(answer)) { w.start(msg, transport.UDP, then) })
		w.ask(public)
		w.offer(1000, 2*second, w.asking(corp, transport.UDP), func(answer) {})
		w.run(20, 2*second, w.asking(public, transport.UDP)).unseenBy(1)
		w.expect(len(w.choices) == 1, "choices: %v", w.choices)
	})
	t.Run("in a network without a way out", func(t *testing.T) {
		w := newWorld(t, 1)
		w.servers[0].set(lab.When(lab.Under(corp), lab.Serving(corp), replying(dns.RcodeServerFailure)))
		w.list("0")
		w.ask(corp)
		w.load(public, 3*second).all(dns.RcodeServerFailure)
		w.expectStates("0:active")
	})
}

func TestServerThatRefusesEverythingIsDownWithoutARival(t *testing.T) {
	w := newWorld(t, 1)
	w.warmUp("0")
	w.servers[0].set(replying(dns.RcodeRefused))
	w.load(public, 2*second).all(dns.RcodeRefused).slowest(2 * quick)
	w.expectStates("0:down/failing")
	w.servers[0].set(healthy)
	w.expect(w.ask(public).rcode() == dns.RcodeSuccess, "a server that is down was not asked")
	w.expect(w.events[NoneHealthy] > 0, "nobody counted that none was healthy")
}

func TestWhenAllFailThePreferredReplyIsGiven(t *testing.T) {
	w := newWorld(t, 1)
	w.servers[3].set(lab.Silent)
	w.warmUp("0123")
	w.sleep(5 * second)
	w.servers[0].set(replying(dns.RcodeServerFailure))
	w.servers[1].set(replying(dns.RcodeRefused))
	w.servers[2].set(replying(dns.RcodeNotImplemented))
	w.ask(public) // until it has missed a question, the dead one may be a server that drops probes
	got := w.ask(public)
	w.expect(got.rcode() == dns.RcodeServerFailure && got.from() == 0 && got.took < 250*ms, "got %+v", got)
}

func TestOneStrayICMPErrorIsRepeated(t *testing.T) {
	w := newWorld(t, 1)
	w.warmUp("01")
	w.servers[0].stop()
	w.after(ms/4, func() { w.servers[0].errs = nil })
	w.run(20000, 10*ms, w.asking(public, transport.UDP)).from(0).unseenBy(1)
	w.expect(len(w.choices) == 1, "choices: %v", w.choices)
}

func TestNetworkThatTurnsSlowIsRelearned(t *testing.T) {
	w := newWorld(t, 1)
	w.warmUp("012")
	for i, r := range w.servers {
		r.set(lab.Delayed(600*ms+time.Duration(i)*10*ms, lab.Healthy))
	}
	w.load(public, 3*second).resolved().slowest(1200 * ms)
	w.load(public, 3*second).from(0).unseenBy(1).loadAtMost(1.05)
	w.expectStates("0:active 1:active 2:active")
}

func TestOnlyUDPIsLost(t *testing.T) {
	w := newWorld(t, 1)
	w.warmUp("0")
	w.servers[0].fail(syscall.ETIMEDOUT, transport.UDP)
	w.run(20, 5*second, w.asking(public, transport.TCP)).resolved().slowest(quick)
	w.expectStates("0:active")

	w.servers[0].set(lab.Silent)
	got := w.ask(public)
	w.expect(errors.Is(got.Err, ErrNoReply) && about(got.took, timing.QueryLimit), "got %+v", got)
}

func TestRecoveryAfterTotalSilence(t *testing.T) {
	for _, back := range []int{0, 2} {
		w := newWorld(t, 1)
		w.warmUp("012")
		for _, r := range w.servers {
			r.set(lab.Silent)
		}
		w.offer(200, 3*second, w.asking(public, transport.UDP), func(a answer) { w.expect(a.Err == nil, "a query of the outage failed: %+v", a) })
		w.sleep(3 * second)
		w.servers[back].set(healthy)
		w.load(public, 3*second).resolved().slowest(550 * ms)
	}
}

func TestPrivateNamesSurviveAnOutageOfTheNetwork(t *testing.T) {
	far := lab.Delayed(20*ms, inside)
	w := withPrivateFirst(t, far)
	w.servers[0].set(lab.Silent)
	w.servers[1].set(lab.Silent)
	w.after(3*second, func() {
		w.servers[0].set(far)
		w.servers[1].set(healthy)
	})
	w.load(corp, 4*second).resolved()
}

func TestRestartOfTheOnlyServerLosesNothing(t *testing.T) {
	w := newWorld(t, 1)
	w.warmUp("0")
	w.servers[0].stop()
	w.after(second, func() { w.servers[0].set(healthy) })
	w.load(public, 2*second).resolved().slowest(1100 * ms)

	w.servers[0].stop()
	w.load(public, 4*second)
	got := w.ask(public)
	w.expect(errors.Is(got.Err, ErrNoReply) && got.took <= ms, "a lasting outage should fail at once, got %+v", got)
}

func TestServerThatTurnsSlowerByLessThanHalfASecondStays(t *testing.T) {
	w := newWorld(t, 1)
	w.warmUp("01")
	w.servers[0].set(lab.Delayed(450*ms, lab.Healthy))
	w.load(public, 10*second).from(0).unseenBy(1)
	w.expectStates("0:active 1:active")
}

func TestServerThatDropsProbesIsProbedWithARealName(t *testing.T) {
	for _, delay := range []time.Duration{quick, 450 * ms, 1400 * ms} {
		w := newWorld(t, 1)
		w.servers[0].set(lab.When(lab.Query.FromClient, lab.Delayed(delay, inside), lab.Silent))
		w.list("01")
		w.sleep(time.Minute)
		w.ask(public)
		w.sleep(3 * second)
		choices := len(w.choices)
		for range 5 {
			w.run(1, second, w.asking(corp, transport.UDP)).resolved()
			w.sleep(time.Minute)
		}
		w.expect(len(w.choices) == choices, "at %v it flaps: %v", delay, w.choices)
	}
}

func TestErrorOnOurSideLosesNoName(t *testing.T) {
	for _, errno := range []syscall.Errno{syscall.EMFILE, syscall.ENOBUFS, syscall.EPERM} {
		for _, lasts := range []time.Duration{5 * ms, 250 * ms, 900 * ms} {
			for _, affected := range []int{1, 2} {
				t.Run(fmt.Sprint(errno, lasts, affected), func(t *testing.T) {
					w := withPrivateFirst(t, lab.Delayed(quick, inside))
					for _, r := range w.servers[:affected] {
						r.fail(errno, transport.UDP)
						w.after(lasts, func() { r.errs = nil })
					}
					w.load(corp, 2*second).resolved().slowest(lasts + 50*ms)
					w.expectStates("0:active 1:active")
				})
			}
		}
	}
}

func TestPauseOfOurOwnProcessCondemnsNobody(t *testing.T) {
	w := newWorld(t, 1)
	w.warmUp("01")
	w.start(w.fresh(public), transport.UDP, func(a answer) { w.expect(a.from() == 0, "got %+v", a) })
	for i := range w.agenda {
		w.agenda[i].at = w.agenda[i].at.Add(900 * ms)
	}
	w.sleep(5 * second)
	w.expect(len(w.choices) == 1, "choices: %v", w.choices)
}

func TestValidatorWithAWrongClockGoesDown(t *testing.T) {
	w := newWorld(t, 1)
	w.warmUp("01")
	w.servers[0].set(lab.Delayed(quick, lab.Withholding(dns.RcodeServerFailure, dns.ExtendedErrorCodeSignatureExpired)))
	w.load(public, 600*ms)
	w.load(public, 5*second).resolved().from(1)
	w.load(nowhere, second).all(dns.RcodeNameError)
	w.expectStates("0:down/failing 1:active")
}

func TestOnlyTheLastOfManyServersAnswers(t *testing.T) {
	for _, fromTheStart := range []bool{true, false} {
		w := newWorld(t, 1)
		var all []rune
		for i := range w.servers {
			all = append(all, rune('0'+i))
		}
		if w.list(string(all)); !fromTheStart {
			w.load(public, second)
		}
		for _, r := range w.servers[:len(all)-1] {
			r.set(lab.Silent)
		}
		w.load(public, 5*second).from(len(all) - 1).slowest(1100 * ms)

		w.servers[len(all)-1].set(lab.Silent)
		w.sleep(5 * second)
		w.load(public, 10*second).all(-1).loadAtMost(5) // four sends, and the probes
	}
}

func TestOutageIsNotMultiplied(t *testing.T) {
	for _, zone := range []string{public, corp} {
		w := withPrivateFirst(t, inside)
		w.servers[0].set(lab.Silent)
		w.servers[1].set(lab.Silent)
		w.load(zone, second)
		w.run(50, 10*second, w.asking(zone, transport.UDP)).all(-1).loadAtMost(2.2)
	}
}

func TestLargeDatagramsThatAreDroppedComeOverTCP(t *testing.T) {
	for _, servers := range []string{"0", "01"} {
		w := newWorld(t, 1)
		w.warmUp(servers)
		for _, r := range w.servers {
			r.set(forClients(lab.When(func(q lab.Query) bool { return q.OverTCP }, lab.Delayed(quick, lab.Large(true)), lab.Silent)))
		}
		w.load(public, 10*second).resolved()
	}
}

func TestTCPClientIsNotMovedToAServersTrimmedUDP(t *testing.T) {
	w := newWorld(t, 1)
	w.warmUp("0")
	w.servers[0].set(lab.When(func(q lab.Query) bool { return q.OverTCP }, lab.Delayed(900*ms, lab.Large(true)), healthy))
	w.run(20, 5*second, w.asking(public, transport.TCP)).none("are trimmed", func(a answer) bool { return len(a.Reply.Answer) != lab.LargeRecords })
}

func TestServerGetsAQuestionThreeTimesOverUDPAndOnceOverTCP(t *testing.T) {
	w := newWorld(t, 1)
	w.warmUp("0")
	w.servers[0].set(lab.When(lab.Under(corp), lab.Silent, healthy))
	name := w.ask(corp).name
	tcp := w.servers[0].count(func(q received) bool { return q.Name() == name && q.OverTCP })
	w.expect(w.servers[0].Saw(name) == 4 && tcp == 1, "%d sends, %d over TCP", w.servers[0].Saw(name), tcp)
}

func TestBrokenBackupShowsWithoutAClient(t *testing.T) {
	w := newWorld(t, 1)
	w.servers[1].set(replying(dns.RcodeRefused))
	w.warmUp("01")
	w.expectStates("0:active 1:down/failing")
}
