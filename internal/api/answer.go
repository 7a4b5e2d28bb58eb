package api

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/printable"
)

// Outcome is what an Answer comes to.
type Outcome string

// The outcomes.
const (
	Resolved Outcome = "resolved"
	NXDomain Outcome = "nxdomain"
	NoData   Outcome = "nodata"   // the name has no record of the type
	Withheld Outcome = "withheld" // an error whose reason is DNSSEC or a block
	Failed   Outcome = "failed"   // any other error, or a referral
	NoReply  Outcome = "no-reply"
	NotAsked Outcome = "not-asked" // a resolver that is skipped or loops
)

// Answer is one reply, or the lack of one. NewAnswer makes the texts from the network printable.
type Answer struct {
	Outcome Outcome  `json:"outcome"`
	Rcode   string   `json:"rcode,omitempty"`
	Records []Record `json:"records,omitempty"`
	// TTL is for how many more seconds it may be cached.
	TTL uint32 `json:"ttl,omitempty"`
	// Detail is the reply's extended error, or why there is no reply.
	Detail       string  `json:"detail,omitempty"`
	Milliseconds float64 `json:"milliseconds"`
}

// Record is a record of an answer section, spelled as in a zone file.
type Record struct {
	Name string `json:"name"`
	Type string `json:"type"`
	Data string `json:"data"`
}

// NoAnswer stands for a reply that did not come.
func NoAnswer(why string, took time.Duration) Answer {
	return Answer{Outcome: NoReply, Detail: why, Milliseconds: milliseconds(took)}
}

// NewAnswer reads the reply to a question of type qtype, as a client would.
func NewAnswer(reply *dns.Msg, qtype uint16, took time.Duration) Answer {
	answer := Answer{
		Outcome: Failed, Rcode: cmp.Or(dns.RcodeToString[reply.Rcode], fmt.Sprint("RCODE", reply.Rcode)),
		Detail: printable.Text(extendedError(reply)), Milliseconds: milliseconds(took),
	}
	switch reply.Rcode {
	case dns.RcodeNameError:
		answer.Outcome = NXDomain
	case dns.RcodeSuccess:
		answer.Outcome = NoData
	}
	var ttls []uint32
	for _, record := range reply.Ns {
		if soa, ok := record.(*dns.SOA); ok {
			ttls = append(ttls, soa.Hdr.Ttl, soa.Minttl)
		}
	}
	for _, record := range reply.Answer {
		header := record.Header()
		if answer.Outcome == NoData && (header.Rrtype == qtype || qtype == dns.TypeANY) {
			answer.Outcome = Resolved
		}
		ttls = append(ttls, header.Ttl)
		fields := strings.SplitN(record.String(), "\t", 5) // name, TTL, class, type, data
		answer.Records = append(answer.Records, Record{header.Name, dns.Type(header.Rrtype).String(), printable.Text(fields[len(fields)-1])})
	}
	if len(ttls) > 0 {
		answer.TTL = slices.Min(ttls)
	}
	return answer
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func extendedError(reply *dns.Msg) string {
	if opt := reply.IsEdns0(); opt != nil {
		for _, option := range opt.Option {
			if extended, ok := option.(*dns.EDNS0_EDE); ok {
				code := cmp.Or(dns.ExtendedErrorCodeToString[extended.InfoCode], fmt.Sprint("extended error ", extended.InfoCode))
				return strings.TrimSuffix(code+": "+extended.ExtraText, ": ")
			}
		}
	}
	return ""
}

// Private reports whether the answer has a private address.
func (a Answer) Private() bool {
	return slices.ContainsFunc(a.Records, func(record Record) bool {
		addr, _ := netip.ParseAddr(record.Data)
		return IsPrivate(addr)
	})
}
