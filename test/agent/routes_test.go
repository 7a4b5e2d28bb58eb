//go:build netns

package agent

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/test/lab"
)

func TestRouteToVPN(t *testing.T) {
	for name, link := range map[string]string{"stub": "stub-resolv.conf", "as on Flatcar": "resolv.conf"} {
		t.Run(name, func(t *testing.T) {
			onNode(t, "", func(n *node) {
				n.sh("ln -sf /run/systemd/resolve/" + link + " /etc/resolv.conf")
				n.connectVPN()
				n.run()
				private, split, rest := n.keepAsking(corp, 50), n.keepAsking(both, 50), n.keepAsking(public, 50)
				n.expect(stub, corp, n.vpn.IP())
				n.expect(stub, both, n.vpn.IP())
				n.expect(stub, "nowhere.", "NXDOMAIN")
				time.Sleep(3 * time.Second)
				private.got(n.vpn.IP()).unseenBy(n.first, n.second)
				split.got(n.vpn.IP()).unseenBy(n.first, n.second)
				rest.got(n.first.IP()).unseenBy(n.vpn)
			})
		})
	}
}

// The other tests would prove little if the files were enough.
func TestWithoutAgentRoutesAreLost(t *testing.T) {
	for name, directives := range map[string]string{
		"forward": "forward . " + hostRoot + "/run/systemd/resolve/resolv.conf {\npolicy sequential\n}",
		"off":     "upstreams . {\nhost_root " + hostRoot + "\nnode_agent off\n}",
	} {
		t.Run(name, func(t *testing.T) {
			onNode(t, "", func(n *node) {
				n.connectVPN()
				n.startAgent()
				n.startCoreDNS(directives)
				n.await(both, n.first.IP())
				n.await(corp, "NXDOMAIN")
			})
		})
	}
}

func TestGlobalServerForOneDomain(t *testing.T) {
	onNode(t, "DNS=10.8.0.53\nDomains=~corp.example", func(n *node) {
		n.vpn.Set(lab.Serving(corp)) // as quick to deny as the others are to answer
		n.first.Set(lab.Delayed(10*time.Millisecond, outside))
		n.run()
		for range 20 {
			n.expect(stub, corp, n.vpn.IP())
			n.expect(stub, public, n.first.IP())
		}
	})
}

func TestConsul(t *testing.T) {
	onNode(t, "DNS=127.0.0.1:8600\nDomains=~consul", func(n *node) {
		records := map[string][]string{
			"web.service.consul. A":   {"web.service.consul. 7 IN A 10.1.2.3"},
			"web.service.consul. SRV": {"web.service.consul. 11 IN SRV 1 1 8080 a.node.consul."},
			"db.service.consul. A":    {"db.service.consul. 13 IN CNAME b.node.consul.", "b.node.consul. 13 IN A 10.1.2.4"},
		}
		lab.StartResolver(n, lab.Loopback(8600)).Set(func(q lab.Query) lab.Reply {
			reply := lab.Replying(dns.RcodeRefused)(q)
			for _, text := range records[q.Name()+" "+dns.TypeToString[q.Question[0].Qtype]] {
				record, _ := dns.NewRR(text)
				reply.Rcode, reply.Answer = dns.RcodeSuccess, append(reply.Answer, record)
			}
			return reply
		})
		n.run()
		for asked, want := range records {
			name, qtype, _ := strings.Cut(asked, " ")
			for who, server := range map[string]string{"a pod": podAddr.String(), "the node": stub.String()} {
				reply, err := dns.Exchange(question(name, dns.StringToType[qtype]), server)
				lab.Must(n, err)
				if got := strings.Join(strings.Fields(fmt.Sprint(reply.Answer)), " "); got != fmt.Sprint(want) {
					n.Errorf("%s gets %s, want %s", who, got, want)
				}
			}
		}
		n.expect(stub, public, n.first.IP())
	})
}

func TestTLS(t *testing.T) {
	onNode(t, "DNSOverTLS=yes", func(n *node) {
		n.sh(`cd /run/pod; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert \
				-subj /CN=dns.test -addext subjectAltName=DNS:dns.test,IP:192.0.2.51
			rm -rf /etc/ssl/certs; mkdir /etc/ssl/certs; cp cert /etc/ssl/certs/ca-certificates.crt
			cp cert /etc/ssl/certs/$(openssl x509 -in cert -hash -noout).0`)
		const overTLS = "198.51.100.1"
		unbound := n.start("exec ip netns exec lan " + strings.Join(lab.UnboundCommand(n, n.first.IP()+"@853", `
  tls-service-key: /run/pod/key
  tls-service-pem: /run/pod/cert
  local-zone: . static
  local-zone: test. redirect
  local-data: "test. A `+overTLS+`"
`), " "))
		unbound.AwaitLog(n, "start of service")
		n.resolvectl("dns lan 192.0.2.51#dns.test")
		n.run("node_agent only")
		n.await(public, overTLS)
		n.expect(stub, public, overTLS)

		names := n.keepAsking(public, 50)
		for _, name := range []string{"printer.", "printer.local."} { // these go around it without the option
			if got := answer(podAddr, question(name, dns.TypeA)); n.first.Saw(name) > 0 {
				n.Errorf("%s went out in clear text, and got %s", name, got)
			}
		}
		n.agent.Stop()
		n.awaitLocal(api.Down)
		n.startAgent()
		n.awaitLocal(api.Active)
		names.got(overTLS, "SERVFAIL").unseenBy(n.first, n.second)
		if sent := n.first.Queries.Load(); sent > 0 {
			n.Errorf("%d packets went out in clear text", sent)
		}
	})
}

