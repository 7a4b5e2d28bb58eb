package server

import (
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/test/lab"
)

const podUID = "7d0c1f0e-5b1a-4c56-9d0e-3f6a8b2c4d51"

func lookUp(t *testing.T, server netip.AddrPort, uid string, question snapshot.Question) snapshot.Result {
	t.Helper()
	conn, err := net.Dial("tcp", server.String())
	lab.Must(t, err)
	defer conn.Close()
	result, err := snapshot.AskOver(conn, uid, question)
	lab.Must(t, err)
	return result
}

func addressOf(name string) snapshot.Question { return snapshot.Question{Name: name, Type: dns.TypeA} }

// brief spells a result as "REPLY [< UNCACHED] | RESOLVER...", with hosts by their last number.
func brief(result snapshot.Result) string {
	route := func(r api.Route) string {
		host, _, _ := strings.Cut(strings.TrimPrefix(r.Server, "127.0.0."), ":")
		return strings.TrimSpace(fmt.Sprint(r.Outcome, " ", r.Plugin, " ", host))
	}
	text := route(result.Reply)
	if result.Uncached != nil {
		text += " < " + route(*result.Uncached)
	}
	words := []string{text, "|"}
	for _, resolver := range result.Resolvers {
		words = append(words, string(resolver.Outcome))
	}
	return strings.Join(words, " ")
}

// withSOA makes denials that the cache keeps.
func withSOA(then lab.Behaviour) lab.Behaviour {
	return lab.Changing(then, func(reply *lab.Reply) {
		if len(reply.Answer) == 0 {
			reply.Ns = []dns.RR{&dns.SOA{Hdr: dns.RR_Header{Name: ".", Rrtype: dns.TypeSOA, Class: dns.ClassINET, Ttl: 600}, Ns: ".", Mbox: ".", Minttl: 600}}
		}
	})
}

func TestLookupTellsWhoAnswers(t *testing.T) {
	t.Setenv(api.PodUIDVariable, podUID)
	r := newRig(t, 2)
	other := lab.StartResolver(t, r.addr(20))
	other.Set(lab.Serving("routed.", "stub.", "bare.", "first."))
	r.resolvers[0].Set(withSOA(lab.When(lab.Under("blocked.test."), lab.Withholding(dns.RcodeRefused, dns.ExtendedErrorCodeBlocked), lab.Healthy)))
	r.resolvers[1].Set(lab.When(lab.Under("silent.test."), lab.Silent, lab.Serving("test.", "corp.")))
	server := r.start(t, "")
	block := func(zone, body string) string {
		return fmt.Sprintf("%s:%d {\nbind 127.0.0.1\n%s\n}\n", zone, server.Addr.Port(), body)
	}
	forward := "forward . " + other.Addr.String()
	if !server.Reload(t, server.Block(r.directive("")+`cache 600
metadata
acl {
block net 192.0.2.66
}
rewrite name exact alias.example wiki.corp
hosts {
192.0.2.7 pinned.test
fallthrough
}
forward routed `+other.Addr.String())+block("stub", "errors\ncache\n"+forward)+block("bare", forward)+block("first", "cache\n"+forward)+
		block("second.test", r.directive("exclude 127.0.0.11"))) {
		t.Fatal(server.Log())
	}
	lab.Eventually(t, func() error { _, err := lab.Ask("udp", server.Addr, lab.Fresh("second.test.")); return err })

	for _, step := range []struct{ name, want string }{
		{"a.test", "resolved upstreams 11 | resolved resolved"},
		{"a.test", "resolved cache < resolved upstreams 11 | resolved resolved"},
		{"db.corp", "nxdomain upstreams 11 | nxdomain resolved"},
		{"db.corp", "nxdomain cache < nxdomain upstreams 11 | nxdomain resolved"},
		{"alias.example", "nxdomain upstreams 11 | nxdomain resolved"},
		{"alias.example", "nxdomain cache < nxdomain upstreams 11 | nxdomain resolved"},
		{"pinned.test", "resolved hosts | resolved resolved"},
		{"pinned.test", "resolved cache < resolved hosts | resolved resolved"},
		{"a.routed", "resolved forward 20 | nxdomain nxdomain"},
		{"a.stub", "resolved forward 20 | nxdomain nxdomain"},
		{"a.stub", "resolved cache < resolved forward 20 | nxdomain nxdomain"},
		{"a.first", "resolved forward 20 | nxdomain nxdomain"},
		{"a.first", "resolved cache < resolved forward 20 | nxdomain nxdomain"},
		{"a.bare", "resolved forward 20 | nxdomain nxdomain"},
		{"a.second.test", "resolved upstreams 12 | not-asked resolved"},
		{"blocked.test", "failed upstreams 11 | withheld resolved"},
		{"silent.test", "resolved upstreams 11 | resolved no-reply"},
	} {
		result := lookUp(t, server.Addr, podUID, addressOf(step.name))
		if got := brief(result); got != step.want || (result.RewrittenTo == "wiki.corp.") != (step.name == "alias.example") {
			t.Errorf("%s: got %q, want %q, in %+v", step.name, got, step.want, result)
		}
	}

	blocked := snapshot.Question{Name: "b.test", Type: dns.TypeA, Client: netip.MustParseAddr("192.0.2.66")}
	if got := brief(lookUp(t, server.Addr, podUID, blocked)); got != "failed acl | resolved resolved" {
		t.Errorf("for a client that acl blocks: %s", got)
	}
	// What the second resolver knows has not got into the cache.
	if reply, err := lab.Ask("udp", server.Addr, new(dns.Msg).SetQuestion("db.corp.", dns.TypeA)); err != nil || reply.Rcode != dns.RcodeNameError {
		t.Errorf("after the lookups, a client gets %v, %v", reply, err)
	}
}

