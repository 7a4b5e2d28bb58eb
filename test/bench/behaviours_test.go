//go:build netns

package bench

import (
	"net"
	"slices"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/test/lab"
)

// withSOA gives denials an SOA, as real resolvers do. Without one, no cache would keep them.
func withSOA(zone string, then lab.Behaviour) lab.Behaviour {
	return lab.Changing(then, func(reply *lab.Reply) {
		if len(reply.Answer) == 0 && (reply.Rcode == dns.RcodeSuccess || reply.Rcode == dns.RcodeNameError) {
			header := dns.RR_Header{Name: zone, Rrtype: dns.TypeSOA, Class: dns.ClassINET, Ttl: 300}
			reply.Ns = []dns.RR{&dns.SOA{Hdr: header, Ns: "ns.test.", Mbox: "admin.test.", Serial: 1, Minttl: 300}}
		}
	})
}

func withAuthority(then lab.Behaviour) lab.Behaviour {
	return lab.Changing(then, func(reply *lab.Reply) { reply.Authoritative = true })
}

// giving puts ip in the A records of then.
func giving(ip string, then lab.Behaviour) lab.Behaviour {
	return lab.Changing(then, func(reply *lab.Reply) {
		for _, record := range reply.Answer {
			if a, ok := record.(*dns.A); ok {
				a.A = net.ParseIP(ip)
			}
		}
	})
}

// during is one behaviour for a while from now, and then another.
func during(while time.Duration, first, then lab.Behaviour) lab.Behaviour {
	end := time.Now().Add(while)
	return lab.When(func(q lab.Query) bool { return q.At.Before(end) }, first, then)
}

// stalling is a link that holds all packets for a while, from now and then once in every period.
func stalling(while, period time.Duration, then lab.Behaviour) lab.Behaviour {
	start := time.Now()
	return func(q lab.Query) lab.Reply {
		return lab.Delayed(max(0, while-q.At.Sub(start)%period), then)(q)
	}
}

func overUDP(q lab.Query) bool { return !q.OverTCP }

func hasCookie(q lab.Query) bool {
	opt := q.IsEdns0()
	return opt != nil && slices.ContainsFunc(opt.Option, func(option dns.EDNS0) bool { return option.Option() == dns.EDNS0COOKIE })
}

// keeping cuts the answers of then to some records, and does not set TC.
func keeping(records int, then lab.Behaviour) lab.Behaviour {
	return lab.Changing(then, func(reply *lab.Reply) { reply.Answer = reply.Answer[:min(records, len(reply.Answer))] })
}

const tsigKey, tsigSecret = "key.", "c2VjcmV0"

// signing signs its replies to signed queries.
func signing(then lab.Behaviour) lab.Behaviour {
	return func(q lab.Query) lab.Reply {
		reply := then(q)
		if signature := q.IsTsig(); signature != nil {
			reply.Mangle = func([]byte) []byte {
				wire, _, _ := dns.TsigGenerate(reply.SetTsig(tsigKey, signature.Algorithm, signature.Fudge, q.At.Unix()), tsigSecret, signature.MAC, false)
				return wire
			}
		}
		return reply
	}
}
