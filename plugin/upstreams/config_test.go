package upstreams

import (
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coredns/caddy"
	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/server/forwarder"
	"example.com/coredns-upstreams/internal/server/transport"
)

func TestEveryOption(t *testing.T) {
	got, err := parse(caddy.NewTestController("dns", `upstreams Corp.Example "/my files/a" auto {
		count 2
		host_root /node
		node_agent only
		exclude 10.43.0.10 ::ffff:10.0.0.0/104
		exclude fd00::/8
		fallback 192.0.2.1 [2001:db8::1]:5353
		port 1053
		policy round_robin
		hedge off
		second_opinion off
		health_check 1s no_rec domain Probe.example
		except a.corp.example 192.0.2.0/24
		force_tcp
		prefer_udp
		max_concurrent 0
		max_fails 5
		read_timeout 3s
		expire 1m
		max_age 1h
		max_idle_conns 4
		source_address ::ffff:192.0.2.9
		max_connect_attempts 3
		failfast_all_unhealthy_upstreams
		failover nxdomain
		failover SERVFAIL REFUSED
	}`))
	want := []config{{
		zone: "corp.example.", files: []string{"/my files/a", "auto"}, hostRoot: "/node", agent: api.AgentOnly, port: 1053,
		except:   []string{"a.corp.example.", "2.0.192.in-addr.arpa."},
		exclude:  []netip.Prefix{netip.MustParsePrefix("10.43.0.10/32"), netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("fd00::/8")},
		fallback: []netip.AddrPort{netip.MustParseAddrPort("192.0.2.1:53"), netip.MustParseAddrPort("[2001:db8::1]:5353")},
		options: forwarder.Options{
			Count: 2, Policy: forwarder.RoundRobin, ForceTCP: true, PreferUDP: true, MaxFails: 5, ReadTimeout: 3 * time.Second,
			Transport:   transport.Options{Expire: time.Minute, MaxAge: time.Hour, MaxIdleConns: 4, SourceAddress: netip.MustParseAddr("192.0.2.9")},
			MaxAttempts: 3, FailFast: true, Failover: []int{dns.RcodeNameError, dns.RcodeServerFailure, dns.RcodeRefused},
			ProbeInterval: time.Second, ProbeName: "probe.example.", LoopZone: ".",
		},
	}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v\n%+v, want\n%+v", err, got, want)
	}
}

func TestVariableIsTheDefaultOfNodeAgent(t *testing.T) { synctest.Test(t, testVariable) }

func testVariable(t *testing.T) {
	const untidy = " Only\n"
	for value, want := range map[string]api.AgentUse{"": "", untidy: api.AgentOnly, "yes": ""} {
		t.Setenv(api.NodeAgentVariable, value)
		got, err := parse(caddy.NewTestController("dns", "upstreams .\nupstreams test { node_agent off }"))
		if err != nil || got[0].agent != want || got[1].agent != api.AgentOff {
			t.Errorf("%q: got %+v, %v", value, got, err)
		}
	}
	synctest.Wait() // for the warning, which other tests must not see
}

func TestSeveralDirectivesAndZones(t *testing.T) {
	got, err := parse(caddy.NewTestController("dns", "upstreams 10.0.0.0/23 { count 1 }\nupstreams a.example {\n}\nupstreams . { source_address :: }"))
	var zones []string
	for _, c := range got {
		zones = append(zones, c.zone)
	}
	if err != nil || strings.Join(zones, " ") != "0.0.10.in-addr.arpa. 1.0.10.in-addr.arpa. a.example. ." ||
		got[1].options.Count != 1 || !reflect.DeepEqual(got[3].options, forwarder.Defaults()) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestMistakesNameTheLineAndTheAcceptedForm(t *testing.T) {
	for _, line := range []string{
		"count", "count 0", "count 1 2", "port 65536", `host_root ""`, "exclude", "exclude dns.example", "fallback 192.0.2.1:0",
		"fallback tls://192.0.2.1", "policy fastest", "hedge on", "node_agent on", "force_tcp yes", "max_fails -1", "read_timeout 0s", "expire 10",
		"health_check", "health_check -1s", "health_check 1s domain", "health_check 1s domain a..b", "health_check 1s loud", "count 1 {",
		"second_opinion", "second_opinion on", "failover", "failover NOERROR", "failover 3", "source_address eth0", "max_age 1", "max_idle_conns -1", "max_connect_attempts x",
	} {
		_, err := parse(caddy.NewTestController("dns", "upstreams . {\nprefer_udp\n"+line+"\n}"))
		if err == nil || !strings.Contains(err.Error(), "Testfile:3") || !strings.Contains(err.Error(), "want: "+strings.Fields(line)[0]) {
			t.Errorf("%s: got %v", line, err)
		}
	}
	for text, want := range map[string]string{
		"upstreams":                        "FROM is missing",
		"upstreams /etc/resolv.conf":       "not a domain name",
		"upstreams . 192.0.2.1":            "an address needs a file",
		"upstreams . auto tls://192.0.2.1": "neither a file nor an IP address",
		"upstreams . {\ntls\n}":            `unknown option "tls"; want one of: count, `,
	} {
		if _, err := parse(caddy.NewTestController("dns", text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
