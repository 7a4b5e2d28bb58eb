//go:build netns

package bench

import (
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/test/lab"
)

// fault is one case. All but the name may be left out.
type fault struct {
	name       string
	directives string      // beside upstreams or forward
	options    string      // for upstreams and forward
	prepare    func(*site) // before the forwarder starts
	strike     func(*site) // after a second of traffic; the measurement follows at once
	cold       bool        // there is no such second, so the very first clients count
	ask        func(s *site, n int) result
	must       func(*site, score) error // what the tests want besides right answers
	rate       int
	alone      bool // it makes a heavy load besides its clients
	ordered    bool // the order of the servers matters, so it is no case for a race
}

func (f fault) heavy() bool { return f.alone || f.rate > 2*usualRate }

func nearby(then lab.Behaviour) lab.Behaviour { return lab.Delayed(2*time.Millisecond, then) }

func busiestTurns(behaviour lab.Behaviour) func(*site) {
	return func(s *site) { s.busiest().Set(behaviour) }
}

var faults = []fault{
	{name: "healthy"},
	{name: "busiest silent", strike: busiestTurns(lab.Silent)},
	{name: "busiest REFUSED", strike: busiestTurns(nearby(lab.Replying(dns.RcodeRefused)))},
	{name: "busiest SERVFAIL", strike: busiestTurns(nearby(lab.Replying(dns.RcodeServerFailure)))},
	{name: "busiest 400 ms slow", strike: busiestTurns(lab.Delayed(400*time.Millisecond, lab.Healthy))},
	{name: "busiest silent, absent names", strike: busiestTurns(lab.Silent), ask: askAbsent},
	{name: "all lose 10%", strike: func(s *site) { s.setAll(lab.Lossy(0.1, nearby(lab.Healthy))) }},
	{
		name:    "IPv6 unreachable, then silent",
		prepare: func(s *site) { s.list("2001:db8::1", "2001:db8::2", s.resolvers[0].IP(), s.resolvers[1].IP()) },
		strike:  func(s *site) { s.resolvers[0].Set(lab.Silent) },
	},
	{name: "all silent, file names another", strike: func(s *site) {
		s.setAll(lab.Silent)
		s.resolvers[3].Set(nearby(lab.Healthy))
		s.list(s.resolvers[3].IP())
	}},
	{name: "first server after start", prepare: func(s *site) { s.list() }, strike: func(s *site) {
		s.list(s.resolvers[0].IP())
		s.unmeasured(500 * time.Millisecond)
	}},
	{name: "first entry loops", prepare: func(s *site) { s.resolvers[0].Set(loopingBack(s)) }},
	{name: "private before public", ordered: true, prepare: func(s *site) {
		s.resolvers[0].Set(lab.Delayed(10*time.Millisecond, lab.Healthy))
		s.resolvers[1].Set(nearby(denyingPrivateNames))
		s.list(s.resolvers[0].IP(), s.resolvers[1].IP())
	}, ask: askPrivate},
	{name: "after 3 s of total silence", strike: func(s *site) {
		s.setAll(lab.Silent)
		s.unmeasured(3 * time.Second)
		s.setAll(nearby(lab.Healthy))
	}},
	{name: "3 KB answers", prepare: func(s *site) { s.setAll(nearby(lab.Large(true))) }, ask: askLarge},
}

// loopingBack drops a name after ten laps, so that a forwarder that never notices ends up idle.
func loopingBack(s *site) lab.Behaviour {
	spent := func(q lab.Query) bool { return s.resolvers[0].Saw(q.Name()) > 10 }
	return lab.When(spent, lab.Silent, nearby(lab.Forwarding(s.listen)))
}

const privateZone = "corp.test."

var denyingPrivateNames = lab.When(lab.Under(privateZone), lab.Replying(dns.RcodeNameError), lab.Healthy)
