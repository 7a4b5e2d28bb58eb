package lab

import (
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"
)

// Behaviour is how a Resolver treats a query. It returns nil to stay silent, and may take its time.
type Behaviour func(r *Resolver, query *dns.Msg, overTCP bool) *dns.Msg

// Resolver is an in-process DNS server on real sockets.
type Resolver struct {
	Addr netip.AddrPort
	// Queries counts all that has arrived, probes included.
	Queries   atomic.Int64
	behaviour atomic.Pointer[Behaviour]
	servers   []*dns.Server
	serving   sync.WaitGroup
}

// StartResolver serves UDP and TCP at addr, as Healthy, until Stop or the end of the test.
func StartResolver(t testing.TB, addr netip.AddrPort) *Resolver {
	t.Helper()
	r := &Resolver{Addr: addr}
	r.Set(Healthy)
	packets, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(addr))
	Must(t, err)
	streams, err := net.Listen("tcp", addr.String())
	Must(t, err)
	r.servers = []*dns.Server{{PacketConn: packets}, {Listener: streams, MaxTCPQueries: -1}}
	for _, server := range r.servers {
		started := make(chan struct{})
		server.Handler, server.NotifyStartedFunc = dns.HandlerFunc(r.serve), func() { close(started) }
		r.serving.Go(func() { _ = server.ActivateAndServe() })
		<-started
	}
	t.Cleanup(r.Stop)
	return r
}

// IP is the resolver's address without the port. It is also its answer to every A query.
func (r *Resolver) IP() string { return r.Addr.Addr().String() }

// Set changes how the resolver behaves from now on.
func (r *Resolver) Set(behaviour Behaviour) { r.behaviour.Store(&behaviour) }

// Stop closes the sockets, so that senders get ICMP refusals.
func (r *Resolver) Stop() {
	for _, server := range r.servers {
		_ = server.Shutdown() // fails only when it has stopped already
	}
	r.serving.Wait() // Shutdown can return before the port is free
}

func (r *Resolver) serve(w dns.ResponseWriter, query *dns.Msg) {
	r.Queries.Add(1)
	_, overTCP := w.RemoteAddr().(*net.TCPAddr)
	if reply := (*r.behaviour.Load())(r, query, overTCP); reply != nil {
		_ = w.WriteMsg(reply)
	}
}

// Healthy gives names under .test an A record with the resolver's own address, answers for the root,
// and denies all else.
func Healthy(r *Resolver, query *dns.Msg, _ bool) *dns.Msg {
	question := query.Question[0]
	reply := new(dns.Msg).SetReply(query)
	reply.RecursionAvailable, reply.Compress = true, true
	header := dns.RR_Header{Name: question.Name, Rrtype: question.Qtype, Class: dns.ClassINET, Ttl: 30}
	known := strings.HasSuffix(strings.ToLower(question.Name), ".test.")
	switch {
	case question.Name == "." && question.Qtype == dns.TypeNS:
		reply.Answer = []dns.RR{&dns.NS{Hdr: header, Ns: "root.test."}}
	case known && question.Qtype == dns.TypeA && r.Addr.Addr().Is4():
		reply.Answer = []dns.RR{&dns.A{Hdr: header, A: r.Addr.Addr().AsSlice()}}
	case !known:
		reply.Rcode = dns.RcodeNameError
	}
	if opt := query.IsEdns0(); opt != nil {
		reply.SetEdns0(4096, opt.Do())
	}
	return reply
}

// Silent drops everything.
func Silent(*Resolver, *dns.Msg, bool) *dns.Msg { return nil }

// Replying answers everything with rcode.
func Replying(rcode int) Behaviour {
	return func(_ *Resolver, query *dns.Msg, _ bool) *dns.Msg { return new(dns.Msg).SetRcode(query, rcode) }
}

// Delayed does what then does, later.
func Delayed(delay time.Duration, then Behaviour) Behaviour {
	return func(r *Resolver, query *dns.Msg, overTCP bool) *dns.Msg {
		time.Sleep(delay)
		return then(r, query, overTCP)
	}
}

// Forwarding is a stub that asks the targets in turn, each time with a message of its own.
func Forwarding(targets ...netip.AddrPort) Behaviour {
	var turn atomic.Uint32
	return func(_ *Resolver, query *dns.Msg, _ bool) *dns.Msg {
		own := new(dns.Msg).SetQuestion(query.Question[0].Name, query.Question[0].Qtype).SetEdns0(1232, false)
		reply, err := dns.Exchange(own, targets[int(turn.Add(1))%len(targets)].String())
		if err != nil {
			return nil
		}
		reply.Id = query.Id
		return reply
	}
}

// LargeRecords is how many A records make an answer of 3 KB.
const LargeRecords = 190

// Large answers A queries with LargeRecords records. With truncate false it sends them whole even to
// a UDP client that has no room for them.
func Large(truncate bool) Behaviour {
	return func(r *Resolver, query *dns.Msg, overTCP bool) *dns.Msg {
		reply := Healthy(r, query, overTCP)
		if query.Question[0].Qtype != dns.TypeA || len(reply.Answer) == 0 {
			return reply
		}
		for i := 1; i < LargeRecords; i++ {
			reply.Answer = append(reply.Answer, &dns.A{Hdr: *reply.Answer[0].Header(), A: net.IPv4(198, 51, 100, byte(i))})
		}
		if size := uint16(dns.MinMsgSize); truncate && !overTCP {
			if opt := query.IsEdns0(); opt != nil {
				size = opt.UDPSize()
			}
			reply.Truncate(int(size))
		}
		return reply
	}
}
