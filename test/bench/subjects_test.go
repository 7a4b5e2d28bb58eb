//go:build netns

package bench

import (
	"cmp"
	"flag"
	"fmt"
	"net/netip"
	"path/filepath"
	"strings"
	"testing"

	"example.com/coredns-upstreams/test/lab"
)

// setting is what a forwarder is told.
type setting struct {
	listen     netip.AddrPort
	file       string
	servers    []string // what the file lists at the start
	options    string
	directives string
	hostRoot   string // if set, upstreams finds the files there by itself
}

// subject is a forwarder. Its command is nil when it cannot start with a setting.
type subject struct {
	name    string
	command launcher
}

type launcher func(testing.TB, setting) []string

var binary = flag.String("coredns", "", "a coredns with the plugin, to use in place of the built one")

var (
	ours       = subject{"upstreams", upstreams("")}
	ourRace    = subject{"upstreams, round_robin", upstreams("policy round_robin")}
	stock      = subject{"forward", forward("")}
	sequential = subject{"forward, sequential", forward("policy sequential")}

	corednsSubjects = []subject{ours, sequential, stock}
	keepingOrder    = []subject{
		ours,
		sequential,
		{"forward, tuned", forward("policy sequential\nfailover SERVFAIL REFUSED\nmax_fails 1")},
		{"dnsmasq, strict", dnsmasq("--strict-order")},
		{"dnsdist, first", dnsdist("firstAvailable")},
	}
	racing = []subject{ourRace, stock, {"dnsmasq", dnsmasq()}, {"Unbound", unbound}, {"dnsdist", dnsdist("leastOutstanding")}}
)

func configFile(t testing.TB, content string) string {
	path := filepath.Join(t.TempDir(), "config")
	lab.WriteFile(t, path, content)
	return path
}

func coredns(t testing.TB, program string, s setting, directives string) []string {
	corefile := fmt.Sprintf(".:%d {\nbind %s\n%s\n%s\n}\n", s.listen.Port(), s.listen.Addr(), s.directives, directives)
	return []string{program, "-conf", configFile(t, corefile)}
}

func upstreams(options string) launcher {
	return func(t testing.TB, s setting) []string {
		source := s.file + " {"
		if s.hostRoot != "" {
			source = "{\nhost_root " + s.hostRoot
		}
		return coredns(t, cmp.Or(*binary, lab.Binary(t, "coredns")), s, fmt.Sprintf("loop\nupstreams . %s\n%s\n%s\n}", source, options, s.options))
	}
}

// forward runs without the loop plugin, which would end it in the looping case.
func forward(options string) launcher {
	const mostServers = 15
	return func(t testing.TB, s setting) []string {
		if len(s.servers) == 0 || len(s.servers) > mostServers {
			return nil
		}
		return coredns(t, stockBinary(t), s, fmt.Sprintf("forward . %s {\n%s\n%s\n}", s.file, options, s.options))
	}
}

func dnsmasq(flags ...string) launcher {
	return func(t testing.TB, s setting) []string {
		return append(lab.DnsmasqCommand(t, s.listen.Addr().String(), "--resolv-file="+s.file,
			"--cache-size=0", "--fast-dns-retry=50", "--dns-loop-detect", "--dns-forward-max=2000", "--edns-packet-max=4096"), flags...)
	}
}

func unbound(t testing.TB, s setting) []string {
	if len(s.servers) == 0 {
		return nil
	}
	return lab.UnboundCommand(t, s.listen.Addr().String(), fmt.Sprintf(`
  local-zone: test. nodefault
  cache-max-ttl: 0
  infra-cache-min-rtt: 10
  unknown-server-time-limit: 50
  infra-keep-probing: yes
  max-udp-size: 4096
forward-zone:
  name: .
  forward-addr: %s
`, strings.Join(s.servers, "\n  forward-addr: ")))
}

func dnsdist(policy string) launcher {
	return func(t testing.TB, s setting) []string {
		if len(s.servers) == 0 {
			return nil
		}
		var config strings.Builder
		fmt.Fprintf(&config, "setLocal(%q)\nsetACL('0.0.0.0/0')\nsetSecurityPollSuffix('')\nsetServerPolicy(%s)\n", s.listen, policy)
		for _, server := range s.servers {
			fmt.Fprintf(&config, "newServer({address=%q, checkName='health.test.', mustResolve=true, checkInterval=1, checkTimeout=200, maxCheckFailures=1})\n",
				lab.Port53(server))
		}
		return []string{"dnsdist", "--supervised", "--disable-syslog", "-C", configFile(t, config.String())}
	}
}
