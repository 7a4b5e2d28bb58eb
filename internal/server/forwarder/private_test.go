package forwarder

import (
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/server/transport"
	"example.com/coredns-upstreams/test/lab"
)

var (
	nearInside = lab.Delayed(quick, inside)
	// outsideView has .corp too, with public addresses.
	outsideView = lab.Delayed(quick, lab.Serving(public, corp))
)

func authoritative(then lab.Behaviour) lab.Behaviour {
	return lab.Changing(then, func(reply *lab.Reply) { reply.Authoritative = true })
}

func (a answer) cacheable() bool {
	return len(a.Reply.Ns) > 0 || len(a.Reply.Answer) > 0 && a.Reply.Answer[0].Header().Ttl > 0
}

func (r run) uncacheable() {
	r.Helper()
	r.none("could be cached", answer.cacheable)
}

func (r run) cacheable() {
	r.Helper()
	r.none("could not be cached", func(a answer) bool { return !a.cacheable() })
}

func TestPrivateZoneOutlastsAShortFault(t *testing.T) {
	turns := func(behaviour lab.Behaviour) func(*resolver) { return func(r *resolver) { r.set(behaviour) } }
	for name, fault := range map[string]func(*resolver){
		"restart": (*resolver).stop, "silence": turns(lab.Silent), "700 ms": turns(lab.Delayed(700*ms, inside)),
	} {
		for view, next := range map[string]lab.Behaviour{"denies": healthy, "outside view": outsideView} {
			for _, lasts := range []time.Duration{120 * ms, 700 * ms, second, 1900 * ms} {
				t.Run(fmt.Sprint(name, ", ", view, ", ", lasts), func(t *testing.T) {
					w := withPrivateFirst(t, nearInside)
					w.servers[1].set(next)
					fault(w.servers[0])
					w.after(lasts, func() { w.servers[0].set(nearInside) })
					w.load(corp, 3*second).resolved().from(0).cacheable()
				})
			}
		}
	}
}

func TestPrivateServerThatTurnsSlowKeepsItsNames(t *testing.T) {
	for _, delay := range []time.Duration{400 * ms, 800 * ms, 1900 * ms} {
		for name, slow := range map[string]lab.Behaviour{"in everything": lab.Delayed(delay, inside), "for names": forClients(lab.Delayed(delay, inside))} {
			for _, rate := range []int{1, 200} {
				t.Run(fmt.Sprint(delay, " ", name, " ", rate), func(t *testing.T) {
					w := withPrivateFirst(t, nearInside)
					w.servers[1].set(outsideView)
					w.servers[0].set(slow)
					w.run(rate, 10*second, w.asking(corp, transport.UDP)).from(0)
				})
			}
		}
	}
}

func TestWhatStandsInForADeadPrivateServerIsNotCached(t *testing.T) {
	for rcode, next := range map[int]lab.Behaviour{dns.RcodeNameError: healthy, dns.RcodeSuccess: outsideView} {
		w := withPrivateFirst(t, nearInside, func(o *Options) { o.FailFast = true }) // which must not matter while one works
		w.servers[1].set(next)
		w.servers[0].set(lab.Silent)
		w.load(corp, 3*second).all(rcode).from(1).slowest(2010 * ms).uncacheable()
		w.load(corp, 3*second).all(rcode).slowest(quick).uncacheable()
		w.load(public, second).resolved().cacheable()
		w.load(nowhere, second).all(dns.RcodeNameError).cacheable()
	}
}

func TestAnotherPrivateAnswerOverrulesADeadServer(t *testing.T) {
	w := newWorld(t, 1)
	w.servers[0].set(nearInside)
	w.servers[2].set(nearInside)
	w.servers[1].set(outsideView)
	w.warmUp("012")
	w.ask(corp)
	w.servers[0].set(lab.Silent)
	w.load(corp, 2*second).from(2).slowest(550 * ms).cacheable()
}

func TestErrorsInAPrivateZoneReachTheClient(t *testing.T) {
	for _, rcode := range []int{dns.RcodeServerFailure, dns.RcodeRefused, dns.RcodeFormatError} {
		w := withPrivateFirst(t, nearInside)
		w.servers[0].set(lab.When(lab.Under(corp), replying(rcode), healthy))
		w.load(corp, 10*second).all(rcode).from(0)
		w.expectStates("0:active 1:active")
		w.servers[0].set(nearInside)
		w.load(corp, second).resolved()
	}

	w := withPrivateFirst(t, nearInside, func(o *Options) { o.Failover = []int{dns.RcodeServerFailure} })
	w.servers[0].set(lab.When(lab.Under(corp), replying(dns.RcodeServerFailure), healthy))
	w.load(corp, second).all(dns.RcodeNameError).uncacheable()
}

