// Package transport puts one query on the wire and hands back the reply that belongs to it.
package transport

import (
	"errors"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/miekg/dns"
)

// Transport carries calls to one server. No method waits for the network, and all are safe for
// concurrent use.
type Transport interface {
	// Send starts a call. It has no timeout: unless it is cancelled, its Receiver is called once, from
	// any goroutine, and perhaps before Send returns.
	Send(*Call)
	// Cancel stops listening for a call, even one that is not sent yet. A reply that is just being
	// delivered may still arrive.
	Cancel(*Call)
	// Local is the address that a call left from. It is nil until the call has a connected socket.
	Local(*Call) net.Addr
	// Close ends all calls with ErrClosed.
	Close()
}

// Network is how a call travels.
type Network string

// The networks, spelled as package net and forward's metrics spell them.
const (
	UDP Network = "udp"
	TCP Network = "tcp"
)

// How a call can end, besides a reply and an error of the network.
var (
	ErrGarbled = errors.New("the reply does not parse")
	ErrBusy    = errors.New("too many queries are waiting")
	ErrClosed  = errors.New("the server is no longer in use")
)

// Receiver is told how a call has ended.
type Receiver interface {
	Receive(reply *dns.Msg, err error)
}

// Call is one query sent once.
type Call struct {
	Query    *Query
	Receiver Receiver

	cancelled atomic.Bool
	port      atomic.Pointer[port]
	stream    atomic.Pointer[stream]
	id        uint16 // set before port or stream is
}

// Meter is told, for each call, whether it found a socket open.
type Meter interface {
	Connected(network Network, reused bool)
}

// Options mean what forward's options of the same names mean.
type Options struct {
	Expire        time.Duration
	MaxAge        time.Duration // 0: no limit
	MaxIdleConns  int           // 0: no limit
	SourceAddress netip.Addr
}

// Open returns a transport to addr. It opens no socket before the first call.
func (o Options) Open(network Network, addr netip.AddrPort, meter Meter) Transport {
	if network == TCP {
		return &tcp{Options: o, addr: addr, meter: meter, streams: map[*stream]struct{}{}}
	}
	return newUDP(o, addr, meter)
}

// source is the local end of a socket to addr.
func (o Options) source(addr netip.AddrPort) (netip.AddrPort, error) {
	if o.SourceAddress.IsValid() && o.SourceAddress.Is4() != addr.Addr().Is4() {
		return netip.AddrPort{}, syscall.EAFNOSUPPORT
	}
	return netip.AddrPortFrom(o.SourceAddress, 0), nil
}

// writing is the arguments and results of one write. They are pooled, because a closure over them costs three allocations.
type writing struct {
	data []byte
	n    int
	err  error
	run  func(fd uintptr)
}

var writings = sync.Pool{New: func() any {
	w := new(writing)
	w.run = func(fd uintptr) { w.n, w.err = write(fd, w.data) }
	return w
}}

// writeNow writes all of data or fails. A full send buffer must not hold up the caller, who may
// have other queries to send.
func writeNow(socket syscall.RawConn, data []byte) error {
	w := writings.Get().(*writing)
	defer writings.Put(w)
	w.data = data
	if closed := socket.Control(w.run); closed != nil || w.err == nil && w.n < len(data) {
		return ErrBusy
	}
	return w.err
}
