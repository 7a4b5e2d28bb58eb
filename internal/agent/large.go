package agent

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/frame"
)

const (
	// maxFetches is half of the connections that Unbound takes by default.
	maxFetches   = 5
	fetchTimeout = 2 * time.Second
	// largestDatagram is what IPv4 carries.
	largestDatagram = 65507
)

// fetchWhole asks again, while the query keeps its place. If that fails, the peer gets the truncated reply.
func (c *channel) fetchWhole(q *query, reply []byte) {
	r := c.relay
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	select {
	case r.fetches <- struct{}{}:
		whole, err := askOverTCP(ctx, r.addr, q)
		if err != nil {
			whole, err = askWithRoom(ctx, r.addr, q)
		}
		if err == nil && len(whole) >= headerSize {
			reply = whole
		}
		<-r.fetches
	case <-ctx.Done():
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if c.waiting[q.ownID()] == q {
		c.finish(q, reply)
	}
}

func askOverTCP(ctx context.Context, addr netip.AddrPort, q *query) ([]byte, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr.String())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if _, err := conn.Write(frame.Append(nil, q.id, q.wire)); err != nil {
		return nil, err
	}
	return frame.Read(conn)
}

// askWithRoom is for a resolver without TCP. On loopback, a datagram can hold almost any answer.
func askWithRoom(ctx context.Context, addr netip.AddrPort, q *query) ([]byte, error) {
	var msg dns.Msg
	if err := msg.Unpack(q.wire); err != nil {
		return nil, err
	}
	hadEDNS := msg.IsEdns0() != nil
	if !hadEDNS {
		msg.SetEdns0(0, false)
	}
	msg.IsEdns0().SetUDPSize(largestDatagram)
	reply, _, err := new(dns.Client).ExchangeContext(ctx, &msg, addr.String())
	if err != nil {
		return nil, err
	}
	if !hadEDNS {
		reply.Extra = slices.DeleteFunc(reply.Extra, func(record dns.RR) bool { return record.Header().Rrtype == dns.TypeOPT })
	}
	reply.Compress = true
	return reply.Pack()
}
