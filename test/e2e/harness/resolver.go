//go:build e2e

package harness

import (
	"net"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/miekg/dns"
)

// Resolver is a DNS server on one of the node's addresses. It answers each A or AAAA query
// with that address, so an answer tells who gave it. Names under .invalid do not exist.
type Resolver struct {
	cluster *Cluster
	address netip.Addr
	servers []*dns.Server
	serving sync.WaitGroup
	handler atomic.Pointer[dns.Handler]
	queries atomic.Int64
}

func (c *Cluster) startResolvers() {
	c.resolvers = map[string]*Resolver{}
	for _, address := range []string{"192.0.2.51", "192.0.2.52", "192.0.2.53", "192.0.2.54", "2001:db8::51", "2001:db8::52"} {
		r := &Resolver{cluster: c, address: netip.MustParseAddr(address)}
		c.resolvers[address] = r
		c.t.Cleanup(r.Stop)
		r.Handle(nil)
		r.Start()
	}
}

// Resolver returns the server on one of 192.0.2.51 to 54, 2001:db8::51 and 2001:db8::52.
func (c *Cluster) Resolver(address string) *Resolver {
	c.t.Helper()
	r := c.resolvers[address]
	if r == nil {
		c.t.Fatalf("no test resolver has the address %s", address)
	}
	return r
}

// Start opens UDP and TCP port 53, unless they are open.
func (r *Resolver) Start() {
	if r.servers != nil {
		return
	}
	for _, network := range []string{"udp", "tcp"} {
		started := make(chan error, 2)
		server := &dns.Server{
			Net:               network,
			Addr:              netip.AddrPortFrom(r.address, 53).String(),
			NotifyStartedFunc: func() { started <- nil },
			Handler: dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
				r.queries.Add(1)
				(*r.handler.Load()).ServeDNS(w, query)
			}),
		}
		r.serving.Go(func() { started <- server.ListenAndServe() })
		r.cluster.must(<-started)
		r.servers = append(r.servers, server)
	}
}

// Stop closes the ports, so that queries are refused by ICMP.
func (r *Resolver) Stop() {
	for _, server := range r.servers {
		r.cluster.must(server.Shutdown())
	}
	r.serving.Wait() // Shutdown can return while a port is still open
	r.servers = nil
}

// Handle changes how the resolver answers. With nil it answers as at first.
func (r *Resolver) Handle(handler dns.Handler) {
	if handler == nil {
		handler = dns.HandlerFunc(r.answer)
	}
	r.handler.Store(&handler)
}

// Queries counts what has arrived, probes included.
func (r *Resolver) Queries() int { return int(r.queries.Load()) }

func (r *Resolver) answer(w dns.ResponseWriter, query *dns.Msg) {
	reply := new(dns.Msg).SetReply(query)
	reply.RecursionAvailable = true
	question := query.Question[0]
	header := dns.RR_Header{Name: question.Name, Rrtype: question.Qtype, Class: dns.ClassINET, Ttl: 5}
	switch ip := net.IP(r.address.AsSlice()); {
	case dns.IsSubDomain("invalid.", question.Name):
		reply.Rcode = dns.RcodeNameError
	case question.Qtype == dns.TypeA && r.address.Is4():
		reply.Answer = []dns.RR{&dns.A{Hdr: header, A: ip}}
	case question.Qtype == dns.TypeAAAA && r.address.Is6():
		reply.Answer = []dns.RR{&dns.AAAA{Hdr: header, AAAA: ip}}
	}
	_ = w.WriteMsg(reply)
}
