package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/dns"
	"go.uber.org/goleak"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/frame"
	"example.com/coredns-upstreams/test/lab"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const socketName = "agent.sock"

// rig is a server in front of a resolver on loopback.
type rig struct {
	*testing.T
	*server
	resolver *lab.Resolver
}

func newRig(t *testing.T, network string) rig {
	t.Chdir(t.TempDir())
	resolver := lab.StartResolver(t, lab.Loopback(lab.FreePort(t)))
	listener, err := (&ownFile{path: socketName}).listen()
	lab.Must(t, err)
	s := newServer(listener, newRelay(resolver.Addr, map[string]profile{"udp": otherResolver, "tcp": resolvedOverTCP}[network], maxChannels))
	t.Cleanup(s.close)
	return rig{t, s, resolver}
}

func (r rig) connect() net.Conn {
	conn, err := net.Dial("unix", socketName)
	lab.Must(r, err)
	lab.Must(r, conn.SetDeadline(time.Now().Add(30*time.Second)))
	r.Cleanup(func() { conn.Close() })
	return conn
}

func framed(msg *dns.Msg) []byte {
	wire, _ := msg.Pack()
	return frame.Append(nil, msg.Id, wire)
}

func (r rig) send(conn net.Conn, msg *dns.Msg) {
	_, err := conn.Write(framed(msg))
	lab.Must(r, err)
}

func (r rig) receive(conn net.Conn, query *dns.Msg) *dns.Msg {
	r.Helper()
	wire, err := frame.Read(conn)
	lab.Must(r, err)
	reply := new(dns.Msg)
	lab.Must(r, reply.Unpack(wire))
	if reply.Id != query.Id || reply.Question[0] != query.Question[0] {
		r.Fatalf("asked %v\ngot %v", query, reply)
	}
	return reply
}

func (r rig) ask(conn net.Conn, query *dns.Msg) *dns.Msg {
	r.Helper()
	r.send(conn, query)
	return r.receive(conn, query)
}

func (r rig) expectClosed(conn net.Conn) {
	r.Helper()
	if _, err := io.Copy(io.Discard, conn); err != nil && !errors.Is(err, syscall.ECONNRESET) {
		r.Fatalf("the connection is still open: %v", err)
	}
}

func (r rig) waiting() (n int) {
	r.relay.mu.Lock()
	defer r.relay.mu.Unlock()
	for _, c := range r.relay.channels {
		n += len(c.waiting)
	}
	return n
}

func (r rig) awaitWaiting(want int) {
	lab.Eventually(r, func() error {
		if r.waiting() != want {
			return errors.New("another number of queries is waiting")
		}
		return nil
	})
}

func TestPeersMayUseTheSameIDAndGetLargeAnswers(t *testing.T) {
	for _, network := range []string{"udp", "tcp"} {
		r := newRig(t, network)
		r.resolver.Set(lab.Delayed(10*time.Millisecond, lab.Large(true)))
		queries := map[net.Conn]*dns.Msg{}
		for range 4 * maxFetches {
			conn, query := r.connect(), lab.Fresh("test.")
			query.Id, queries[conn] = 7, query
			r.send(conn, query)
		}
		for conn, query := range queries {
			if got := len(r.receive(conn, query).Answer); got != lab.LargeRecords {
				t.Errorf("over %s: %d records", network, got)
			}
		}
	}
}

func TestGarbageCostsOnlyItsConnection(t *testing.T) {
	r := newRig(t, "tcp")
	good, random := r.connect(), rand.New(rand.NewPCG(1, 1))
	for range 300 {
		garbage := framed(lab.Fresh("test."))
		for range 1 + random.IntN(6) {
			garbage[random.IntN(len(garbage))] = byte(random.Uint32())
		}
		conn := r.connect()
		_, _ = conn.Write(garbage[:len(garbage)-random.IntN(2)])
		conn.Close()
		r.ask(good, lab.Fresh("test."))
		r.relay.tend(time.Now().Add(channelLifetime)) // the resolver has ignored some
	}
	for _, garbage := range [][]byte{{0, 0}, {0, 3, 1, 2, 3}, framed(new(dns.Msg)), framed(new(dns.Msg).SetReply(lab.Fresh("test.")))} {
		conn := r.connect()
		_, _ = conn.Write(garbage)
		r.expectClosed(conn)
	}
	r.ask(good, lab.Fresh("test."))
}

func TestUpdatesAndTransfersAreRefused(t *testing.T) {
	r := newRig(t, "udp")
	for _, query := range []*dns.Msg{new(dns.Msg).SetUpdate("test."), new(dns.Msg).SetAxfr("test."), new(dns.Msg).SetNotify("test.")} {
		if reply := r.ask(r.connect(), query); reply.Rcode != dns.RcodeRefused || r.resolver.Queries.Load() > 0 {
			t.Errorf("got %v", reply)
		}
	}
}

