package local

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/resolvers"
	"example.com/coredns-upstreams/internal/server/forwarder"
	"example.com/coredns-upstreams/internal/server/timing"
	"example.com/coredns-upstreams/internal/server/transport"
	"example.com/coredns-upstreams/internal/server/zones"
	"example.com/coredns-upstreams/test/lab"
)

const (
	ms     = time.Millisecond
	public = "test."
	routed = "corp."
)

var (
	outside = lab.Delayed(2*ms, lab.Serving(public, routed, "local."))
	vpn     = lab.Delayed(40*ms, lab.Private(lab.Serving(".")))
)

// routing is a local resolver that sends .corp to a VPN, and the rest to its default server.
func routing(vpn, rest lab.Behaviour) lab.Behaviour {
	isPing := func(q lab.Query) bool { return q.Question[0].Qclass == dns.ClassCHAOS }
	return lab.When(isPing, lab.Replying(dns.RcodeRefused), lab.When(lab.Under(routed), vpn, rest))
}

// wire is a transport to a resolver, on a fake clock.
type wire struct {
	*lab.Resolver
	closed atomic.Bool // the socket refuses
}

func (w *wire) Send(call *transport.Call) {
	query, _ := call.Query.Unpack()
	if w.closed.Load() {
		call.Receiver.Receive(nil, syscall.ECONNREFUSED)
	} else if reply := w.Respond(query, false, time.Now()); reply.Msg != nil {
		time.AfterFunc(reply.Delay, func() { call.Receiver.Receive(reply.Msg, nil) })
	}
}

func (*wire) Cancel(*transport.Call)         {}
func (*wire) Local(*transport.Call) net.Addr { return new(net.TCPAddr) }
func (*wire) Close()                         {}

type unobserved struct{}

func (unobserved) Count(forwarder.Event)                         {}
func (unobserved) Changed()                                      {}
func (unobserved) Watch(netip.AddrPort) forwarder.ServerObserver { return unobserved{} }
func (unobserved) Connected(transport.Network, bool)             {}
func (unobserved) Replied(int, time.Duration)                    {}
func (unobserved) ProbeFailed()                                  {}
func (unobserved) Learned(string)                                {}
func (unobserved) Disagreed()                                    {}
func (unobserved) Forget()                                       {}

// node has systemd-resolved behind the agent, and one server in its files.
type node struct {
	*testing.T
	*Resolver
	stub, direct *wire
	listed       []resolvers.Candidate
}

func onNode(t *testing.T, name string, test func(*node), changes ...func(*forwarder.Options)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			n := &node{T: t, stub: &wire{Resolver: lab.NewResolver(resolvers.ResolvedStub, 1)}, direct: &wire{Resolver: lab.NewResolver(lab.Port53("192.0.2.1"), 1)}}
			n.stub.Set(routing(vpn, outside))
			n.direct.Set(outside)
			options := forwarder.Defaults()
			for _, change := range changes {
				change(&options)
			}
			n.Resolver = &Resolver{Open: func(string, transport.Meter) transport.Transport { return n.stub }}
			n.Forwarder = forwarder.New(options, forwarder.Environment{
				Now: time.Now, Random: rand.New(rand.NewPCG(1, 1)), Observer: unobserved{}, Identity: forwarder.NewIdentity(nil),
				Open:    func(transport.Network, netip.AddrPort, transport.Meter) transport.Transport { return n.direct },
				Private: &zones.Table{Lifetime: timing.PrivateMemory},
			})
			ticking, stop := context.WithCancel(t.Context())
			defer time.Sleep(timing.Tick)
			defer stop()
			go func() {
				for ticking.Err() == nil {
					time.Sleep(n.Tick())
				}
			}()
			n.listed = []resolvers.Candidate{{Addr: n.stub.Addr, Source: "socket", Local: true}, {Addr: n.direct.Addr, Source: "file"}}
			n.Update(n.listed)
			time.Sleep(time.Second)
			test(n)
			n.Update(nil)
			n.Close()
			time.Sleep(10 * time.Second) // the bubble fails the test if a goroutine is left
		})
	})
}

