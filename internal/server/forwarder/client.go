package forwarder

import (
	"container/list"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/server/timing"
	"example.com/coredns-upstreams/internal/server/transport"
)

// Why a query has no reply.
var (
	ErrShed      = errors.New("too many queries at once")
	ErrNoServers = errors.New("no usable upstream server is known")
	ErrNoReply   = errors.New("no upstream server replied")
)

// Request is a client's query.
type Request struct {
	Query   *transport.Query
	Network transport.Network
	HasEDNS bool
	Trace   bool // list the sends in the result
}

// Result is a reply that the caller owns, or else an error.
type Result struct {
	Reply     *dns.Msg
	Err       error
	Server    netip.AddrPort // that gave the reply, or was asked last
	Overruled netip.AddrPort // that denied the name, if the reply has won over that
	Sends     []Send
}

// Send is one send of a query. Reply is nil where none had come when the query was over.
type Send struct {
	Server          netip.AddrPort
	Network         transport.Network
	Local           net.Addr
	SentAt, EndedAt time.Time
	Reply           *dns.Msg
}

// client is a request that waits for a query, its own or an identical one (RFC 5452, section 5).
type client struct {
	query    *query
	joinedAt time.Time
	element  *list.Element
	result   Result
	done     func()
	waiting  sync.WaitGroup
}

// Resolve gets the best reply that the servers have.
func (f *Forwarder) Resolve(request Request) *Result {
	const maxQueued = 32 // clients beyond max_concurrent that wait for the lock; each holds a stack
	defer f.callers.Add(-1)
	if int(f.callers.Add(1))-maxQueued > f.Options.MaxConcurrent {
		f.Env.Observer.Count(Shed)
		return &Result{Err: ErrShed}
	}
	c := new(client)
	c.waiting.Add(1)
	c.done = c.waiting.Done
	go f.admit(c, request) // here it would double the stack, which the client holds while it waits
	c.waiting.Wait()
	return &c.result
}

// admit has c.done called when c has its result.
func (f *Forwarder) admit(c *client, request Request) {
	key := string(append(request.Query.AppendKey(make([]byte, 0, 128)), request.Network...))
	f.do(func(now time.Time) {
		if !f.makeRoom(now) {
			c.result.Err = ErrShed
			f.later(c.done)
			return
		}
		q := f.joinable[key]
		if q == nil || now.Sub(q.startedAt) >= timing.JoinLimit {
			q = f.newQuery(request, key, now)
		}
		c.query, c.joinedAt, c.element = q, now, f.clients.PushBack(c)
		q.clients = append(q.clients, c)
		q.step(now)
	})
}

// makeRoom sheds the client that has waited longest, which is the likeliest to ask for a dead zone. If even
// that one is not late, the newcomer must go: or each would be shed just before its answer.
func (f *Forwarder) makeRoom(now time.Time) bool {
	limit := f.Options.MaxConcurrent
	if f.clients.Len() < limit {
		return true
	}
	f.Env.Observer.Count(Shed)
	oldest, late := f.clients.Front().Value.(*client), timing.ShedGap*time.Duration(limit)
	for _, a := range oldest.query.attempts {
		late = max(late, 3*a.Usual())
	}
	if now.Sub(oldest.joinedAt) > late {
		oldest.result.Err = ErrShed
		oldest.release()
	}
	return f.clients.Len() < limit
}

// release takes the oldest client of a query from it.
func (c *client) release() {
	q := c.query
	q.clients = slices.Delete(q.clients, 0, 1)
	q.f.clients.Remove(c.element)
	if q.f.later(c.done); len(q.clients) == 0 {
		q.retire()
	}
}
