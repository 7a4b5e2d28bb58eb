package api

import (
	"bytes"
	"encoding/json"
	"net/netip"
	"testing"
	"time"

	"github.com/miekg/dns"
	"pgregory.net/rapid"

	_ "example.com/coredns-upstreams/test/fixedseed"
)

func reply(t *testing.T, rcode int, records ...string) *dns.Msg {
	t.Helper()
	msg := &dns.Msg{MsgHdr: dns.MsgHdr{Rcode: rcode}}
	for _, text := range records {
		record, err := dns.NewRR(text)
		if err != nil {
			t.Fatal(err)
		}
		if record.Header().Rrtype == dns.TypeSOA {
			msg.Ns = append(msg.Ns, record)
		} else {
			msg.Answer = append(msg.Answer, record)
		}
	}
	return msg
}

func TestAReplyIsReadAsAClientWould(t *testing.T) {
	const alias, soa = "a. 20 CNAME b.", ". 60 SOA ns. admin. 1 1 1 1 5"
	for name, c := range map[string]struct {
		reply   *dns.Msg
		qtype   uint16
		outcome Outcome
		ttl     uint32
		private bool
	}{
		"an address behind an alias":  {reply(t, dns.RcodeSuccess, alias, "b. 30 A 10.0.0.1"), dns.TypeA, Resolved, 20, true},
		"a public address":            {reply(t, dns.RcodeSuccess, "a. 30 AAAA 2001:db8::1"), dns.TypeANY, Resolved, 30, false},
		"an alias alone":              {reply(t, dns.RcodeSuccess, alias, soa), dns.TypeA, NoData, 5, false},
		"an alias that leads nowhere": {reply(t, dns.RcodeNameError, alias, soa), dns.TypeCNAME, NXDomain, 5, false},
		"a refusal":                   {reply(t, dns.RcodeRefused), dns.TypeA, Failed, 0, false},
	} {
		if got := NewAnswer(c.reply, c.qtype, 0); got.Outcome != c.outcome || got.TTL != c.ttl || got.Private() != c.private {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

// A tool of one version reads the replicas of another.
func TestTheJSONOfAnAnswer(t *testing.T) {
	msg := reply(t, 3841, "a. 7 A 192.0.2.1").SetEdns0(512, false)
	msg.IsEdns0().Option = []dns.EDNS0{&dns.EDNS0_EDE{InfoCode: dns.ExtendedErrorCodeBlocked, ExtraText: "by\x1b[2J"}}
	const want = `{"outcome":"failed","rcode":"RCODE3841","records":[{"name":"a.","type":"A","data":"192.0.2.1"}],"ttl":7,"detail":"Blocked: by\\x1b[2J","milliseconds":1.5}`
	if got, err := json.Marshal(NewAnswer(msg, dns.TypeA, 1500*time.Microsecond)); err != nil || string(got) != want {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
}

func TestAnyPayloadSurvivesTheWire(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		payload := rapid.SliceOf(rapid.Byte()).Draw(t, "payload")
		wire, err := LookupMessage(new(dns.Msg).SetQuestion("a.", dns.TypeA), payload).Pack()
		var got dns.Msg
		if err == nil {
			err = got.Unpack(wire)
		}
		if err != nil || got.Opcode != LookupOpcode || !bytes.Equal(LookupPayload(&got), payload) {
			t.Fatalf("got %v, %v", &got, err)
		}
	})
	if got := LookupPayload(Ping().SetEdns0(512, false)); got != nil {
		t.Errorf("an ordinary query holds %q", got)
	}
}

func TestKindsOfAddress(t *testing.T) {
	for text, want := range map[string]struct{ private, global bool }{
		"172.31.255.255": {private: true}, "172.32.0.0": {global: true},
		"100.100.100.100": {private: true}, "100.128.0.0": {global: true},
		"fd00::53": {private: true}, "2620:fe::fe": {global: true},
		"127.0.0.53": {}, "169.254.169.253": {}, "192.0.2.1": {}, "198.19.255.255": {}, "2001:db8::1": {}, "fe80::1": {},
	} {
		if addr := netip.MustParseAddr(text); IsPrivate(addr) != want.private || IsGlobal(addr) != want.global {
			t.Errorf("%s: private %t, global %t", addr, IsPrivate(addr), IsGlobal(addr))
		}
	}
}

func TestFailoverTakesEveryCodeButSuccess(t *testing.T) {
	for word, want := range map[string]bool{"NXDOMAIN": true, "servfail": true, "NOERROR": false, "3": false, "": false} {
		if IsFailoverCode(word) != want {
			t.Errorf("%q: want %t", word, want)
		}
	}
}
