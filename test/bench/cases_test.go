//go:build netns

package bench

import (
	"math/rand/v2"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/test/lab"
)

// fault is one case. Both hooks may be nil.
type fault struct {
	name    string
	prepare func(*site) // before the forwarder starts
	strike  func(*site) // after a second of healthy traffic; the measurement follows at once
	ask     func(server netip.AddrPort, n int) bool
}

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
	{name: "all lose 10%", strike: func(s *site) { s.setAll(lossy()) }},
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
	{name: "first entry loops", prepare: func(s *site) { s.resolvers[0].Set(loopingBack(s.listen)) }},
	{name: "private before public", prepare: func(s *site) {
		s.ordered = true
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

func lossy() lab.Behaviour {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(1, 2))
	return nearby(func(r *lab.Resolver, query *dns.Msg, overTCP bool) *dns.Msg {
		mu.Lock()
		defer mu.Unlock()
		if !overTCP && random.IntN(10) == 0 {
			return nil
		}
		return lab.Healthy(r, query, overTCP)
	})
}

// loopingBack drops a name after ten laps, so that a forwarder that never notices ends up idle.
func loopingBack(to netip.AddrPort) lab.Behaviour {
	var mu sync.Mutex
	laps := map[string]int{}
	stub := lab.Forwarding(to)
	return nearby(func(r *lab.Resolver, query *dns.Msg, overTCP bool) *dns.Msg {
		mu.Lock()
		laps[query.Question[0].Name]++
		spent := laps[query.Question[0].Name] > 10
		mu.Unlock()
		if spent {
			return nil
		}
		return stub(r, query, overTCP)
	})
}

const privateZone = "corp.test."

func denyingPrivateNames(r *lab.Resolver, query *dns.Msg, overTCP bool) *dns.Msg {
	reply := lab.Healthy(r, query, overTCP)
	if strings.HasSuffix(strings.ToLower(query.Question[0].Name), privateZone) {
		reply.Rcode, reply.Answer = dns.RcodeNameError, nil
	}
	return reply
}

func askPublic(server netip.AddrPort, _ int) bool {
	_, err := lab.Lookup(server)
	return err == nil
}

func askPrivate(server netip.AddrPort, _ int) bool {
	reply, err := lab.Ask("udp", server, lab.Fresh(privateZone))
	return err == nil && len(reply.Answer) == 1
}

func askAbsent(server netip.AddrPort, _ int) bool {
	reply, err := lab.Ask("udp", server, lab.Fresh("absent."))
	return err == nil && reply.Rcode == dns.RcodeNameError
}

// askLarge takes turns as a client without EDNS, with little room, with enough room, and over TCP.
func askLarge(server netip.AddrPort, n int) bool {
	query, network := lab.Fresh("test."), "udp"
	switch n % 4 {
	case 1:
		query.SetEdns0(1232, false)
	case 2:
		query.SetEdns0(4096, false)
	case 3:
		network = "tcp"
	}
	reply, err := lab.Ask(network, server, query)
	return err == nil && (len(reply.Answer) == lab.LargeRecords || reply.Truncated && network == "udp")
}
