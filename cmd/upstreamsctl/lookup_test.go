package main

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/ctl/check/cause"
	"example.com/coredns-upstreams/internal/ctl/lookup"
)

func hasControls(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) })
}

func TestLookupRefusesBadInput(t *testing.T) {
	for _, test := range [][]string{
		{`the character ' '`, "a b"},
		{`the character '\''`, "a'b"},
		{`the character '"'`, `a"b`},
		{`the character '\x1b'`, "a\x1b[2J"},
		{`the character '\n'`, "a\nb"},
		{`the character '$'`, "$(id).test"},
		{"xn--", "b\u00fccher.\u202etest"},
		{"labels of 1 to 63", "a..b"},
		{"labels of 1 to 63", ""},
		{"labels of 1 to 63", strings.Repeat("a", 64)},
		{"not a record type", "a", "--type", "AXFR"},
		{"NAMESPACE/POD", "a", "--pod", "web"},
		{"NAMESPACE/POD", "a", "--pod", ""},
		{"NAMESPACE/POD", "a", "--pod", "shop/web,x=\x1b"},
	} {
		var out strings.Builder
		args := append([]string{"lookup", "--kubeconfig", filepath.Join(t.TempDir(), "absent")}, test[1:]...)
		if got := run(t.Context(), args, nil, &out, &out); got != exitUsage || !strings.Contains(out.String(), test[0]) || hasControls(out.String()) {
			t.Errorf("%q: exit status %d, %q", test[1:], got, out.String())
		}
	}
}

func TestLookupOfAnAddress(t *testing.T) {
	if got, err := lookup.ParseQuestion("192.0.2.7", ""); err != nil || got.Name != "7.2.0.192.in-addr.arpa." || got.Type != dns.TypePTR {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestWhatAResolverAnswersStaysText(t *testing.T) {
	const odd = "\x1b[2J\u009b\u202e\x7f\nFix: "
	reply := new(dns.Msg).SetEdns0(512, false)
	reply.IsEdns0().Option = []dns.EDNS0{&dns.EDNS0_EDE{ExtraText: odd}}
	reply.Answer = []dns.RR{&dns.NULL{Hdr: dns.RR_Header{Name: ".", Rrtype: dns.TypeNULL}, Data: odd}}
	answer := api.NewAnswer(reply, dns.TypeNULL, 0)
	name := cause.NameResult{Name: "a."}
	name.Reply, name.Resolvers = api.Route{Answer: answer}, []api.ResolverAnswer{{Answer: answer}}
	observed := cause.Observation{Name: "a", Replicas: []cause.Replica{{Names: []cause.NameResult{name}}}}
	report := lookup.Report{Observation: observed, Verdict: cause.Diagnose(observed)}
	var out strings.Builder
	if err := errors.Join(report.Print(&out), printJSON(&out, report)); err != nil {
		t.Fatal(err)
	}
	if got := out.String(); hasControls(got) || strings.Contains(got, "\nFix") || !strings.Contains(got, `\x1b[2J`) {
		t.Errorf("got %q", got)
	}
}

func TestVersionNeedsNoCluster(t *testing.T) {
	var stdout, stderr strings.Builder
	got := run(t.Context(), []string{"version", "--kubeconfig", filepath.Join(t.TempDir(), "absent")}, nil, &stdout, &stderr)
	if got != exitFine || stdout.String() != "upstreamsctl dev\n" || !strings.Contains(stderr.String(), "versions are not known") {
		t.Errorf("exit status %d, %q, %q", got, stdout.String(), stderr.String())
	}
}