func TestLookupOfLargeAnswers(t *testing.T) {
	r := newRig(t, 8)
	for _, resolver := range r.resolvers {
		resolver.Set(lab.Large(true))
	}
	t.Setenv(api.PodUIDVariable, podUID)
	result := lookUp(t, r.start(t, "").Addr, podUID, addressOf("large.test"))
	counts := []int{len(result.Reply.Records)}
	for _, resolver := range result.Resolvers {
		counts = append(counts, len(resolver.Records))
	}
	if !slices.Equal(counts, slices.Repeat([]int{lab.LargeRecords}, 9)) {
		t.Errorf("got %v records", counts)
	}
}

// Three errors in a row to questions that another server answers would take a server down.
func TestLookupLeavesHealthAlone(t *testing.T) {
	t.Setenv(api.PodUIDVariable, podUID)
	r := newRig(t, 2)
	r.resolvers[1].Set(lab.When(lab.Query.FromClient, lab.Replying(dns.RcodeRefused), lab.Healthy))
	server := r.start(t, "")
	for range 20 {
		result := lookUp(t, server.Addr, podUID, addressOf(lab.Fresh("test.").Question[0].Name))
		if second := result.Resolvers[1]; second.Outcome != api.Failed || second.State == api.Down || second.Reason == api.Degraded {
			t.Fatalf("the second resolver is %+v", second)
		}
	}
}

