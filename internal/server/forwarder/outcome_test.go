package forwarder

import (
	"strings"
	"testing"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/test/lab"
)

func TestClassify(t *testing.T) {
	const soa = ". SOA a. b. 1 1 1 1 1"
	recursive := dns.MsgHdr{RecursionAvailable: true}
	for _, c := range []struct {
		header  dns.MsgHdr
		records string // answers, then | and the authority
		want    Outcome
		private bool
	}{
		{recursive, "", Denied, false},
		{recursive, "a. A 192.0.2.1", Resolved, false},
		{recursive, "a. A 127.0.0.1", Resolved, false},
		{recursive, "a. CNAME b.", Denied, false},
		{recursive, "a. DNAME b.,x.a. CNAME x.b.", Denied, false},
		{recursive, `a. HINFO "RFC8482" ""`, Resolved, false},
		{recursive, "a. CNAME b.,b. A 172.16.0.1", Resolved, true},
		{recursive, "a. A 100.100.1.1", Resolved, true},
		{recursive, "a. A 0.0.0.0", Resolved, true},
		{recursive, "a. AAAA fd00::1", Resolved, true},
		{recursive, "|test. NS a.", Failed, false},
		{recursive, "|test. NS a.," + soa, Denied, false},
		{dns.MsgHdr{}, "", Failed, false},
		{dns.MsgHdr{}, "|. NS a.", Failed, false},
		{dns.MsgHdr{}, "|" + soa, Denied, false},
		{dns.MsgHdr{}, "a. A 192.0.2.1", Resolved, false},
		{dns.MsgHdr{Authoritative: true}, "", Denied, false},
		{dns.MsgHdr{Authoritative: true}, "a. A 192.0.2.1", Resolved, true},
		{dns.MsgHdr{Truncated: true}, "", Resolved, false},
		{dns.MsgHdr{Rcode: dns.RcodeNameError}, "", Denied, false},
		{dns.MsgHdr{Rcode: dns.RcodeYXDomain}, "", Resolved, false},
		{dns.MsgHdr{Rcode: dns.RcodeNotZone}, "", Failed, false},
	} {
		reply := &dns.Msg{MsgHdr: c.header}
		answers, authority, _ := strings.Cut(c.records, "|")
		for section, texts := range map[*[]dns.RR]string{&reply.Answer: answers, &reply.Ns: authority} {
			for text := range strings.FieldsFuncSeq(texts, func(r rune) bool { return r == ',' }) {
				record, err := dns.NewRR(text)
				lab.Must(t, err)
				*section = append(*section, record)
			}
		}
		if got := Classify(reply, dns.TypeA); got != c.want || IsPrivate(reply) != c.private {
			t.Errorf("%+v %q: got %d, private %v", c.header, c.records, got, IsPrivate(reply))
		}
	}
}