func TestStubOnLoopback(t *testing.T) {
	for name, command := range map[string]func(*node) []string{
		"dnsmasq": func(n *node) []string {
			return lab.DnsmasqCommand(n, "127.0.1.1", "--no-resolv", "--server=192.0.2.51", "--server=/corp.example/10.8.0.53")
		},
		"unbound": func(n *node) []string {
			return lab.UnboundCommand(n, "127.0.1.1", `  local-zone: test. nodefault
forward-zone:
  name: .
  forward-addr: 192.0.2.51
forward-zone:
  name: corp.example
  forward-addr: 10.8.0.53
`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			onNode(t, "", func(n *node) {
				n.resolvectl("revert lan")
				n.sh("rm /etc/resolv.conf; echo nameserver 127.0.1.1 >/etc/resolv.conf")
				n.first.Set(lab.When(lab.Under("large."+public), lab.Large(true), outside))
				local, stubCommand := lab.Port53("127.0.1.1"), "exec "+strings.Join(command(n), " ")
				process := n.start(stubCommand)
				n.run()
				n.expect(local, both, n.vpn.IP())
				n.expect(local, public, n.first.IP())
				n.expect(local, "nowhere.", "NXDOMAIN")
				if reply, err := lab.Ask("tcp", podAddr, lab.Fresh("large."+public)); err != nil || len(reply.Answer) != lab.LargeRecords {
					n.Errorf("a large answer: %v, %v", reply, err)
				}

				private, rest := n.keepAsking(corp, 50), n.keepAsking(public, 50)
				time.Sleep(time.Second)
				process.Stop()
				n.start(stubCommand)
				time.Sleep(2 * time.Second)
				private.got(n.vpn.IP()).unseenBy(n.first)
				rest.got(n.first.IP())
			})
		})
	}
}

func TestStubWithOneProtocol(t *testing.T) {
	for _, protocol := range []string{"udp", "tcp"} {
		t.Run(protocol, func(t *testing.T) {
			onNode(t, "DNSStubListener="+protocol, func(n *node) {
				n.connectVPN()
				n.first.Set(lab.When(lab.Under("large."+public), lab.Large(true), outside))
				n.run()
				split, rest := n.keepAsking(both, 50), n.keepAsking(public, 50)
				for _, query := range []*dns.Msg{lab.Fresh("large." + public), lab.Fresh("large."+public).SetEdns0(1232, false)} {
					reply, err := lab.Ask("tcp", podAddr, query)
					if err != nil || len(reply.Answer) != lab.LargeRecords || (reply.IsEdns0() == nil) != (query.IsEdns0() == nil) {
						n.Errorf("a large answer: %v, %v", reply, err)
					}
				}
				time.Sleep(3 * time.Second)
				split.got(n.vpn.IP()).unseenBy(n.first, n.second)
				rest.got(n.first.IP())
			})
		})
	}
}

func TestVPNComesAndGoes(t *testing.T) {
	onNode(t, "", func(n *node) {
		n.run()
		rest := n.keepAsking(public, 100)
		for range 3 {
			n.connectVPN()
			n.expect(stub, both, n.vpn.IP()) // the very next query
			n.resolvectl("revert vpn")
			n.expect(stub, both, n.first.IP())
		}
		rest.got(n.first.IP())
	})
}

func TestNamesThatOnlyMakeSenseOnTheNode(t *testing.T) {
	onNode(t, "LLMNR=yes", func(n *node) {
		n.sh(`printf '127.0.1.1 node node.test\n10.9.9.9 nas nas.test\n' >>/etc/hosts; resolved-restart`)
		n.resolvectl("dns lan 192.0.2.51", "llmnr lan yes")
		const ownAAAA = "2001:db8::7"
		n.first.Set(lab.Changing(lab.Serving(public, "ad.local."), func(reply *lab.Reply) {
			if reply.Question[0].Name == "node.test." && reply.Question[0].Qtype == dns.TypeAAAA {
				record, _ := dns.NewRR("node.test. 30 AAAA " + ownAAAA)
				reply.Answer = []dns.RR{record}
			}
		}))
		n.run()
		if own := answer(stub, question("node.test.", dns.TypeA)); own != "127.0.1.1" {
			n.Errorf("the node gets %s for its own name", own)
		}
		for _, c := range []struct {
			name  string
			qtype uint16
			want  string
		}{
			{"node.test.", dns.TypeA, n.first.IP()},
			{"node.test.", dns.TypeAAAA, ownAAAA},
			{"nas.test.", dns.TypeAAAA, "NOERROR"},
			{"node.", dns.TypeA, "NXDOMAIN"},
			{"nas.", dns.TypeA, "10.9.9.9"},
			{"nas.test.", dns.TypeA, "10.9.9.9"},
			{"localhost.", dns.TypeA, "127.0.0.1"},
			{"printer.", dns.TypeA, "NXDOMAIN"},
			{"printer.", dns.TypeTXT, "NXDOMAIN"},
			{"dc.ad.local.", dns.TypeA, n.first.IP()},
			{"77.2.0.192.in-addr.arpa.", dns.TypePTR, "NXDOMAIN"},
			{"77.100.51.198.in-addr.arpa.", dns.TypePTR, "NXDOMAIN"},
			{"77.0.42.10.in-addr.arpa.", dns.TypePTR, "NXDOMAIN"},
		} {
			start := time.Now()
			if got := answer(podAddr, question(c.name, c.qtype)); got != c.want {
				n.Errorf("%s: a pod gets %q, want %q", c.name, got, c.want)
			}
			n.Logf("%s %s took %v", c.name, dns.TypeToString[c.qtype], time.Since(start).Round(time.Millisecond))
		}
	})
}