func TestLookupIsOnlyForAPortForward(t *testing.T) {
	t.Setenv(api.PodUIDVariable, podUID)
	r := newRig(t, 2)
	server := r.start(t, "cache")
	const name = "filtered.test."

	if got := lookUp(t, server.Addr, "another", addressOf(name)); !strings.Contains(got.Limited, "another UID") || got.Reply.Outcome != api.Resolved {
		t.Errorf("with another UID: %+v", got)
	}

	request, err := json.Marshal(api.LookupRequest{PodUID: podUID, Name: name, Type: dns.TypeA})
	lab.Must(t, err)
	reply, err := lab.Ask("udp", server.Addr, api.LookupMessage(new(dns.Msg).SetQuestion(name, dns.TypeA), request))
	if err != nil || reply.Rcode != dns.RcodeNotImplemented || len(reply.Extra) > 0 {
		t.Errorf("over UDP: %v, %v", reply, err)
	}

	relay := "forward . " + server.Addr.String() + " {\nforce_tcp\n}"
	sidecar := lab.StartCoreDNS(t, relay)
	otherBlock := lab.Loopback(lab.FreePort(t))
	if !server.Reload(t, server.Block(r.directive(""))+fmt.Sprintf(".:%d {\nbind 127.0.0.1\n%s\n}\n", otherBlock.Port(), relay)) {
		t.Fatal(server.Log())
	}
	for _, addr := range []netip.AddrPort{sidecar.Addr, otherBlock} {
		if got := lookUp(t, addr, podUID, addressOf(name)); got.Limited != snapshot.NoLookups || got.Reply.Outcome != api.Resolved {
			t.Errorf("through the forward at %s: %+v", addr, got)
		}
	}

	// It is on for the whole listener, although another block asks for it.
	if !server.Reload(t, server.Block(r.directive(""))+fmt.Sprintf("other:%d {\nbind 127.0.0.1\nproxyproto\nwhoami\n}\n", server.Addr.Port())) {
		t.Fatal(server.Log())
	}
	if got := lookUp(t, server.Addr, podUID, addressOf(name)); !strings.Contains(got.Limited, "proxyproto") {
		t.Errorf("with proxyproto: %+v", got)
	}
	if saw := r.resolvers[1].Saw(name); saw != 0 {
		t.Errorf("the second resolver was asked %d times", saw)
	}
}

func TestLookupAndTheLogTellOfASecondOpinion(t *testing.T) {
	t.Setenv(api.PodUIDVariable, podUID)
	r := newRig(t, 2)
	r.resolvers[1].Set(lab.Private(lab.Serving("corp.example.")))
	server := r.start(t, "")
	first, second := r.resolvers[0].Addr.String(), r.resolvers[1].Addr.String()
	lab.Eventually(t, func() error { // a busy machine may miss the first opinion
		got := lookUp(t, server.Addr, podUID, addressOf("db.corp.example."))
		if got.Reply.Server != second || got.Reply.Overruled != first || got.Resolvers[0].PrivateZone != "" || got.Resolvers[1].PrivateZone != "corp.example." {
			return fmt.Errorf("got %+v", got)
		}
		return nil
	})
	server.AwaitLog(t, "learned that corp.example. is a private zone of "+second)
	server.AwaitLog(t, fmt.Sprintf("a second opinion won: %s resolved a name in corp.example. that %s denied", second, first))
}

func TestAReplicaTellsItsStateAndTriesPaths(t *testing.T) {
	t.Setenv(api.PodUIDVariable, podUID)
	r := newRig(t, 2)
	server := r.start(t, "")
	// One that takes only TCP, as if UDP were blocked, and one that is not there. The first drops a connection
	// before it answers, as does a Service that kube-proxy has not set up yet.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	lab.Must(t, err)
	onlyTCP := &dns.Server{Listener: listener}
	go func() {
		if first, err := listener.Accept(); err == nil {
			first.Close()
			_ = onlyTCP.ActivateAndServe()
		}
	}()
	defer listener.Close()
	want := []state.Path{{To: server.Addr, UDP: true, TCP: true}, {To: netip.MustParseAddrPort(listener.Addr().String()), TCP: true}, {To: r.addr(20)}}
	ask := func(uid string) (state.State, error) {
		conn, err := net.Dial("tcp", server.Addr.String())
		lab.Must(t, err)
		defer conn.Close()
		return snapshot.StateOver(conn, uid, want[0].To, want[1].To, want[2].To)
	}
	got, err := ask(podUID)
	if err != nil || got.Version == "" || len(got.Zones) != 1 || len(got.Zones[0].Candidates) < 2 || len(got.Files) == 0 || !slices.Equal(got.Paths, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := ask("another"); err == nil || !strings.Contains(err.Error(), "another UID") {
		t.Errorf("with another UID: %v", err)
	}
}