// ask says who answered, and marks an answer that no cache keeps.
func (n *node) ask(msg *dns.Msg) (got string, took time.Duration) {
	request, start := forwarder.Request{Query: new(transport.Query), Network: transport.UDP, HasEDNS: msg.IsEdns0() != nil}, time.Now()
	lab.Must(n, request.Query.Pack(msg))
	result := n.Resolve(request)
	got = map[netip.AddrPort]string{n.stub.Addr: "local", n.direct.Addr: "around"}[result.Server]
	switch {
	case errors.Is(result.Err, ErrNoReply):
		got = "no reply"
	case result.Err != nil:
		got = result.Err.Error()
	case len(result.Reply.Answer) > 0 && result.Reply.Answer[0].Header().Ttl == 0:
		got += ", TTL 0"
	}
	return got, time.Since(start)
}

// expect asks for 50 fresh names a second.
func (n *node) expect(zone string, duration time.Duration, want string, slowest time.Duration) {
	n.Helper()
	var clients sync.WaitGroup
	var once sync.Once
	for range duration / (20 * ms) {
		clients.Go(func() {
			msg := lab.Fresh(zone)
			if got, took := n.ask(msg); got != want || took > slowest || !strings.HasPrefix(want, "around") && n.direct.Saw(msg.Question[0].Name) > 0 {
				once.Do(func() { n.Errorf("%s: %s after %v, want %s within %v and no leak", zone, got, took, want, slowest) })
			}
		})
		time.Sleep(20 * ms)
	}
	clients.Wait()
}

func (n *node) expectStates(want string) {
	n.Helper()
	var states []string
	for _, status := range n.Statuses() {
		states = append(states, strings.TrimSuffix(fmt.Sprintf("%s/%s", status.State, status.Reason), "/"))
	}
	if got := strings.Join(states, " "); got != want {
		n.Errorf("states are %q, want %q", got, want)
	}
}

func TestLatenessSendsNoNameAround(t *testing.T) {
	onNode(t, "a slow route", func(n *node) {
		n.stub.Set(routing(lab.Delayed(4*time.Second, vpn), outside))
		n.expect(routed, 10*time.Second, "local", 4100*ms)
		n.expectStates("active standby/later-source")
	})
	onNode(t, "a dead default route", func(n *node) {
		n.stub.Set(routing(vpn, lab.Silent))
		n.expect(public, 10*time.Second, "no reply", timing.LocalLimit+timing.Tick)
		n.expect(routed, time.Second, "local", 40*ms)
	})
	onNode(t, "a dead route takes not all places", func(n *node) {
		n.stub.Set(routing(lab.Silent, outside))
		var dead sync.WaitGroup
		dead.Go(func() { n.expect(routed, 10*time.Second, "no reply", 5*time.Second) })
		n.expect(public, 10*time.Second, "local", 2*ms)
		dead.Wait()
	}, func(o *forwarder.Options) { o.MaxConcurrent = 70 })
}

func TestWhichRepliesAreFinal(t *testing.T) {
	hosts := func(ttl uint32) lab.Behaviour {
		return lab.Changing(lab.Serving("."), func(reply *lab.Reply) {
			for _, record := range reply.Answer {
				record.(*dns.A).A, record.Header().Ttl = net.IPv4(127, 0, 1, 1), ttl
			}
		})
	}
	for name, c := range map[string]struct {
		name  string
		qtype uint16
		reply lab.Behaviour
		want  string
	}{
		"NXDOMAIN":              {"a.test.", dns.TypeA, lab.Replying(dns.RcodeNameError), "local"},
		"NODATA":                {"a.test.", dns.TypeAAAA, outside, "local"},
		"SERVFAIL":              {"a.test.", dns.TypeA, lab.Replying(dns.RcodeServerFailure), "local"},
		"a filter":              {"a.test.", dns.TypeA, lab.Withholding(dns.RcodeRefused, dns.ExtendedErrorCodeBlocked), "local"},
		"loopback from DNS":     {"a.test.", dns.TypeA, hosts(30), "local"},
		"localhost":             {"a.localhost.", dns.TypeA, hosts(0), "local, TTL 0"},
		"REFUSED":               {"a.test.", dns.TypeA, lab.Replying(dns.RcodeRefused), "around"},
		"a failover code":       {"a.test.", dns.TypeA, lab.Replying(dns.RcodeNotImplemented), "around"},
		"the node's name":       {"a.test.", dns.TypeA, hosts(0), "around"},
		"the node's name, AAAA": {"a.test.", dns.TypeAAAA, hosts(0), "around"},
		"LLMNR":                 {"a.", dns.TypeA, lab.Silent, "around"},
		"mDNS":                  {"dc1.ad.local.", dns.TypeA, lab.Silent, "around"},
		"LLMNR has given up":    {"a.", dns.TypeA, lab.Replying(dns.RcodeServerFailure), "around"},
	} {
		onNode(t, name, func(n *node) {
			n.stub.Set(routing(vpn, lab.When(lab.Under(c.name), c.reply, outside)))
			if got, took := n.ask(new(dns.Msg).SetQuestion(c.name, c.qtype).SetEdns0(1232, false)); got != c.want || took > 300*ms {
				n.Errorf("%s after %v, want %s", got, took, c.want)
			}
		}, func(o *forwarder.Options) { o.Failover = []int{dns.RcodeNotImplemented} })
	}
}

