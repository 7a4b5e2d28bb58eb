//go:build netns

package bench

import (
	"net/netip"
	"sync"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/test/lab"
)

type verdict int

const (
	right  verdict = iota
	failed         // no reply, an error, or a denial of a name that exists
	wrong          // an address that the node would not get
)

// result is what became of one client.
type result struct {
	verdict verdict
	name    string
	queries int
	reply   string // the last one, in short
}

// ask sends one query, and has judge look at a reply.
func (s *site) ask(network string, query *dns.Msg, judge func(*dns.Msg) verdict) result {
	reply, err := lab.Ask(network, s.listen, query)
	if err != nil {
		return result{failed, query.Question[0].Name, 1, noReply}
	}
	return result{judge(reply), query.Question[0].Name, 1, summary(reply)}
}

const noReply = "no reply"

// summary is the first address of a reply, or else its code.
func summary(reply *dns.Msg) string {
	if reply == nil {
		return noReply
	}
	if len(reply.Answer) > 0 {
		if a, ok := reply.Answer[0].(*dns.A); ok {
			return a.A.String()
		}
	}
	return dns.RcodeToString[reply.Rcode]
}

func rightIf(ok bool) verdict {
	if ok {
		return right
	}
	return failed
}

func hasAddress(reply *dns.Msg) verdict { return rightIf(len(reply.Answer) == 1) }

func hasCode(rcode int) func(*dns.Msg) verdict {
	return func(reply *dns.Msg) verdict { return rightIf(reply.Rcode == rcode) }
}

// hasOnly takes any other address for a wrong one.
func hasOnly(ip string) func(*dns.Msg) verdict {
	return func(reply *dns.Msg) verdict {
		if len(reply.Answer) > 0 && summary(reply) != ip {
			return wrong
		}
		return hasAddress(reply)
	}
}

var isInside = hasOnly(insideIP)

func askInside(s *site, _ int) result { return s.ask("udp", lab.Fresh(privateZone), isInside) }

func askRare(s *site, _ int) result { return s.ask("udp", lab.Fresh(rareZone), isInside) }

func askPublicInside(s *site, _ int) result {
	return s.ask("udp", lab.Fresh(privateZone), hasOnly(publicInsideIP))
}

// askBlocked takes turns with an allowed name and a blocked one. The second resolver must see neither.
func askBlocked(s *site, n int) (got result) {
	if n%2 == 0 {
		got = askPublic(s, n)
	} else {
		got = s.ask("udp", lab.Fresh(blockedZone), func(reply *dns.Msg) verdict { return rightIf(len(reply.Answer) == 0) })
	}
	if s.resolvers[1].Saw(got.name) > 0 {
		got.verdict = wrong
	}
	return got
}

// askBroken takes turns with a private zone that works and one that fails.
func askBroken(s *site, n int) result {
	if n%2 == 0 {
		return askInside(s, n)
	}
	return s.ask("udp", lab.Fresh(brokenZone), hasCode(dns.RcodeServerFailure))
}

const wholeRecords = 20

// askTrimmed asks over TCP, and every tenth time for a slow name with many records.
func askTrimmed(s *site, n int) result {
	if n%10 != 9 {
		return askOverTCP(s, n)
	}
	return s.ask("tcp", lab.Fresh(slowZone), func(reply *dns.Msg) verdict { return rightIf(len(reply.Answer) == wholeRecords) })
}

// askInVain expects no answer, so it takes SERVFAIL and silence alike.
func askInVain(s *site, n int) result {
	got := askPublic(s, n)
	got.verdict = rightIf(got.reply == "SERVFAIL" || got.reply == noReply)
	return got
}

func askLargeOverUDP(s *site, _ int) result {
	return s.ask("udp", lab.Fresh("test.").SetEdns0(4096, false), func(reply *dns.Msg) verdict {
		return rightIf(len(reply.Answer) == lab.LargeRecords)
	})
}

func askPublic(s *site, _ int) result { return s.ask("udp", lab.Fresh("test."), hasAddress) }

func askWithEDNS(s *site, _ int) result {
	return s.ask("udp", lab.Fresh("test.").SetEdns0(1232, false), hasAddress)
}

func askOverTCP(s *site, _ int) result { return s.ask("tcp", lab.Fresh("test."), hasAddress) }

func askPrivate(s *site, _ int) result { return s.ask("udp", lab.Fresh(privateZone), hasAddress) }

func askAbsent(s *site, _ int) result {
	return s.ask("udp", lab.Fresh("absent."), hasCode(dns.RcodeNameError))
}

func askMostlyAbsent(s *site, n int) result {
	if n%4 == 0 {
		return askPublic(s, n)
	}
	return askAbsent(s, n)
}

// askSplit wants the private address of a name that also has a public one.
func askSplit(s *site, _ int) result {
	return s.ask("udp", lab.Fresh("test."), func(reply *dns.Msg) verdict {
		if len(reply.Answer) != 1 {
			return failed
		}
		if addr, _ := netip.AddrFromSlice(reply.Answer[0].(*dns.A).A); !addr.Unmap().IsPrivate() {
			return wrong
		}
		return right
	})
}

// askBogus wants SERVFAIL for a name that fails validation. Every other client uses EDNS.
func askBogus(s *site, n int) result {
	query := lab.Fresh(bogusZone)
	if n%2 == 0 {
		query.SetEdns0(1232, false)
	}
	return s.ask("udp", query, func(reply *dns.Msg) verdict {
		if len(reply.Answer) > 0 {
			return wrong
		}
		return hasCode(dns.RcodeServerFailure)(reply)
	})
}

// lookUp asks for A and AAAA under two search domains that do not exist, and then for the name.
func lookUp(s *site, _ int) result {
	var got result
	for _, zone := range []string{"first.absent.", "second.absent.", "test."} {
		judgeA, judgeAAAA := hasCode(dns.RcodeNameError), hasCode(dns.RcodeNameError)
		if zone == "test." {
			judgeA, judgeAAAA = hasAddress, hasCode(dns.RcodeSuccess)
		}
		query := lab.Fresh(zone)
		name := query.Question[0].Name
		var both sync.WaitGroup
		var aaaa result
		both.Go(func() { aaaa = s.ask("udp", new(dns.Msg).SetQuestion(name, dns.TypeAAAA), judgeAAAA) })
		a := s.ask("udp", query, judgeA)
		both.Wait()
		if got = (result{max(a.verdict, aaaa.verdict), name, got.queries + 2, a.reply}); got.verdict != right {
			break
		}
	}
	return got
}

// askLarge takes turns as a client without EDNS, with little room, with enough room, and over TCP.
func askLarge(s *site, n int) result {
	query, network := lab.Fresh("test."), "udp"
	switch n % 4 {
	case 1:
		query.SetEdns0(1232, false)
	case 2:
		query.SetEdns0(4096, false)
	case 3:
		network = "tcp"
	}
	return s.ask(network, query, func(reply *dns.Msg) verdict {
		return rightIf(len(reply.Answer) == lab.LargeRecords || reply.Truncated && network == "udp")
	})
}
