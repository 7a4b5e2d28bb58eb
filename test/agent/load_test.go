//go:build netns

package agent

import (
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"example.com/coredns-upstreams/test/lab"
)

const (
	// usualFiles is systemd's default for a service. It is too few for 1,200 waiting queries.
	usualFiles  = 1024
	raisedFiles = 4096
)

func TestManySlowNames(t *testing.T) {
	aloneOnNode(t, "", func(n *node) {
		n.limitFiles(raisedFiles)
		// resolved has one thread, which on a busy machine gets too small a share for this rate.
		lab.Must(n, unix.Setpriority(unix.PRIO_PROCESS, n.resolvedPID(), -10))
		n.connectVPN()
		n.first.Set(lab.Delayed(800*time.Millisecond, outside))
		n.vpn.Set(lab.Delayed(800*time.Millisecond, lab.Serving(corp)))
		n.run()
		split, rest := n.keepAsking(both, 500), n.keepAsking(public, 1000)
		time.Sleep(4 * time.Second)
		if own := answer(stub, lab.Fresh(both)); own != n.vpn.IP() {
			n.Errorf("the node gets %q", own)
		}
		go rest.stop()
		split.mostly(n.vpn.IP()).got(n.vpn.IP(), "SERVFAIL", noReply).unseenBy(n.first, n.second)
		rest.mostly(n.first.IP()).got(n.first.IP(), "SERVFAIL", noReply).unseenBy(n.second)
	})
}

func TestMoreSlowNamesThanPlaces(t *testing.T) {
	onNode(t, "", func(n *node) {
		n.limitFiles(usualFiles / 8)
		n.first.Set(lab.Delayed(800*time.Millisecond, outside))
		n.run()
		n.agent.AwaitLog(n, "up to 96 at once")
		names := n.keepAsking(public, 200)
		time.Sleep(3 * time.Second)
		if names.got(n.first.IP(), "SERVFAIL", noReply).unseenBy(n.second); names.answers[n.first.IP()] <= 96 {
			n.Error("no place was used twice")
		}
	})
}

func TestFloodForADeadRoute(t *testing.T) {
	for name, c := range map[string]struct {
		settings string
		files    int
		option   string
	}{
		"usual file limit":         {"", usualFiles, ""},
		"stub without TCP":         {"DNSStubListener=udp", raisedFiles, ""},
		"more than max_concurrent": {"", raisedFiles, "max_concurrent 1200"},
	} {
		t.Run(name, func(t *testing.T) {
			aloneOnNode(t, c.settings, func(n *node) {
				n.limitFiles(c.files)
				n.connectVPN()
				// The node reaches this one over IPv6, for all that the pod can tell.
				n.sh("ip -n pod route add unreachable " + n.first.IP())
				n.first.Set(lab.When(lab.Under("slow."+public), lab.Delayed(1200*time.Millisecond, outside), outside))
				n.run(c.option)
				n.vpn.Set(lab.Silent)
				// More than the agent, or resolved, lets wait at once.
				dead, rest, slow := n.keepAsking(both, 400), n.keepAsking(public, 50), n.keepAsking("slow."+public, 20)
				for range 18 {
					time.Sleep(500 * time.Millisecond)
					n.expect(stub, public, n.first.IP())
				}
				go dead.stop()
				rest.got(n.first.IP())
				slow.got(n.first.IP())
				dead.got("SERVFAIL", "REFUSED", noReply).unseenBy(n.first, n.second)
				n.vpn.Set(lab.Serving(corp)) // at once, since resolved now sends its whole backlog down one TCP connection
				n.await(both, n.vpn.IP())
			})
		})
	}
}
