//go:build netns

// Package agent tests the built coredns and upstreams-agent on a node with real systemd-resolved.
package agent

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/test/lab"
)

func TestMain(m *testing.M) { lab.Isolate(m) }

const (
	onNodeVariable = "LAB_ON_NODE"
	hostRoot       = "/run/pod/host"
	asAgentUser    = "setpriv --reuid 65532 --regid 65532 --clear-groups --no-new-privs "
)

var (
	podAddr = lab.Port53("10.42.0.2")
	stub    = lab.Port53("127.0.0.53")
)

// node is the machine that a test runs on. Its pod, its LAN and its VPN have network namespaces of their own.
type node struct {
	testing.TB
	first, second, vpn *lab.Resolver
	agent              *lab.Process
	dns                *lab.Server
}

// onNode runs test in a process of its own, beside a systemd-resolved with the given settings.
func onNode(t testing.TB, settings string, test func(*node)) {
	if t, isTest := t.(*testing.T); isTest && os.Getenv(onNodeVariable) == "" {
		t.Parallel()
	}
	aloneOnNode(t, settings, test)
}

// aloneOnNode is onNode for a load that leaves no room for other tests.
func aloneOnNode(t testing.TB, settings string, test func(*node)) {
	if os.Getenv(onNodeVariable) != "" {
		test(newNode(t))
		return
	}
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	args := []string{os.Args[0], "-test.v", "-test.timeout=3m", "-test.run=" + pattern}
	if _, isBenchmark := t.(*testing.B); isBenchmark {
		args = []string{os.Args[0], "-test.run=^$", "-test.benchtime=1x", "-test.bench=" + pattern}
	}
	cmd := exec.Command(filepath.Join(lab.Root(t), "test/lab/resolved-node"), args...)
	cmd.Env = append(os.Environ(), onNodeVariable+"=1", "RESOLVED_CONF="+settings)
	output, err := cmd.CombinedOutput()
	if _, isBenchmark := t.(*testing.B); isBenchmark {
		fmt.Print(string(output)) // a benchmark's log is cut short
	}
	if t.Log(string(output)); err != nil {
		t.Fatal(err)
	}
}

// newNode has two resolvers on its LAN, which know .test and give public addresses under corp.example.
func newNode(t testing.TB) *node {
	n := &node{TB: t}
	n.sh(`link() {
			ip netns add $1; ip link add $1 type veth peer eth0 netns $1
			ip address add $2.1/24 dev $1; ip link set $1 up
			ns=$1 net=$2; shift 2
			for host; do ip -n $ns address add $net.$host/24 dev eth0; done
			ip -n $ns link set lo up; ip -n $ns link set eth0 up; ip -n $ns route add default via $net.1
		}
		link lan 192.0.2 51 52; link vpn 10.8.0 53; link pod 10.42.0 2
		echo 1 >/proc/sys/net/ipv4/ip_forward
		ip netns exec pod sh -c 'echo 0 >/proc/sys/net/ipv4/ip_unprivileged_port_start'
		mkdir -p ` + hostRoot + `; cp ` + lab.Binary(t, "coredns") + ` ` + lab.Binary(t, "upstreams-agent") + ` /run/pod
		/run/pod/upstreams-agent prepare`)
	n.first, n.second, n.vpn = n.resolver("lan", "192.0.2.51"), n.resolver("lan", "192.0.2.52"), n.resolver("vpn", "10.8.0.53")
	n.first.Set(outside)
	n.second.Set(outside)
	n.vpn.Set(inside)
	n.resolvectl("dns lan 192.0.2.51 192.0.2.52")
	return n
}

func (n *node) sh(script string) string {
	n.Helper()
	return lab.Run(n, "sh", "-ec", script)
}

// resolvectl waits for resolved to notice the link.
func (n *node) resolvectl(commands ...string) {
	n.Helper()
	for _, command := range commands {
		lab.Eventually(n, func() error {
			if output, err := exec.Command("resolvectl", strings.Fields(command)...).CombinedOutput(); err != nil {
				return fmt.Errorf("resolvectl %s: %w: %s", command, err, output)
			}
			return nil
		})
	}
}

func (n *node) resolvedPID() int {
	pid, err := strconv.Atoi(strings.TrimSpace(n.sh("cat /run/node/resolved.pid")))
	lab.Must(n, err)
	return pid
}

// limitFiles does to resolved what LimitNOFILE does.
func (n *node) limitFiles(files int) {
	n.sh(fmt.Sprintf("setpriv --reuid systemd-resolve --regid systemd-resolve --clear-groups prlimit --pid %d --nofile=%d:", n.resolvedPID(), files))
}

// connectVPN does what Tailscale and wg-quick do.
func (n *node) connectVPN() {
	n.resolvectl("default-route vpn false", "domain vpn ~corp.example", "dns vpn "+n.vpn.IP())
}

func (n *node) resolver(namespace, ip string) *lab.Resolver {
	r := lab.NewResolver(lab.Port53(ip), 1)
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // for good, so that the thread ends with this goroutine
		file, err := os.Open("/run/netns/" + namespace)
		lab.Must(n, err)
		defer file.Close()
		lab.Must(n, unix.Setns(int(file.Fd()), unix.CLONE_NEWNET))
		r.Listen(n)
	}()
	<-done
	n.Cleanup(r.Stop)
	return r
}

func (n *node) start(command string) *lab.Process { return lab.Start(n, "sh", "-ec", command) }

func (n *node) startAgent() {
	n.agent = n.start("exec " + asAgentUser + "/run/pod/upstreams-agent")
	n.agent.AwaitLog(n, "passing queries")
}

// startCoreDNS shows it the node as `patch` does: /etc/resolv.conf alone, and folders under /run.
func (n *node) startCoreDNS(directives string) {
	n.dns = &lab.Server{Addr: podAddr, MetricsAddr: netip.AddrPortFrom(podAddr.Addr(), 9153), Corefile: "/run/pod/Corefile"}
	lab.WriteFile(n, n.dns.Corefile, n.dns.Block(directives))
	lab.WriteFile(n, "/run/pod/start", `cd `+hostRoot+`; mkdir -p etc; touch etc/resolv.conf
		mount --bind -o ro /etc/resolv.conf etc/resolv.conf
		for folder in /run/systemd/resolve `+api.AgentFolder+`; do mkdir -p .$folder; mount --bind -o ro $folder .$folder; done
		mount -t tmpfs pod /etc
		exec `+asAgentUser+`/run/pod/coredns -conf /run/pod/Corefile`)
	n.dns.Process = n.start("exec ip netns exec pod sh -e /run/pod/start")
	n.dns.AwaitStart(n)
}

// run starts the agent, and then CoreDNS with options.
func (n *node) run(options ...string) {
	n.startAgent()
	n.startCoreDNS("upstreams . {\nhost_root " + hostRoot + "\n" + strings.Join(options, "\n") + "\n}")
	n.awaitLocal(api.Active)
}

// awaitLocal waits until the plugin has the local resolver in state, or has none if that is empty.
func (n *node) awaitLocal(want api.State) {
	n.Helper()
	lab.Eventually(n, func() error {
		var got api.State
		for _, series := range n.dns.Scrape(n).Select(api.CandidateMetric, "source", hostRoot+api.AgentSocket) {
			got = api.State(series.Metric["state"])
		}
		if got != want {
			return fmt.Errorf("the local resolver is %q, want %q", got, want)
		}
		return nil
	})
}