func TestServerThatRejectsEDNSIsAskedWithout(t *testing.T) {
	w := newWorld(t, 1)
	w.servers[0].set(lab.When(func(q lab.Query) bool { return q.IsEdns0() != nil }, replying(dns.RcodeFormatError), nearInside))
	w.servers[1].set(outsideView)
	w.warmUp("01")
	w.run(20, second, func(then func(answer)) { w.start(w.fresh(corp).SetEdns0(1232, false), transport.UDP, then) }).resolved().from(0).unseenBy(1)
}

func TestDeadZoneCostsNoNameOfASlowOne(t *testing.T) {
	for _, dead := range []string{"dead." + corp, "dead."} {
		const rare = "rare."
		w := withPrivateFirst(t, lab.When(lab.Under(dead), lab.Silent, lab.When(lab.Under(rare), lab.Delayed(150*ms, owning(rare)), nearInside)))
		w.offer(20, 20*second, w.asking(dead, transport.UDP), func(answer) {})
		w.sleep(10 * second)
		w.run(1, 3*second, w.asking(rare, transport.UDP)).resolved()
		w.sleep(10 * second)
	}
}

func TestReloadKeepsPrivateZones(t *testing.T) {
	w := withPrivateFirst(t, nearInside)
	w.reload(Defaults(), 2)
	w.warmUp("01")
	w.servers[0].set(lab.Silent)
	w.after(700*ms, func() { w.servers[0].set(nearInside) })
	w.load(corp, second).resolved()
}

func TestWhatMakesAZonePrivate(t *testing.T) {
	for name, c := range map[string]struct {
		first lab.Behaviour
		want  string
	}{
		"a private address":       {inside, "[corp.]"},
		"records with authority":  {authoritative(outsideView), "[corp.]"},
		"a later server's denial": {forClients(lab.Delayed(1100*ms, outsideView)), "[corp.]"},
		"a public address":        {outsideView, "[]"},
		"a denial with authority": {authoritative(healthy), "[]"},
	} {
		w := newWorld(t, 1)
		w.servers[0].set(lab.When(lab.Under(corp), c.first, healthy))
		w.warmUp("01")
		w.ask(corp)
		w.ask("below." + corp)
		w.expect(fmt.Sprint(w.learned) == c.want, "%s: learned %v, want %s", name, w.learned, c.want)
	}
}

func TestPrivateResolverIsFoundInAnyPlace(t *testing.T) {
	for name, private := range map[string]lab.Behaviour{
		"near": nearInside, "200 ms": lab.Delayed(200*ms, inside), "loses 10%": lab.Lossy(0.1, nearInside),
		"authority for public addresses": lab.When(lab.Under(corp), authoritative(outsideView), healthy),
		"refuses all else":               lab.When(lab.Under(corp), nearInside, replying(dns.RcodeRefused)),
	} {
		for place := range 3 {
			t.Run(fmt.Sprint(name, " ", place), func(t *testing.T) {
				w := newWorld(t, 1)
				w.servers[place].set(private)
				w.warmUp("012")
				w.load(nowhere, 3*second).all(dns.RcodeNameError)
				w.run(20, 5*second, w.asking(corp, transport.UDP)).resolved().from(place).cacheable()
				// Go's resolver fails a lookup whose AAAA half is NXDOMAIN.
				got := w.send(new(dns.Msg).SetQuestion("host."+corp, dns.TypeAAAA), transport.UDP)
				w.expect(got.rcode() == dns.RcodeSuccess, "AAAA: %+v", got)
			})
		}
	}
}

func TestSecondOpinionLeavesABlockAndAPublicResolverAlone(t *testing.T) {
	const blocked = "ads.test."
	filter := lab.When(lab.Under(blocked), replying(dns.RcodeNameError), healthy)
	w := newWorld(t, 1, func(o *Options) { o.Count = 4 })
	w.publicly(3)
	w.servers[0].set(filter)
	w.servers[1].set(lab.Delayed(20*ms, lab.Healthy))
	w.servers[2].set(filter)
	w.servers[3].set(nearInside)
	w.warmUp("0123")
	w.load(blocked, 3*second).all(dns.RcodeNameError).from(0).unseenBy(3)
	w.load(corp, second).all(dns.RcodeNameError).unseenBy(3)

	w.servers[3].set(lab.Silent)
	w.load(corp, 10*second)
	w.servers[2].set(owning("lab."))
	w.list("032")
	w.load("lab.", 5*second).resolved()
	w.expect(w.servers[3].queries() == 0, "it was probed with %d names", w.servers[3].queries())
}

