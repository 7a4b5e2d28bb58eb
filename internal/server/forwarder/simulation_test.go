package forwarder

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/server/transport"
	"example.com/coredns-upstreams/test/lab"
)

var seeds = flag.Uint64("seeds", 300, "how many runs TestSimulation makes; -run TestSimulation/^N$ replays one")

// trait is a way in which a resolver may behave.
type trait struct {
	name string
	// While the first server has only answering traits, pods get its records.
	answering, lossy bool
	wrap             func(lab.Behaviour) lab.Behaviour
}

func always(behaviour lab.Behaviour) func(lab.Behaviour) lab.Behaviour {
	return func(lab.Behaviour) lab.Behaviour { return behaviour }
}

var traits = []trait{
	{name: "healthy", answering: true, wrap: func(b lab.Behaviour) lab.Behaviour { return b }},
	{name: "recursive", answering: true, wrap: lab.Recursive},
	{name: "cold", answering: true, wrap: func(b lab.Behaviour) lab.Behaviour { return lab.When(lab.Query.FromClient, lab.Delayed(300*ms, b), b) }},
	{name: "loses 1%", answering: true, lossy: true, wrap: func(b lab.Behaviour) lab.Behaviour { return lab.Lossy(0.01, b) }},
	{name: "loses 30%", lossy: true, wrap: func(b lab.Behaviour) lab.Behaviour { return lab.Lossy(0.3, b) }},
	{name: "rate limit", lossy: true, wrap: func(b lab.Behaviour) lab.Behaviour { return lab.RateLimited(30, 5, b) }},
	{name: "drops probes", wrap: func(b lab.Behaviour) lab.Behaviour { return lab.When(lab.Query.FromClient, b, lab.Silent) }},
	{name: "800 ms slow", wrap: func(b lab.Behaviour) lab.Behaviour { return lab.Delayed(800*ms, b) }},
	{name: "1.7 s slow", wrap: func(b lab.Behaviour) lab.Behaviour { return lab.Delayed(1700*ms, b) }},
	{name: "1.5 s for its zones", wrap: func(b lab.Behaviour) lab.Behaviour { return lab.When(lab.Under(corp), lab.Delayed(1500*ms, b), b) }},
	{name: "drops names for 2 s", wrap: func(b lab.Behaviour) lab.Behaviour {
		var from time.Time
		return lab.When(func(q lab.Query) bool {
			from = cmp.Or(from, q.At)
			return q.FromClient() && q.At.Sub(from) < 2*second
		}, lab.Silent, b)
	}},
	{name: "drops AAAA", wrap: lab.DroppingAAAA},
	{name: "no uplink", wrap: func(b lab.Behaviour) lab.Behaviour { return lab.When(lab.Under(public, nowhere), lab.Silent, b) }},
	{name: "own zones", wrap: func(b lab.Behaviour) lab.Behaviour { return lab.When(lab.Under(corp), b, replying(dns.RcodeRefused)) }},
	{name: "silent", wrap: always(lab.Silent)},
	{name: "SERVFAIL", wrap: always(replying(dns.RcodeServerFailure))},
	{name: "BADVERS", wrap: always(replying(dns.RcodeBadVers))},
	{name: "referrals", wrap: always(lab.Delayed(quick, lab.Referring))},
}

// actor is one resolver of a simulation.
type actor struct {
	trait
	private         bool // it alone knows the zone of ownZone; the first also has the inside view of splitZone
	base, behaviour lab.Behaviour
	skippedUntil    time.Time // by forward, whose health check has yet to see that it is back
}

func ownZone(server int) string { return fmt.Sprintf("s%d.%s", server, corp) }

const splitZone = "split." + corp

// TestSimulation lets resolvers change their ways at random, and checks the three promises after every query.
// The world checks the third at each step.
func TestSimulation(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { simulate(t, seed) })
	}
}

func TestSeedReplaysARun(t *testing.T) {
	if first, again, other := simulate(t, 7), simulate(t, 7), simulate(t, 8); first != again || first == other {
		t.Error("a run does not follow from its seed")
	}
}

type simulation struct {
	*world
	random  *rand.Rand
	actors  []actor
	asked   []*dns.Msg
	history strings.Builder
}

// simulate returns all that the clients saw.
func simulate(t *testing.T, seed uint64) string {
	s := &simulation{world: newWorld(t, seed), random: rand.New(rand.NewPCG(seed, 1))}
	s.actors = make([]actor, 2+s.random.IntN(2))
	for i := range s.actors {
		a := &s.actors[i]
		a.trait, a.base = traits[0], lab.Serving(public, splitZone)
		if a.private = s.random.IntN(3) > 0; a.private {
			a.base = lab.When(lab.Under([]string{ownZone(i), splitZone}[:2-min(i, 1)]...), owning(corp), a.base)
		}
		a.base = lab.Delayed([]time.Duration{ms, 5 * ms, 90 * ms}[s.random.IntN(3)], a.base)
		a.behaviour = a.base
		s.servers[i].set(a.base)
	}
	// Each zone has been used once, as on a node that has run for a while.
	s.list("012"[:len(s.actors)])
	for _, zone := range []string{public, splitZone, ownZone(0), ownZone(1), ownZone(2)} {
		s.ask(zone)
	}
	for range 3 {
		s.changeWays()
		s.run([]int{2, 20, 50}[s.random.IntN(3)], 4*second, s.askAndCheck)
		s.sleep(time.Duration(s.random.IntN(12)) * second)
	}
	return s.history.String()
}

