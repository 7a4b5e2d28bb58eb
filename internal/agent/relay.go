package agent

import (
	"errors"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/miekg/dns"
)

// relay spreads queries over a bounded number of channels to one resolver. It never makes a peer wait,
// or a ping would be stuck behind that peer's queries.
type relay struct {
	profile
	addr    netip.AddrPort
	refused atomic.Bool   // the resolver has stopped listening
	fetches chan struct{} // one for each truncated answer that is being fetched whole

	mu       sync.Mutex // also guards the channels' queries
	limit    int        // of channels
	channels []*channel
	pings    *channel // apart from the others, so that it always has room
	// Queries without a place, oldest first. Those of crowded zones go last, and leave some places free.
	held, heldCrowded []*query
	crowded           []string
	crowdedAt         time.Time
	closed            bool
}

func newRelay(addr netip.AddrPort, p profile, channels int) *relay {
	return &relay{profile: p, addr: addr, limit: channels, fetches: make(chan struct{}, maxFetches)}
}

func (r *relay) setLimit(channels int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.limit = channels
}

func (r *relay) send(q *query, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	queue := &r.held
	if r.nearlyFull() && r.isCrowded(q.name, now) {
		queue = &r.heldCrowded
	}
	if len(*queue) == maxHeld {
		(*queue)[0], *queue = nil, (*queue)[1:]
	}
	*queue = append(*queue, q)
	r.dispatch(now)
}

func (r *relay) ping(q *query, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pings != nil && !r.pings.hasRoom() {
		r.drop(r.pings)
	}
	if r.pings == nil {
		if r.pings = r.dial(q); r.pings == nil {
			return
		}
	}
	r.pings.send(q, now)
}

// pop takes the newest. Under overload, the oldest would all be answered after their clients had gone.
func pop(queue *[]*query) *query {
	last := len(*queue) - 1
	q := (*queue)[last]
	*queue = slices.Delete(*queue, last, last+1)
	return q
}

// nearlyFull reports whether only the seventh of the places is left that crowded zones may not take.
func (r *relay) nearlyFull() bool {
	waiting := 0
	for _, c := range r.channels {
		waiting += len(c.waiting)
	}
	return waiting >= r.limit*maxWaiting*6/7
}

func (r *relay) isCrowded(name string, now time.Time) bool {
	if now.Sub(r.crowdedAt) >= tick {
		var names []string
		for _, c := range r.channels {
			for _, q := range c.waiting {
				names = append(names, q.name)
			}
		}
		r.crowded, r.crowdedAt = crowdedZones(names), now
	}
	return slices.ContainsFunc(r.crowded, func(zone string) bool { return dns.IsSubDomain(zone, name) })
}

// dispatch gives the free places to held queries.
func (r *relay) dispatch(now time.Time) {
	for len(r.held) > 0 && r.makeRoom(now) {
		r.place(pop(&r.held), now)
	}
	for len(r.heldCrowded) > 0 && !r.nearlyFull() {
		r.place(pop(&r.heldCrowded), now)
	}
}

// makeRoom reports whether a query can be placed, if need be by giving up the oldest channel.
func (r *relay) makeRoom(now time.Time) bool {
	if len(r.channels) < r.limit || slices.ContainsFunc(r.channels, (*channel).hasRoom) {
		return true
	}
	oldest := slices.MinFunc(r.channels, func(a, b *channel) int { return a.usedAt.Compare(b.usedAt) })
	if !r.evicts || now.Sub(oldest.usedAt) < evictAfter {
		return false
	}
	r.drop(oldest)
	return true
}

func (r *relay) place(q *query, now time.Time) {
	if now.Sub(q.arrivedAt) >= holdFor {
		return
	}
	if i := slices.IndexFunc(r.channels, (*channel).hasRoom); i >= 0 {
		r.channels[i].send(q, now)
	} else if c := r.dial(q); c != nil {
		r.channels = append(r.channels, c)
		c.send(q, now)
	}
}

// tend does what depends on time.
func (r *relay) tend(now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.allChannels() {
		if now.Sub(c.usedAt) >= r.lifetime {
			r.drop(c)
		} else if c.stream == nil {
			c.tendDatagrams(now)
		}
	}
	r.dispatch(now)
}

func (r *relay) allChannels() []*channel {
	all := slices.Clone(r.channels)
	if r.pings != nil {
		all = append(all, r.pings)
	}
	return all
}

func (r *relay) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed, r.held, r.heldCrowded = true, nil, nil
	for _, c := range r.allChannels() {
		r.drop(c)
	}
}

// broke hangs up on the peers of a channel that has failed, so that they ask again once the resolver is back.
func (r *relay) broke(c *channel, err error) {
	r.noteError(err)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, q := range c.waiting {
		q.peer.close()
	}
	r.drop(c)
}

func (r *relay) noteError(err error) {
	if errors.Is(err, syscall.ECONNREFUSED) {
		r.refused.Store(true)
	}
}

// drop leaves the channel's queries without a reply. One of our own would pass for the resolver's.
func (r *relay) drop(c *channel) {
	c.conn.Close()
	clear(c.waiting)
	r.channels = slices.DeleteFunc(r.channels, func(other *channel) bool { return other == c })
	if c == r.pings {
		r.pings = nil
	}
}
