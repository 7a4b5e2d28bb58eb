package transport

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/dns"
	"go.uber.org/goleak"

	"example.com/coredns-upstreams/test/lab"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type noMeter struct{}

func (noMeter) Connected(Network, bool) {}

var keeping = Options{Expire: time.Minute}

func open(t *testing.T, options Options, network Network, addr netip.AddrPort) Transport {
	transport := options.Open(network, addr, noMeter{})
	t.Cleanup(transport.Close)
	return transport
}

// exchange is a call and its end.
type exchange struct {
	via Transport
	Call
	done  chan struct{}
	reply *dns.Msg
	err   error
}

func (e *exchange) Receive(reply *dns.Msg, err error) {
	e.reply, e.err = reply, err
	close(e.done) // a second end panics
}

func prepare(t *testing.T) *exchange {
	e := &exchange{done: make(chan struct{})}
	e.Query, e.Receiver = new(Query), e
	lab.Must(t, e.Query.Pack(lab.Fresh("test.")))
	return e
}

func start(t *testing.T, transport Transport) *exchange {
	e := prepare(t)
	e.via = transport
	transport.Send(&e.Call)
	return e
}

func (e *exchange) await(t *testing.T) *exchange {
	t.Helper()
	select {
	case <-e.done:
	case <-time.After(30 * time.Second):
		t.Fatal("the call has not ended")
	}
	return e
}

func (e *exchange) from(t *testing.T) string {
	t.Helper()
	lab.Must(t, e.await(t).err)
	return e.via.Local(&e.Call).String()
}

func listenUDP(t *testing.T) (*net.UDPConn, netip.AddrPort) {
	socket, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(lab.Loopback(0)))
	lab.Must(t, err)
	t.Cleanup(func() { socket.Close() })
	return socket, socket.LocalAddr().(*net.UDPAddr).AddrPort()
}

func startResolver(t *testing.T, behaviour lab.Behaviour) netip.AddrPort {
	resolver := lab.StartResolver(t, lab.Loopback(lab.FreePort(t)))
	resolver.Set(behaviour)
	return resolver.Addr
}

func sockets(transport Transport) int {
	if u, ok := transport.(*udp); ok {
		u.mu.Lock()
		defer u.mu.Unlock()
		return len(u.ports)
	}
	t := transport.(*tcp)
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.streams)
}

func awaitSockets(t *testing.T, transport Transport, want int) {
	t.Helper()
	lab.Eventually(t, func() error {
		if open := sockets(transport); open != want {
			return fmt.Errorf("%d sockets are open, want %d", open, want)
		}
		return nil
	})
}

func TestForgedRepliesAreIgnored(t *testing.T) {
	server, addr := listenUDP(t)
	stranger, _ := listenUDP(t)
	call := start(t, open(t, keeping, UDP, addr))
	buffer := make([]byte, 512)
	n, client, err := server.ReadFromUDPAddrPort(buffer)
	lab.Must(t, err)
	query := new(dns.Msg)
	lab.Must(t, query.Unpack(buffer[:n]))

	denial := func(change func(*dns.Msg)) []byte {
		reply := new(dns.Msg).SetRcode(query, dns.RcodeNameError)
		change(reply)
		wire, _ := reply.Pack()
		return wire
	}
	_, err = stranger.WriteToUDPAddrPort(denial(func(*dns.Msg) {}), client)
	lab.Must(t, err)
	for _, wire := range [][]byte{
		{}, {1, 2, 3},
		denial(func(m *dns.Msg) { m.Id++ }),
		denial(func(m *dns.Msg) { m.Response = false }),
		denial(func(m *dns.Msg) { m.Question = nil }),
		denial(func(m *dns.Msg) { m.Question[0].Name = "other.test." }),
		denial(func(m *dns.Msg) { m.Question[0].Qtype = dns.TypeMX }),
		denial(func(m *dns.Msg) { m.Question[0].Qclass = dns.ClassCHAOS }),
		denial(func(m *dns.Msg) { m.Rcode, m.Question[0].Name = dns.RcodeSuccess, "N"+m.Question[0].Name[1:] }),
	} {
		_, err = server.WriteToUDPAddrPort(wire, client)
		lab.Must(t, err)
	}
	if call.await(t); call.err != nil || call.reply.Rcode != dns.RcodeSuccess {
		t.Errorf("got %v, %v", call.reply, call.err)
	}
}

func TestReplyThatDoesNotParseEndsItsCall(t *testing.T) {
	addr := startResolver(t, lab.Changing(lab.Healthy, func(r *lab.Reply) { r.Mangle = garble }))
	for _, network := range []Network{UDP, TCP} {
		if err := start(t, open(t, keeping, network, addr)).await(t).err; !errors.Is(err, ErrGarbled) {
			t.Errorf("%s: got %v", network, err)
		}
	}
}

