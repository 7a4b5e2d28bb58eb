//go:build netns

package bench

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/test/lab"
)

const (
	ms        = time.Millisecond
	bogusZone = "bogus.test."
	uplink    = 2 // the resolver that real servers forward to
)

// listing lists one resolver for each behaviour.
func listing(behaviours ...lab.Behaviour) func(*site) {
	return func(s *site) {
		var ips []string
		for i, behaviour := range behaviours {
			s.resolvers[i].Set(behaviour)
			ips = append(ips, s.resolvers[i].IP())
		}
		s.list(ips...)
	}
}

func firstTurns(behaviour lab.Behaviour) func(*site) {
	return func(s *site) { s.resolvers[0].Set(behaviour) }
}

var (
	well      = nearby(lab.Healthy)
	recursive = lab.Recursive(lab.Healthy)
	twoWell   = listing(well, well)
	inside    = lab.Private(lab.Healthy)
	outside   = lab.Delayed(5*ms, lab.Healthy)
)

// partialFaults are resolvers that are neither wholly well nor wholly dead.
var partialFaults = []fault{
	{name: "both recursive", prepare: listing(recursive, recursive)},
	{name: "both recursive, first turns silent", prepare: listing(recursive, recursive), strike: firstTurns(lab.Silent)},
	{name: "both recursive, first turns REFUSED", prepare: listing(recursive, recursive), strike: firstTurns(nearby(lab.Replying(dns.RcodeRefused)))},
	{name: "private first at 90 ms", prepare: listing(lab.Delayed(90*ms, inside), outside), ask: askSplit},
	{name: "private first, recursive", prepare: listing(lab.Recursive(inside), outside), ask: askSplit},
	{name: "private first, loses 1%", prepare: listing(lab.Lossy(0.01, lab.Delayed(90*ms, inside)), outside), ask: askSplit},
	{name: "DNSSEC SERVFAIL at 60 ms", ask: askBogus, rate: 50, prepare: listing(
		lab.When(lab.Under(bogusZone), lab.Delayed(60*ms, lab.Withholding(dns.RcodeServerFailure, dns.ExtendedErrorCodeDNSBogus)), well), well)},
	{name: "Unbound finds names bogus", ask: askBogus, rate: 50, prepare: func(s *site) {
		twoWell(s)
		s.resolvers[uplink].Set(lab.Delayed(30*ms, lab.Healthy))
		s.unboundFirst(distrusting(bogusZone))
	}},
	{name: "dnsmasq loses its uplink", ask: lookUp, rate: 10, prepare: func(s *site) {
		twoWell(s)
		s.dnsmasqAt(0, "--server="+s.resolvers[uplink].IP(), "--address=/lan/10.0.0.1")
	}, strike: func(s *site) {
		s.resolvers[uplink].Set(lab.Silent)
		s.meanwhile(5, measured, "lan.")
	}},
	{name: "first drops AAAA", prepare: twoWell, strike: firstTurns(lab.DroppingAAAA(well)), ask: lookUp, rate: 50},
	{name: "first takes 1,024 a second", prepare: twoWell, strike: func(s *site) { s.resolvers[0].Set(lab.RateLimited(1024, 50, well)) }, ask: askMostlyAbsent, rate: 1400},
	{name: "first loses 30%", prepare: twoWell, strike: firstTurns(lab.Lossy(0.3, well)), ask: lookUp, rate: 50},
	{name: "first turns 800 ms slow", prepare: twoWell, strike: firstTurns(lab.Delayed(800*ms, lab.Healthy)), ask: lookUp, rate: 50},
	{name: "first gives referrals", prepare: listing(nearby(lab.Referring), well)},
	{name: "Unbound gives referrals", prepare: func(s *site) {
		twoWell(s)
		zone := configFile(s.t, ". SOA a. b. 1 1 1 1 1\n. NS a.\ntest. NS elsewhere.\n")
		s.unboundFirst(fmt.Sprintf("auth-zone:\nname: .\nzonefile: %q\n", zone))
	}},
	{name: "first replies BADVERS", prepare: listing(nearby(lab.Replying(dns.RcodeBadVers)), well)},
	{name: "only the second, dnsmasq, knows a zone", options: "failover NXDOMAIN", ask: askPrivate, prepare: func(s *site) {
		listing(nearby(denyingPrivateNames), well)(s)
		s.dnsmasqAt(1, "--server="+s.resolvers[uplink].IP(), "--address=/"+privateZone+"/10.0.0.1")
	}},
	{name: "a zone times out, 600 a second", alone: true, prepare: func(s *site) {
		both := lab.When(lab.Under("dead."), lab.Silent, well)
		listing(both, both)(s)
	}, strike: func(s *site) {
		s.meanwhile(600, measured, "dead.")
	}},
	{name: "log is full, first turns silent", prepare: func(s *site) {
		twoWell(s)
		s.log = lab.NewPipe(s.t, filepath.Join(s.t.TempDir(), "log"))
		s.wrapper = s.log.Wrapper()
	}, strike: func(s *site) {
		s.log.Fill()
		s.resolvers[0].Set(lab.Silent)
	}},
	{name: "force_tcp to CoreDNS at 100 ms", options: "force_tcp", rate: 250, prepare: func(s *site) {
		listing(well)(s)
		s.resolvers[uplink].Set(lab.Delayed(100*ms, lab.Healthy))
		first := s.resolvers[0]
		first.Stop()
		s.serve(first.Addr, coredns(s.t, lab.Binary(s.t, "coredns"), setting{listen: first.Addr}, "forward . "+s.resolvers[uplink].IP()))
	}},
	{name: "TCP clients, TCP to the first is dropped", prepare: twoWell, ask: askOverTCP, strike: func(s *site) {
		table := "ip t" + strings.ReplaceAll(s.resolvers[0].IP(), ".", "_")
		lab.Run(s.t, "nft", fmt.Sprintf("table %s { chain in { type filter hook input priority 0; ip daddr %s tcp dport 53 drop; }; }", table, s.resolvers[0].IP()))
		s.t.Cleanup(func() { lab.Run(s.t, "nft", "delete table "+table) })
	}},
	{name: "only one, counts a record too many", prepare: listing(lab.Miscounting(well))},
	{name: "only one, at 4.7 s", options: "read_timeout 5s", rate: 50, prepare: listing(lab.Delayed(4700*ms, lab.Healthy))},
}

// distrusting are the settings of an Unbound that finds all names in zone bogus.
func distrusting(zone string) string {
	return "module-config: \"validator iterator\"\nede: yes\ntrust-anchor: \"" + zone + " DS 1 13 2 " + strings.Repeat("00", 32) + "\"\n"
}

// dnsmasqAt puts a real dnsmasq in the place of a resolver.
func (s *site) dnsmasqAt(i int, flags ...string) {
	s.resolvers[i].Stop()
	s.serve(s.resolvers[i].Addr, lab.DnsmasqCommand(s.t, s.resolvers[i].IP(), append(flags, "--no-resolv")...))
}

// unboundFirst puts a real Unbound in the place of the first resolver.
func (s *site) unboundFirst(settings string) {
	first := s.resolvers[0]
	first.Stop()
	s.serve(first.Addr, lab.UnboundCommand(s.t, first.IP(),
		"local-zone: test. nodefault\n"+settings+"forward-zone:\nname: .\nforward-addr: "+s.resolvers[uplink].IP()+"\n"))
}
