package forwarder

import (
	"cmp"
	"errors"
	"syscall"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/server/transport"
)

// call is one message to one server.
type call struct {
	transport.Call
	server          *server
	network         transport.Network
	via             transport.Transport
	then            func(*call, error, time.Time) // is told, under the lock, how it has ended
	sentAt, endedAt time.Time
	reply           *dns.Msg
	over            bool
}

// call sends a message, once the lock is free.
func (s *server) call(message *transport.Query, network transport.Network, now time.Time, then func(*call, error, time.Time)) *call {
	c := &call{server: s, network: network, via: s.transports[network], then: then, sentAt: now}
	c.Query, c.Receiver = message, c
	s.f.later(func() { c.via.Send(&c.Call) })
	return c
}

// Receive takes the end of the call from its transport.
func (c *call) Receive(reply *dns.Msg, err error) {
	s := c.server
	s.f.do(func(now time.Time) {
		if c.over {
			return
		}
		switch errno, _ := errors.AsType[syscall.Errno](err); {
		case err == nil, c.network != s.network():
		case errors.Is(err, transport.ErrGarbled):
			s.Failed(api.Failing)
		case errno == syscall.ENETUNREACH, errno == syscall.EADDRNOTAVAIL, errno == syscall.EAFNOSUPPORT:
			s.Failed(api.NoRoute)
		default:
			s.Failed(api.Unreachable)
		}
		c.over, c.endedAt, c.reply = true, now, reply
		c.then(c, err, now)
	})
}

func (c *call) cancel() {
	if !c.over {
		c.over = true
		c.server.f.later(func() { c.via.Cancel(&c.Call) })
	}
}

func (c *call) trace(now time.Time) Send {
	send := Send{Server: c.server.addr, Network: c.network, Local: c.via.Local(&c.Call), SentAt: c.sentAt, EndedAt: cmp.Or(c.endedAt, now)}
	if c.reply != nil {
		send.Reply = c.reply.Copy()
	}
	return send
}