func TestPortsAndIDsChangeAndIdleSocketsClose(t *testing.T) {
	transport := open(t, keeping, UDP, startResolver(t, lab.Delayed(2*time.Millisecond, lab.Healthy)))
	ports, steps := map[string]bool{}, map[uint16]bool{}
	lastID := uint16(0)
	for range 400 {
		call := start(t, transport)
		ports[call.from(t)] = true
		steps[call.id-lastID], lastID = true, call.id
	}
	if len(ports) < 40 || len(steps) < 350 {
		t.Errorf("400 queries used %d ports and %d steps between IDs", len(ports), len(steps))
	}
	awaitSockets(t, transport, 0)
}

func TestSilentServerHoldsFewSockets(t *testing.T) {
	_, addr := listenUDP(t)
	transport := open(t, keeping, UDP, addr)
	var calls []*exchange
	for range 10000 {
		calls = append(calls, start(t, transport))
	}
	if open := sockets(transport); open > maxSockets+2*portCount {
		t.Errorf("%d sockets are open", open)
	}
	for _, call := range calls {
		transport.Cancel(&call.Call)
	}
	awaitSockets(t, transport, 0)
}

func TestNoQueryQueuesBehindAnother(t *testing.T) {
	const clients = 100
	var arrived sync.WaitGroup
	arrived.Add(clients)
	transport := open(t, Options{Expire: time.Minute, MaxIdleConns: 3}, TCP, startResolver(t, func(q lab.Query) lab.Reply {
		arrived.Done()
		arrived.Wait() // it takes a connection's queries one at a time, so a queue would never end
		return lab.Healthy(q)
	}))
	var calls []*exchange
	for range clients {
		calls = append(calls, start(t, transport))
	}
	for _, call := range calls {
		lab.Must(t, call.await(t).err)
	}
	awaitSockets(t, transport, 3)
}

func TestConnectionsAreReusedUntilTheyExpire(t *testing.T) {
	addr := startResolver(t, lab.Healthy)
	transport := open(t, keeping, TCP, addr)
	if first, second := start(t, transport).from(t), start(t, transport).from(t); first != second {
		t.Errorf("sent from %s and %s", first, second)
	}
	for _, options := range []Options{{Expire: time.Millisecond}, {Expire: time.Hour, MaxAge: time.Millisecond}} {
		transport := open(t, options, TCP, addr)
		start(t, transport).from(t)
		awaitSockets(t, transport, 0)
	}
}

func TestServerThatClosesAfterEachAnswerIsHealthy(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	lab.Must(t, err)
	defer listener.Close()
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			stream := dns.Conn{Conn: socket}
			if query, err := stream.ReadMsg(); err == nil {
				_ = stream.WriteMsg(new(dns.Msg).SetReply(query))
			}
			socket.Close()
		}
	}()
	transport := open(t, keeping, TCP, listener.Addr().(*net.TCPAddr).AddrPort())
	for range 200 {
		lab.Must(t, start(t, transport).await(t).err)
	}
}

func TestSourceAddress(t *testing.T) {
	addr := startResolver(t, lab.Healthy)
	for _, network := range []Network{UDP, TCP} {
		from := start(t, open(t, Options{SourceAddress: netip.MustParseAddr("127.0.0.9")}, network, addr)).from(t)
		err := start(t, open(t, Options{SourceAddress: netip.IPv6Loopback()}, network, addr)).await(t).err
		if netip.MustParseAddrPort(from).Addr().String() != "127.0.0.9" || !errors.Is(err, syscall.EAFNOSUPPORT) {
			t.Errorf("%s: sent from %s; from the other family: %v", network, from, err)
		}
	}
}

func TestRefusalCancelAndCloseEndACall(t *testing.T) {
	for _, network := range []Network{UDP, TCP} {
		if err := start(t, open(t, keeping, network, lab.Loopback(lab.FreePort(t)))).await(t).err; !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("%s: got %v", network, err)
		}
		transport := open(t, keeping, network, startResolver(t, lab.Silent))
		early, late := prepare(t), start(t, transport)
		transport.Cancel(&early.Call)
		transport.Send(&early.Call)
		transport.Cancel(&late.Call)
		before := start(t, transport)
		transport.Close()
		for _, call := range []*exchange{before, start(t, transport)} {
			if err := call.await(t).err; !errors.Is(err, ErrClosed) {
				t.Errorf("%s: got %v", network, err)
			}
		}
		awaitSockets(t, transport, 0)
		if early.err != nil || late.err != nil {
			t.Errorf("%s: cancelled calls have ended with %v and %v", network, early.err, late.err)
		}
	}
}