func (s *simulation) changeWays() {
	for i := range s.actors {
		a := &s.actors[i]
		// Forward checks health every 500 ms, and waits a second for the root.
		if root := s.replyOf(i, new(dns.Msg).SetQuestion(".", dns.TypeNS)); root.Msg == nil || root.Delay > second {
			a.skippedUntil = s.now.Add(500 * ms)
		}
		wasAnswering := a.answering
		a.trait = traits[s.random.IntN(len(traits))]
		a.answering, a.behaviour = a.answering && wasAnswering, a.wrap(a.base)
		s.servers[i].set(a.behaviour)
		s.Logf("server %d, private %v: %s", i, a.private, a.name)
	}
}

// askAndCheck asks for a fresh name, or else repeats one: that joins a query early, or finds one that is late.
func (s *simulation) askAndCheck(then func(answer)) {
	msg := s.fresh([]string{public, public, nowhere, nowhere, splitZone, ownZone(0), ownZone(1), ownZone(2)}[s.random.IntN(8)])
	msg.Question[0].Qtype = []uint16{dns.TypeA, dns.TypeA, dns.TypeAAAA}[s.random.IntN(3)]
	if s.asked = append(s.asked, msg); s.random.IntN(3) == 0 {
		msg = s.asked[len(s.asked)-1-s.random.IntN(min(len(s.asked), 1<<s.random.IntN(8)))]
	}
	forwardIsRight, wellSoFar := s.forwardIsRight(0, msg, 0), !slices.ContainsFunc(s.actors, func(a actor) bool { return !a.answering || a.lossy })
	s.start(msg, []transport.Network{transport.UDP, transport.UDP, transport.TCP}[s.random.IntN(3)], func(got answer) {
		fmt.Fprintln(&s.history, got.name, got.Server, got.rcode(), got.took)
		right := got.Err == nil && s.isRight(got.Reply)
		first, isPublic := s.actors[0], dns.IsSubDomain(public, got.name)
		switch {
		case wellSoFar && !right, first.answering && !first.lossy && isPublic && got.from() != 0:
			s.Fatalf("first promise: %v was not left to the first server that knows it: %+v", msg.Question[0], got)
		case forwardIsRight && !right:
			s.Fatalf("second promise: forward gets %v right, and we got code %d from %v after %v, in %s", msg.Question[0], got.rcode(), got.Server, got.took, s.states())
		}
		then(got)
	})
}

// isRight compares a reply with what the first healthy server that knows the name would say.
func (s *simulation) isRight(reply *dns.Msg) bool {
	for _, a := range s.actors {
		if want := a.base(lab.Query{Msg: new(dns.Msg).SetQuestion(reply.Question[0].Name, reply.Question[0].Qtype), Server: s.servers[0].Addr.Addr()}); want.Rcode == dns.RcodeSuccess {
			return Classify(reply, reply.Question[0].Qtype).isAnswer() && reply.Rcode == want.Rcode && len(reply.Answer) == len(want.Answer) && IsPrivate(reply) == IsPrivate(want.Msg)
		}
	}
	return reply.Rcode == dns.RcodeNameError
}

func (s *simulation) replyOf(server int, msg *dns.Msg) lab.Reply {
	behaviour := s.actors[server].behaviour
	if s.actors[server].lossy {
		behaviour = s.actors[server].base
	}
	return behaviour(lab.Query{Msg: msg, Server: s.servers[server].Addr.Addr(), At: s.now})
}

// forwardIsRight reports whether forward with policy sequential is sure to get a question right, from a server on.
// It gives each server 2 s, takes the first reply, and has 5 s in all.
func (s *simulation) forwardIsRight(server int, msg *dns.Msg, spent time.Duration) bool {
	if server == len(s.actors) {
		return false
	}
	a, reply := s.actors[server], s.replyOf(server, msg)
	restIsRight := s.forwardIsRight(server+1, msg, spent+2*second)
	switch {
	case reply.Msg == nil || reply.Delay > 2*second:
		return restIsRight
	case a.lossy, s.now.Before(a.skippedUntil.Add(reply.Delay)):
		return restIsRight && s.isRight(reply.Msg)
	}
	return spent+reply.Delay < lab.ClientTimeout && s.isRight(reply.Msg)
}