func TestPeerThatDoesNotReadIsClosed(t *testing.T) {
	r := newRig(t, "tcp")
	r.resolver.Set(lab.Large(false))
	stalled := r.connect()
	var err error
	for sent := 0; err == nil && sent < 100000; sent++ {
		_, err = stalled.Write(framed(lab.Fresh("test.")))
	}
	if err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("it is still served: %v", err)
	}
	r.ask(r.connect(), lab.Fresh("test."))
}

func TestIdlePeersLockNobodyOut(t *testing.T) {
	r := newRig(t, "udp")
	busy, first := r.connect(), r.connect()
	r.ask(busy, lab.Fresh("test."))
	for range 3 * maxPeers {
		r.connect()
	}
	r.ask(r.connect(), lab.Fresh("test."))
	r.ask(busy, lab.Fresh("test."))
	r.expectClosed(first)
}

// flood sends twice as many queries as there are places. The reply to the ping shows that all have been read.
func (r rig) flood(conn net.Conn, zone func(n int) string) {
	for n := range 2 * maxChannels * maxWaiting {
		r.send(conn, lab.Fresh(zone(n)))
	}
	r.ask(conn, api.Ping())
}

// askWhileTending lets time pass for the relay, as the agent does.
func (r rig) askWhileTending(conn net.Conn, query *dns.Msg) {
	var tending sync.WaitGroup
	ctx, stop := context.WithCancel(r.Context())
	defer tending.Wait()
	defer stop()
	tending.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(tick) {
			r.relay.tend(time.Now())
		}
	})
	r.ask(conn, query)
}

func TestDeadRouteLeavesRoomForOtherNames(t *testing.T) {
	r := newRig(t, "tcp")
	r.relay.evicts = false
	r.resolver.Set(lab.When(lab.Under("dead.test."), lab.Silent, lab.Healthy))
	conn := r.connect()
	r.flood(conn, func(n int) string { return fmt.Sprintf("z%d.dead.test.", n) })
	r.awaitWaiting(1536)
	r.ask(conn, lab.Fresh("well.test."))
	r.relay.tend(time.Now().Add(channelLifetime))
	r.awaitWaiting(0)
}

func TestPingGetsThroughWhenEveryPlaceIsTaken(t *testing.T) {
	r := newRig(t, "tcp")
	r.relay.evicts = false
	r.resolver.Set(lab.When(lab.Under("bind."), lab.Healthy, lab.Silent))
	conn := r.connect()
	r.flood(conn, func(n int) string { return fmt.Sprintf("z%d.", n) })
	r.awaitWaiting(maxChannels * maxWaiting)
	r.ask(conn, api.Ping())
}

func TestOldQueriesGiveWay(t *testing.T) {
	r := newRig(t, "tcp")
	r.resolver.Set(lab.When(lab.Under("bind.", "test."), lab.Healthy, lab.Silent))
	conn := r.connect()
	for n := range maxChannels * maxWaiting {
		r.send(conn, lab.Fresh(fmt.Sprintf("z%d.", n)))
	}
	r.awaitWaiting(maxChannels * maxWaiting)
	r.askWhileTending(conn, lab.Fresh("test."))
	r.awaitWaiting((maxChannels - 1) * maxWaiting)
}

func TestBurstWaitsForItsTurn(t *testing.T) {
	r := newRig(t, "tcp")
	r.relay.setLimit(1)
	r.resolver.Set(lab.Delayed(time.Millisecond, lab.Healthy))
	conn := r.connect()
	for range 5 * maxWaiting {
		r.send(conn, lab.Fresh("test."))
	}
	for range 5 * maxWaiting {
		_, err := frame.Read(conn)
		lab.Must(t, err)
	}
}

func TestCrowdedZones(t *testing.T) {
	for names, want := range map[string]string{
		"a.x.corp.com. b.y.corp.com. c.com. d.org. e.net.":             "corp.com.",
		"a.one. b.one. a.two. b.two. a.three.":                         "one. two.",
		"a. b. c. d. e.":                                               "",
		"same.test. same.test. other.test. third.test. fourth.test. .": "same.test.",
	} {
		if got := slices.Sorted(slices.Values(crowdedZones(strings.Fields(names)))); strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", names, got, want)
		}
	}
}

func TestLostDatagramIsRepeated(t *testing.T) {
	r := newRig(t, "udp")
	conn, query := r.connect(), lab.Fresh("test.")
	r.resolver.Set(lab.When(func(q lab.Query) bool { return r.resolver.Saw(q.Name()) == 1 }, lab.Silent, lab.Healthy))
	r.send(conn, query)
	r.awaitWaiting(1)
	r.relay.tend(time.Now().Add(otherResolver.repeatAfter))
	r.receive(conn, query)
}

func TestResolverThatStopsHangsUp(t *testing.T) {
	for _, network := range []string{"udp", "tcp"} {
		r := newRig(t, network)
		r.resolver.Stop()
		conn := r.connect()
		r.send(conn, lab.Fresh("test."))
		if r.expectClosed(conn); !r.relay.refused.Load() {
			t.Errorf("over %s, the socket would stay", network)
		}
	}
}
