//go:build netns

package node

import (
	"fmt"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/test/lab"
)

const (
	pod, one, two, three = "192.0.2.100", "192.0.2.51", "192.0.2.52", "192.0.2.53"

	etc      = "/etc/resolv.conf"
	resolved = "/run/systemd/resolve/resolv.conf"
	stub     = "/run/systemd/resolve/stub-resolv.conf"
	managed  = "/run/NetworkManager/resolv.conf"
	noStub   = "/run/NetworkManager/no-stub-resolv.conf"
)

func TestFourResolversWithoutAnIPv6Route(t *testing.T) {
	first := startDnsmasq(t, one)
	startUnbound(t, two)
	n := newNode(t, map[string]string{etc: lab.Nameservers("2001:db8::1", "2001:db8::2", one, two)})
	server := n.startPod(t, pod, wholeNode, "upstreams .")
	want := lab.States{"2001:db8::1": "down no-route", "2001:db8::2": "down no-route", one: "active", two: "active"}
	server.AwaitStates(t, want)
	lab.AwaitAnswerFrom(t, server.Addr, one)

	defer lab.KeepAsking(t, server.Addr)()
	first.Stop()
	want[one] = "down unreachable"
	server.AwaitStates(t, want)
	lab.AwaitAnswerFrom(t, server.Addr, two)
}

func TestEachKindOfNodeUsesItsServers(t *testing.T) {
	startDnsmasq(t, one)
	startUnbound(t, two)
	startDnsmasq(t, "127.0.0.53")
	startDnsmasq(t, "127.0.0.1")
	systemd := map[string]string{stub: lab.Nameservers("127.0.0.53"), resolved: lab.Nameservers(one, two)}
	for name, c := range map[string]struct {
		files  map[string]string
		link   string
		states lab.States
	}{
		"systemd-resolved, relative link": {systemd, ".." + stub, lab.States{"127.0.0.53": "skipped loopback", one: "active", two: "active"}},
		"systemd-resolved, absolute link": {systemd, stub, lab.States{"127.0.0.53": "skipped loopback", one: "active", two: "active"}},
		"NetworkManager with dnsmasq": {
			files:  map[string]string{etc: lab.Nameservers("127.0.0.1"), managed: lab.Nameservers("127.0.0.1"), noStub: lab.Nameservers(one, two)},
			states: lab.States{"127.0.0.1": "skipped loopback", one: "active", two: "active"},
		},
		"written by hand": {
			files:  map[string]string{etc: "; ours\r\n\tNameServer " + one + "#office", managed: lab.Nameservers(two)},
			states: lab.States{one: "active", two: "standby later-source"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, c.files)
			if c.link != "" {
				lab.Must(t, os.Symlink(c.link, n.path(etc)))
			}
			server := n.startPod(t, pod, wholeNode, "upstreams .")
			server.AwaitStates(t, c.states)
			lab.AwaitAnswerFrom(t, server.Addr, one)
		})
	}
}

func TestChangedFileIsFollowedWithoutAFailedQuery(t *testing.T) {
	old := startDnsmasq(t, one)
	next := startUnbound(t, two)
	startDnsmasq(t, three)
	n := newNode(t, map[string]string{etc: lab.Nameservers(one)})
	server := n.startPod(t, pod, wholeNode, "upstreams .")
	lab.AwaitAnswerFrom(t, server.Addr, one)
	defer lab.KeepAsking(t, server.Addr)()

	lab.WriteFile(t, n.path(etc), lab.Nameservers(two))
	old.Stop()
	server.AwaitStates(t, lab.States{two: "active"})

	// In place: empty, then a broken address, then a wrong one, and only then the right one.
	file, err := os.Create(n.path(etc))
	lab.Must(t, err)
	defer file.Close()
	server.AwaitSource(t, "/host"+etc, "empty")
	for _, part := range []string{"nameserver 192.0", ".2.5"} {
		_, err = file.WriteString(part)
		lab.Must(t, err)
		time.Sleep(1500 * time.Millisecond)
	}
	server.AwaitStates(t, lab.States{"192.0.2.5": "down unreachable", two: "standby departed"})
	next.Stop()
	time.Sleep(500 * time.Millisecond)
	_, err = file.WriteString("3\n")
	lab.Must(t, err)
	server.AwaitStates(t, lab.States{three: "active"})
	if server.Logged("Reloading") == nil {
		t.Error("the server reloaded")
	}
}

func TestStartsWithoutAServer(t *testing.T) {
	startUnbound(t, one)
	for state, files := range map[string]map[string]string{"missing": nil, "empty": {etc: ""}} {
		t.Run(state, func(t *testing.T) {
			n := newNode(t, files)
			server := n.startPod(t, pod, wholeNode, "ready 127.0.0.1:8181\nhosts {\n192.0.2.1 local.test\nfallthrough\n}\nupstreams .")
			server.AwaitSource(t, "/host"+etc, state)
			response, err := http.Get("http://127.0.0.1:8181/ready")
			lab.Must(t, err)
			defer response.Body.Close()
			local, err := lab.Ask("udp", server.Addr, new(dns.Msg).SetQuestion("local.test.", dns.TypeA))
			lab.Must(t, err)
			outside, err := lab.Ask("udp", server.Addr, lab.Fresh("test."))
			lab.Must(t, err)
			if got := fmt.Sprint(response.StatusCode, len(local.Answer), outside.Rcode); got != "200 1 2" {
				t.Errorf("readiness, local answers and outside rcode are %s", got)
			}

			lab.WriteFile(t, n.path(etc), lab.Nameservers(one))
			written := time.Now()
			lab.AwaitAnswerFrom(t, server.Addr, one)
			t.Logf("forwarding after %v", time.Since(written))
		})
	}
}

func TestFileMountedAloneGoesStale(t *testing.T) {
	startDnsmasq(t, one)
	startUnbound(t, two)
	for name, c := range map[string]struct {
		inRun, answers string
		states         lab.States
	}{
		"NetworkManager's": {one, two, lab.States{two: "active", one: "standby later-source"}},
		"written by hand":  {two, one, lab.States{one: "active", two: "standby later-source"}},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, map[string]string{etc: lab.Nameservers(one), managed: lab.Nameservers(c.inRun)})
			server := n.startPod(t, pod, asPatchDoes, "upstreams .")
			server.AwaitSource(t, "/host"+etc, "read")
			defer lab.KeepAsking(t, server.Addr)()

			lab.WriteFile(t, n.path(managed), lab.Nameservers(two))
			lab.WriteFile(t, n.path(etc), lab.Nameservers(two))
			server.AwaitSource(t, "/host"+etc, "stale")
			server.AwaitStates(t, c.states)
			lab.AwaitAnswerFrom(t, server.Addr, c.answers)
		})
	}
}