func TestSlowRouteUnderLocalIsLearned(t *testing.T) {
	onNode(t, "", func(n *node) {
		n.stub.Set(routing(vpn, lab.When(lab.Under("ad.local."), lab.Delayed(600*ms, vpn), outside)))
		n.ask(lab.Fresh("ad.local."))
		time.Sleep(time.Second)
		n.expect("ad.local.", time.Second, "local", 700*ms)
	})
}

func TestLocalResolverThatIsGone(t *testing.T) {
	for name, c := range map[string]struct {
		begin, end func(*node)
		states     string
		found      time.Duration
	}{
		"the socket refuses": {func(n *node) { n.stub.closed.Store(true) }, func(n *node) { n.stub.closed.Store(false) }, "down/unreachable active", 800 * ms},
		"it hangs":           {func(n *node) { n.stub.Set(lab.Silent) }, func(n *node) { n.stub.Set(routing(vpn, outside)) }, "down/timeout active", 2300 * ms},
		"the agent has left": {func(n *node) { n.Update(n.listed[1:]) }, func(n *node) { n.Update(n.listed) }, "active", 150 * ms},
	} {
		onNode(t, name, func(n *node) {
			n.expect(routed, 20*ms, "local", 40*ms)
			c.begin(n)
			time.AfterFunc(1500*ms, func() { c.end(n) })
			if name != "it hangs" { // what it was sent meanwhile is lost here, where a real one would answer late
				n.expect(routed, 3*time.Second, "local", 1700*ms)
			}
			time.Sleep(5 * time.Second)

			c.begin(n)
			n.expect(public, 5*time.Second, "around", c.found)
			n.expect(routed, time.Second, "around, TTL 0", 10*ms)
			n.expectStates(c.states)

			c.end(n)
			time.Sleep(2200 * ms)
			n.expect(routed, time.Second, "local", 40*ms)
		})
	}
}

func TestShortGapInTheSocketChangesNoAnswer(t *testing.T) {
	onNode(t, "", func(n *node) {
		n.stub.closed.Store(true)
		time.AfterFunc(450*ms, func() { n.stub.closed.Store(false) })
		n.expect(public, time.Second, "local", 500*ms)
	})
}

func TestLocalResolverAloneIsWaitedForAndThenFailsAtOnce(t *testing.T) {
	onNode(t, "", func(n *node) {
		n.Update(n.listed[:1])
		time.Sleep(5 * time.Second)
		n.stub.closed.Store(true)
		time.AfterFunc(2*time.Second, func() { n.stub.closed.Store(false) })
		n.expect(public, 3*time.Second, "local", 2200*ms)
	})
	onNode(t, "for good", func(n *node) {
		n.Update([]resolvers.Candidate{n.listed[0], {Addr: n.direct.Addr, Source: "file", Skip: resolvers.AgentOnly}})
		n.stub.closed.Store(true)
		n.expect(public, 4*time.Second, forwarder.ErrNoServers.Error(), 2800*ms)
		n.expect(public, time.Second, forwarder.ErrNoServers.Error(), 0)
	})
}

func TestLocalResolverThatLoops(t *testing.T) {
	onNode(t, "", func(n *node) {
		time.Sleep(2 * time.Second)
		n.stub.Set(routing(lab.Silent, func(q lab.Query) lab.Reply { return lab.Reply{Msg: n.Env.Identity.AnswerLoopCheck(q.Msg)} }))
		n.expect(public, 10*time.Second, "around", 400*ms)
		n.expectStates("looping active")
		n.stub.Set(routing(vpn, outside))
		time.Sleep(3 * time.Second)
		n.expect(routed, time.Second, "local", 40*ms)
	})
}
