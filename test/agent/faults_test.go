//go:build netns

package agent

import (
	"syscall"
	"testing"
	"time"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/test/lab"
)

// resolved needs 5 s to leave a silent server. A pod waits with it, and asks again as the node's programs do.
func TestSilentFirstResolver(t *testing.T) {
	for _, when := range []string{"from the start", "later"} {
		t.Run(when, func(t *testing.T) {
			onNode(t, "", func(n *node) {
				n.connectVPN()
				if when != "later" {
					n.first.Set(lab.Silent)
				}
				n.startAgent()
				n.startCoreDNS("cache 30\nupstreams . {\nhost_root " + hostRoot + "\n}")
				n.awaitLocal(api.Active)
				split := n.keepAsking(both, 20)
				time.Sleep(time.Second)
				n.first.Set(lab.Silent)
				query := lab.Fresh(public)
				if tries := []string{answer(podAddr, query), answer(podAddr, query)}; tries[1] != n.second.IP() {
					n.Errorf("two tries got %q", tries)
				}
				n.await("nowhere.", "NXDOMAIN")
				split.got(n.vpn.IP()).unseenBy(n.first, n.second)
			})
		})
	}
}

func TestRestarts(t *testing.T) {
	signalResolved := func(n *node, signal syscall.Signal) { lab.Must(n, syscall.Kill(n.resolvedPID(), signal)) }
	for name, disturb := range map[string]func(*node){
		"resolved restarts": func(n *node) { n.sh("resolved-restart") },
		"resolved stops": func(n *node) {
			signalResolved(n, syscall.SIGKILL)
			n.awaitLocal(api.Down)
			n.sh("resolved-restart")
		},
		"resolved hangs": func(n *node) {
			signalResolved(n, syscall.SIGSTOP)
			n.awaitLocal(api.Down)
			signalResolved(n, syscall.SIGCONT)
		},
		"the agent is killed": func(n *node) {
			n.agent.Stop()
			n.awaitLocal(api.Down)
			n.startAgent()
		},
		"the agent hangs": func(n *node) {
			lab.Must(n, n.agent.Signal(syscall.SIGSTOP))
			n.awaitLocal(api.Down)
			lab.Must(n, n.agent.Signal(syscall.SIGCONT))
		},
		"the agent is removed": func(n *node) {
			lab.Must(n, n.agent.Signal(syscall.SIGTERM))
			n.awaitLocal("")
			if left := n.sh("ls -A " + api.AgentFolder); left != "" {
				n.Errorf("it has left %s", left)
			}
			n.startAgent()
		},
		"the agent is upgraded": func(n *node) {
			split := n.keepAsking(both, 100)
			for range 3 {
				old := n.agent
				n.startAgent()
				lab.Must(n, old.Signal(syscall.SIGTERM))
				time.Sleep(time.Second)
			}
			split.got(n.vpn.IP()).unseenBy(n.first, n.second)
		},
	} {
		t.Run(name, func(t *testing.T) {
			onNode(t, "", func(n *node) {
				n.connectVPN()
				n.run()
				rest := n.keepAsking(public, 100)
				time.Sleep(500 * time.Millisecond)
				disturb(n)
				n.awaitLocal(api.Active)
				n.await(both, n.vpn.IP())
				time.Sleep(500 * time.Millisecond)
				rest.got(n.first.IP(), n.second.IP())
			})
		})
	}
}

func TestResolvConfIsReplaced(t *testing.T) {
	onNode(t, "", func(n *node) {
		n.run()
		rest := n.keepAsking(public, 50)
		n.sh("echo nameserver 192.0.2.52 >/etc/new; mv /etc/new /etc/resolv.conf")
		n.await(public, n.second.IP())
		n.sh("mkdir -p /run/elsewhere; echo nameserver 192.0.2.51 >/run/elsewhere/dns; ln -sf /run/elsewhere/dns /etc/resolv.conf")
		n.await(public, n.first.IP())
		n.sh("echo nameserver 192.0.2.52 >/run/elsewhere/new; mv /run/elsewhere/new /run/elsewhere/dns")
		n.await(public, n.second.IP())
		n.dns.AwaitSource(n, hostRoot+api.AgentCopy, "read")
		n.sh("ln -sf /run/systemd/resolve/stub-resolv.conf /etc/resolv.conf")
		n.awaitLocal(api.Active)
		rest.got(n.first.IP(), n.second.IP())
	})
}

func TestRoutesToClusterDNS(t *testing.T) {
	const names = 20
	requests := func(n *node) float64 { return n.dns.Scrape(n).Sum("coredns_dns_requests_total") }
	// A name under .local goes around resolved, which may be waiting for mDNS, and so gets what stock gives.
	for domain, want := range map[string]string{"cluster.local": "NXDOMAIN", "cluster.example": "SERVFAIL"} {
		t.Run(domain, func(t *testing.T) {
			onNode(t, "", func(n *node) {
				n.resolvectl("default-route pod false", "domain pod ~"+domain, "dns pod 10.42.0.2")
				n.run()
				// No kubernetes plugin takes these, so each does go round.
				looping := n.keepAsking(domain+".", names)
				time.Sleep(time.Second)
				looping.got(want)
				time.Sleep(6 * time.Second)
				if sent := requests(n); sent > 10*float64(len(looping.names)) {
					n.Errorf("%d names became %v queries", len(looping.names), sent)
				}
				n.Logf("%d names became %v queries", len(looping.names), requests(n))
				n.awaitLocal(api.Active)
				n.expect(stub, public, n.first.IP())
			})
		})
	}
	t.Run("everything", func(t *testing.T) {
		onNode(t, "", func(n *node) {
			n.run()
			rest := n.keepAsking(public, names)
			n.resolvectl("dns pod 10.42.0.2", "domain pod ~.")
			n.awaitLocal(api.Looping)
			n.expect(stub, public, n.first.IP())
			time.Sleep(3 * time.Second)
			n.resolvectl("revert pod")
			n.awaitLocal(api.Active)
			rest.got(n.first.IP())
			if sent := requests(n); sent > 3*float64(len(rest.names)) {
				n.Errorf("%d names became %v queries", len(rest.names), sent)
			}
			n.Logf("%d names became %v queries", len(rest.names), requests(n))
		})
	})
}