func TestServerThatAgreesIsSparedForAMinute(t *testing.T) {
	w := newWorld(t, 1)
	w.servers[1].set(owning("lab." + nowhere))
	w.warmUp("01")
	w.run(10, 59*second, w.asking(nowhere, transport.UDP)).all(dns.RcodeNameError).cacheable()
	w.expect(w.servers[1].queries() == 1, "it was asked %d times", w.servers[1].queries())
	w.load("lab."+nowhere, 500*ms).resolved()

	// A pod that polls a missing name must not hide the server's own names beside it.
	w.servers[1].set(owning("db." + nowhere))
	w.offer(5, 10*second, w.asking(nowhere, transport.UDP), func(answer) {})
	w.sleep(9 * second)
	got := w.send(new(dns.Msg).SetQuestion("db."+nowhere, dns.TypeA), transport.UDP)
	w.expect(got.from() == 1, "got %+v", got)
	w.sleep(second)
}

func TestSecondOpinionIsWaitedForBriefly(t *testing.T) {
	w := newWorld(t, 1)
	w.servers[1].set(lab.When(lab.Under(corp), lab.Delayed(600*ms, inside), forClients(lab.Silent)))
	w.warmUp("01")
	w.run(1, second, w.asking(corp, transport.UDP)).all(dns.RcodeNameError).slowest(260 * ms).uncacheable()
	w.sleep(second) // its late answer shows the zone
	w.load(corp, second).resolved()
	w.load(nowhere, second).all(dns.RcodeNameError).slowest(260 * ms)
	w.load(nowhere, second).cacheable()
}

func TestSecondOpinionsCanBeTurnedOff(t *testing.T) {
	w := newWorld(t, 1, func(o *Options) { o.SecondOpinion = false })
	w.servers[1].set(inside)
	w.warmUp("01")
	w.load(corp, second).all(dns.RcodeNameError).slowest(quick).unseenBy(1)
}

func TestAnyRecordsBeatAServerThatDeniesTheRoot(t *testing.T) {
	w := newWorld(t, 1)
	w.publicly(1)
	w.servers[0].set(lab.When(lab.Under(corp), nearInside, replying(dns.RcodeNameError)))
	w.servers[1].set(lab.Recursive(lab.Healthy))
	w.warmUp("01")
	w.load(public, 5*second).resolved()
	w.load(corp, second).resolved().unseenBy(1)
}

// musl ends its search at a NODATA, which compact denial gives for every missing name.
func TestOutsideNODATALeavesADenialForAAlone(t *testing.T) {
	w := withPrivateFirst(t, nearInside)
	w.servers[0].set(healthy)
	w.servers[1].set(forClients(replying(dns.RcodeSuccess)))
	w.load(nowhere, second).all(dns.RcodeNameError)
	got := w.send(new(dns.Msg).SetQuestion("github.com."+corp, dns.TypeAAAA), transport.UDP)
	w.expect(got.rcode() == dns.RcodeNameError, "AAAA: %+v", got)
}

func TestAnotherFiltersBlockOpensNoZone(t *testing.T) {
	w := newWorld(t, 1)
	w.servers[0].set(lab.When(lab.Under("bad.test."), replying(dns.RcodeNameError), healthy))
	w.servers[1].set(lab.When(lab.Under("ads.bad.test."), lab.Changing(healthy, func(r *lab.Reply) { r.Answer[0].(*dns.A).A = net.IPv4zero }), healthy))
	w.warmUp("01")
	w.send(new(dns.Msg).SetQuestion("ads.bad.test.", dns.TypeA), transport.UDP)
	w.load("bad.test.", second).all(dns.RcodeNameError)
}

func TestOnePrivateRecordInTheOutsideViewOverrulesNoOwner(t *testing.T) {
	for _, isPublic := range []bool{false, true} {
		w := newWorld(t, 1)
		if isPublic {
			w.publicly(1)
		}
		w.servers[0].set(nearInside)
		w.servers[1].set(lab.When(lab.Under("vpn."+corp), nearInside, outsideView))
		w.warmUp("01")
		w.ask(corp)
		w.servers[0].set(lab.When(lab.Under(corp), replying(dns.RcodeServerFailure), healthy))
		w.send(new(dns.Msg).SetQuestion("vpn."+corp, dns.TypeA), transport.UDP)
		w.load(corp, second).all(dns.RcodeServerFailure)
	}
}

func TestServerThatIsDownForSlownessStillTeachesItsZones(t *testing.T) {
	w := newWorld(t, 1)
	w.servers[1].set(outsideView)
	w.warmUp("01")
	w.servers[0].set(lab.Delayed(700*ms, inside))
	w.load(public, 2*second)
	w.run(1, 3*second, w.asking(corp, transport.UDP))
	w.run(1, 10*second, w.asking(corp, transport.UDP)).from(0)
}
