// Package forwarder gets each query answered by the servers of one zone, by the rules in docs/queries.md.
//
// It has no goroutine. A client, a reply, a timer or a change of the files takes the one lock, changes
// the state, and notes what is to be done. Sends and all else that might wait follow once the lock is free.
package forwarder

import (
	"container/list"
	"math/rand/v2"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"example.com/coredns-upstreams/internal/resolvers"
	"example.com/coredns-upstreams/internal/server/health"
	"example.com/coredns-upstreams/internal/server/timing"
	"example.com/coredns-upstreams/internal/server/transport"
	"example.com/coredns-upstreams/internal/server/zones"
)

// Environment is all that a forwarder knows of the world, so that a test can replay a run.
type Environment struct {
	Now       func() time.Time
	AfterFunc func(time.Duration, func()) Timer
	Random    *rand.Rand // used under the forwarder's lock
	Open      func(transport.Network, netip.AddrPort, transport.Meter) transport.Transport
	Observer  Observer
	Identity  Identity
	Private   *zones.Table // outlives the forwarder
}

// Timer is a time.Timer.
type Timer interface {
	Reset(time.Duration) bool
	Stop() bool
}

// Forwarder is the servers of one zone, and the queries that are on their way to them.
type Forwarder struct {
	Options  Options // never changed
	Env      Environment
	statuses atomic.Pointer[[]health.Status]
	agreed   zones.Table // where a later server has denied a name just as the first did
	dropped  zones.Table // where a server has left a question to another

	mu             sync.Mutex
	candidates     []resolvers.Candidate
	servers        []*server // in order of rank
	line           []*server // those that may be asked, in order
	loaded, closed bool
	news           bool // the waiting queries must decide again

	clients           list.List         // of *client, oldest first
	joinable          map[string]*query // by their key
	lingering, budget int
	turn              uint
	fallbacks         []*call // the last repeats over TCP
	effects           []func()
}

// New returns a forwarder whose queries wait for the first Update.
func New(options Options, env Environment) *Forwarder {
	f := &Forwarder{Options: options, Env: env, joinable: map[string]*query{}, budget: maxBudget}
	f.agreed.Lifetime, f.dropped.Lifetime = timing.ShortMemory, timing.ShortMemory
	f.statuses.Store(new([]health.Status))
	env.AfterFunc(timing.Tick, func() { f.do(f.tick) })
	return f
}

// Close forgets every server. Queries that are still on their way fail.
func (f *Forwarder) Close() {
	f.do(func(time.Time) { f.closed = true })
	f.Update(nil)
}

// Statuses lists every candidate in order of precedence, then the servers that have left the files.
// It takes no lock, and the caller must not change the list.
func (f *Forwarder) Statuses() []health.Status { return *f.statuses.Load() }

func (f *Forwarder) tick(now time.Time) {
	if !f.closed {
		f.Env.AfterFunc(timing.Tick, func() { f.do(f.tick) })
		f.tend(now)
	}
}

// do runs change under the lock, and then its effects.
func (f *Forwarder) do(change func(now time.Time)) {
	f.mu.Lock()
	defer func() { // also after a panic, which the server survives
		effects := append(make([]func(), 0, 4), f.effects...)
		clear(f.effects)
		f.effects = f.effects[:0]
		f.mu.Unlock()
		for _, effect := range effects {
			effect()
		}
	}()
	change(f.Env.Now())
}

func (f *Forwarder) later(effect func()) { f.effects = append(f.effects, effect) }
