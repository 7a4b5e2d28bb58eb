package forwarder

import (
	"net/netip"
	"slices"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/server/transport"
)

// Outcome is how asking one server has ended.
type Outcome int

// The outcomes.
const (
	waiting  Outcome = iota
	Resolved         // an answer with records
	Denied           // NXDOMAIN or NODATA
	Withheld         // an error on purpose; asking on would get round validation or a filter
	Failed           // any other error, or a referral
)

// isAnswer reports whether the outcome is a sign of life. A validator with a wrong clock withholds everything.
func (o Outcome) isAnswer() bool { return o == Resolved || o == Denied }

// notData may stand in the answer section of a NODATA; OPT does where a header counts too many answers.
var notData = []uint16{dns.TypeCNAME, dns.TypeDNAME, dns.TypeRRSIG, dns.TypeOPT}

// deliberate are the extended errors (RFC 8914) for a failure of DNSSEC, and from 15 to 17 for a block.
var deliberate = []uint16{1, 2, 5, 6, 7, 8, 9, 10, 11, 12, 15, 16, 17, 25, 27}

// Classify reads a reply to a question of type qtype.
func Classify(reply *dns.Msg, qtype uint16) Outcome {
	isData := func(record dns.RR) bool {
		rrtype := record.Header().Rrtype
		return rrtype == qtype || qtype == dns.TypeANY || !slices.Contains(notData, rrtype)
	}
	isDeliberate := func(option dns.EDNS0) bool {
		extended, ok := option.(*dns.EDNS0_EDE)
		return ok && slices.Contains(deliberate, extended.InfoCode)
	}
	switch opt := reply.IsEdns0(); {
	case transport.IsError(reply.Rcode) && opt != nil && slices.ContainsFunc(opt.Option, isDeliberate):
		return Withheld
	case transport.IsError(reply.Rcode):
		return Failed
	case reply.Rcode == dns.RcodeNameError:
		return Denied
	case reply.Rcode == dns.RcodeYXDomain, reply.Opcode != dns.OpcodeQuery, reply.Truncated, slices.ContainsFunc(reply.Answer, isData):
		return Resolved
	case len(reply.Answer) > 0, reply.Authoritative, has(reply.Ns, dns.TypeSOA):
		return Denied
	case !reply.RecursionAvailable, has(reply.Ns, dns.TypeNS): // a referral; Unbound sets RA in one (RFC 2308)
		return Failed
	}
	return Denied
}

func has(records []dns.RR, rrtype uint16) bool {
	return slices.ContainsFunc(records, func(record dns.RR) bool { return record.Header().Rrtype == rrtype })
}

// IsPrivate reports whether a reply has records that only a site's own resolver would give.
func IsPrivate(reply *dns.Msg) bool {
	return slices.ContainsFunc(reply.Answer, func(record dns.RR) bool {
		addr := Address(record)
		return reply.Authoritative || api.IsPrivate(addr) || addr.IsUnspecified()
	})
}

// Address is that of an A or AAAA record, and not valid for any other.
func Address(record dns.RR) (addr netip.Addr) {
	switch record := record.(type) {
	case *dns.A:
		addr, _ = netip.AddrFromSlice(record.A.To4())
	case *dns.AAAA:
		addr, _ = netip.AddrFromSlice(record.AAAA)
	}
	return addr
}

// KeepOutOfCaches changes a reply that stands in for the right one. Without its SOA, a denial is not cached.
func KeepOutOfCaches(reply *dns.Msg) {
	reply.Ns = nil
	for _, record := range reply.Answer {
		record.Header().Ttl = 0
	}
}
