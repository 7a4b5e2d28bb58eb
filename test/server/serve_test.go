package server

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/test/lab"
)

func TestVersionNamesBoth(t *testing.T) {
	output := lab.Run(t, lab.Binary(t, "coredns"), "-version")
	if !strings.HasPrefix(output, "CoreDNS-1.15.0\n") || !strings.Contains(output, "upstreams-") {
		t.Errorf("-version printed %q", output)
	}
}

func TestEveryStockPluginIsThere(t *testing.T) {
	module := strings.TrimSpace(lab.Run(t, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/coredns/coredns"))
	stock, err := os.ReadFile(filepath.Join(module, "plugin.cfg"))
	lab.Must(t, err)
	built := "\n" + lab.Run(t, lab.Binary(t, "coredns"), "-plugins")
	for line := range strings.Lines(string(stock) + "upstreams:ours") {
		if name, _, found := strings.Cut(line, ":"); found && !strings.HasPrefix(name, "#") && !strings.Contains(built, "\n"+name+"\n") {
			t.Errorf("%s is missing", name)
		}
	}
}

func TestBadOptionStopsTheStart(t *testing.T) {
	corefile := filepath.Join(t.TempDir(), "Corefile")
	lab.WriteFile(t, corefile, ".:0 {\n  upstreams . /nowhere {\n    count many\n  }\n}\n")
	output, err := exec.Command(lab.Binary(t, "coredns"), "-conf", corefile).CombinedOutput()
	if err == nil || !strings.Contains(string(output), corefile+":3") || !strings.Contains(string(output), "want: count N") {
		t.Errorf("got %v, %s", err, output)
	}
}

func TestFailoverAndReturn(t *testing.T) {
	t.Parallel()
	r := newRig(t, 4)
	server := r.start(t, "errors")
	healthy := lab.States{"127.0.0.11": "active", "127.0.0.12": "active", "127.0.0.13": "active", "127.0.0.14": "standby beyond-count"}
	server.AwaitStates(t, healthy)
	finish := lab.KeepAsking(t, server.Addr)

	r.resolvers[0].Stop()
	r.resolvers[1].Set(lab.Silent)
	r.resolvers[2].Set(lab.Replying(dns.RcodeRefused))
	server.AwaitStates(t, lab.States{
		"127.0.0.11": "down unreachable", "127.0.0.12": "down timeout", "127.0.0.13": "down failing", "127.0.0.14": "active",
	})
	server.AwaitLog(t, fmt.Sprintf("%s is now down (unreachable)", r.addr(11)))

	lab.StartResolver(t, r.addr(11))
	r.resolvers[1].Set(lab.Healthy)
	r.resolvers[2].Set(lab.Healthy)
	server.AwaitStates(t, healthy)
	finish()
	if server.Logged("plugin/errors") == nil {
		t.Error("queries were logged")
	}
}

func TestZonesAndExceptions(t *testing.T) {
	t.Parallel()
	r, corp := newRig(t, 1), newRig(t, 2)
	lab.WriteFile(t, corp.file, lab.Nameservers("127.0.0.12"))
	stub := lab.StartResolver(t, r.addr(30))
	server := lab.StartCoreDNS(t, fmt.Sprintf("upstreams corp.test %q {\nport %d\nexcept public.corp.test\n}\n%sforward stub.test %s",
		corp.file, corp.port, r.directive(""), stub.Addr))
	for zone, want := range map[string]string{
		"test.": "127.0.0.11", "CORP.test.": "127.0.0.12", "public.corp.test.": "127.0.0.11", "stub.test.": "127.0.0.30",
	} {
		reply, err := lab.Ask("udp", server.Addr, lab.Fresh(zone))
		if err != nil || len(reply.Answer) != 1 || !strings.HasSuffix(reply.Answer[0].String(), want) {
			t.Errorf("%s: got %v, %v, want %s", zone, reply, err, want)
		}
	}
	if server.Logged("runs first") == nil {
		t.Error("a forward for one zone was warned of")
	}
}

func TestForwardThatCoversAllIsWarnedOf(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	server := r.start(t, fmt.Sprintf("forward a.test %[1]s\nforward . %[1]s", r.addr(11)))
	server.AwaitLog(t, "`forward .` runs first")
}

func TestOwnAddressIsSkipped(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	lab.WriteFile(t, r.file, lab.Nameservers("127.0.0.1", "127.0.0.2", "127.0.0.11", "bad\x1b\xff", "bad\x1b\xff"))
	server := lab.StartCoreDNSAt(t, r.addr(1), r.directive("exclude 127.0.0.2/31"))
	server.AwaitStates(t, lab.States{
		"127.0.0.1": "skipped self", "127.0.0.2": "skipped excluded", "127.0.0.11": "active", `bad\x1b\xff`: "skipped invalid",
	})
	server.AwaitLog(t, r.file+`:4: "bad\x1b\xff" is not an IP address`)
}

func TestNoServerIsExplained(t *testing.T) {
	t.Parallel()
	server := lab.StartCoreDNS(t, newRig(t, 0).directive(""))
	reply, err := lab.Ask("udp", server.Addr, lab.Fresh("test.").SetEdns0(1232, false))
	if err != nil || reply.Rcode != dns.RcodeServerFailure || !strings.Contains(reply.String(), "EDE: 22") {
		t.Errorf("got %v, %v, want SERVFAIL with an extended error", reply, err)
	}
}

func TestCacheKeepsOurServfail(t *testing.T) {
	t.Parallel()
	server := lab.StartCoreDNS(t, "cache\n"+newRig(t, 0).directive(""))
	query := lab.Fresh("test.")
	for range 2 {
		if reply, err := lab.Ask("udp", server.Addr, query); err != nil || reply.Rcode != dns.RcodeServerFailure {
			t.Fatalf("got %v, %v", reply, err)
		}
	}
	if hits := server.Scrape(t).Sum("coredns_cache_hits_total"); hits != 1 {
		t.Errorf("%v hits in the cache", hits)
	}
}

func TestClientBehindProxyProtocolIsATCPClient(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.resolvers[0].Set(lab.Large(true))
	server := lab.StartCoreDNS(t, "proxyproto {\nallow 127.0.0.0/8\n}\n"+r.directive(""))
	client, err := dns.Dial("tcp", server.Addr.String())
	lab.Must(t, err)
	defer client.Close()
	_, err = client.Conn.Write([]byte("PROXY TCP4 192.0.2.7 192.0.2.8 5000 53\r\n"))
	lab.Must(t, err)
	reply, _, err := (&dns.Client{Timeout: lab.ClientTimeout}).ExchangeWithConn(lab.Fresh("test."), client)
	if err != nil || len(reply.Answer) != lab.LargeRecords {
		t.Errorf("got %v, %v", reply, err)
	}
}

func TestFullLogStopsNeitherQueriesNorScrapesNorFiles(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	lab.WriteFile(t, r.file, lab.Nameservers("127.0.0.11", "127.0.0.12"))
	server := &lab.Server{Addr: lab.Loopback(lab.FreePort(t)), MetricsAddr: lab.Loopback(lab.FreePort(t))}
	corefile, log := filepath.Join(t.TempDir(), "Corefile"), lab.NewPipe(t, filepath.Join(t.TempDir(), "log"))
	lab.WriteFile(t, corefile, server.Block(r.directive("")))
	command := append(log.Wrapper(), lab.Binary(t, "coredns"), "-conf", corefile)
	lab.Start(t, command[0], command[1:]...)
	lab.AwaitAnswerFrom(t, server.Addr, "127.0.0.11")
	log.Fill()

	defer lab.KeepAsking(t, server.Addr)()
	r.resolvers[0].Stop()
	server.AwaitStates(t, lab.States{"127.0.0.11": "down unreachable", "127.0.0.12": "active"})
	lab.WriteFile(t, r.file, lab.Nameservers("no address", "127.0.0.13"))
	lab.AwaitAnswerFrom(t, server.Addr, "127.0.0.13")
}

func TestLargeAnswersAreNeverCut(t *testing.T) {
	t.Parallel()
	for _, options := range []string{"", "prefer_udp", "force_tcp"} {
		r := newRig(t, 1)
		server := lab.StartCoreDNS(t, r.directive(options))
		for _, truncates := range []bool{true, false} {
			r.resolvers[0].Set(lab.Large(truncates))
			for _, client := range []struct {
				network string
				size    uint16
				whole   bool
			}{{"udp", 0, false}, {"udp", 1232, false}, {"udp", 4096, true}, {"tcp", 0, true}} {
				query := lab.Fresh("test.")
				if client.size > 0 {
					query.SetEdns0(client.size, false)
				}
				reply, err := lab.Ask(client.network, server.Addr, query)
				lab.Must(t, err)
				if reply.Truncated == client.whole || client.whole && len(reply.Answer) != lab.LargeRecords {
					t.Errorf("%q, upstream truncates %v, client %v: TC %v, %d records", options, truncates, client, reply.Truncated, len(reply.Answer))
				}
			}
		}
	}
}

func TestForwardsThroughLameduck(t *testing.T) {
	t.Parallel()
	server := newRig(t, 1).start(t, fmt.Sprintf("health %s {\nlameduck 1m\n}", lab.Loopback(lab.FreePort(t))))
	lab.Must(t, server.Signal(syscall.SIGTERM))
	server.AwaitLog(t, "lameduck mode")
	_, err := lab.Lookup(server.Addr)
	lab.Must(t, err)
}

func TestReplyIsAddressedToEachClient(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	server := r.start(t, "")
	r.resolvers[0].Set(lab.Delayed(200*time.Millisecond, lab.Healthy))
	var clients sync.WaitGroup
	for _, name := range []string{"same.test.", "SAME.test.", "sAmE.tEst."} {
		clients.Go(func() {
			reply, err := lab.Ask("udp", server.Addr, new(dns.Msg).SetQuestion(name, dns.TypeA))
			if err != nil || reply.Question[0].Name != name || len(reply.Answer) != 1 || reply.Answer[0].Header().Name != name {
				t.Errorf("%s: got %v, %v", name, reply, err)
			}
		})
	}
	clients.Wait()
}
