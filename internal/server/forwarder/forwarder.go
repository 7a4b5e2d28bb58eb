// Package forwarder gets each query answered by the servers of one zone, by the rules in docs/queries.md.
//
// A client, a reply, the tick or a change of the files takes the one lock, changes the state,
// and notes what is to be done. Sends and all else that might wait follow once the lock is free.
package forwarder

import (
	"cmp"
	"container/list"
	"math"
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
	Now      func() time.Time
	Random   *rand.Rand // used under the forwarder's lock
	Open     func(transport.Network, netip.AddrPort, transport.Meter) transport.Transport
	Observer Observer
	Identity Identity
	Private  *zones.Table // outlives the forwarder
}

// Forwarder is the servers of one zone, and the queries that are on their way to them.
type Forwarder struct {
	Options    Options // never changed
	Env        Environment
	queryLimit time.Duration // how long a client is kept waiting
	silence    time.Duration // how much later than usual an answer is still timely
	statuses   atomic.Pointer[[]health.Status]
	callers    atomic.Int64 // of Resolve
	agreed     zones.Table  // where a later server has denied a name just as the first did
	dropped    zones.Table  // where a server has left a question to another

	mu         sync.Mutex
	candidates []resolvers.Candidate
	servers    []*server // in order of rank
	line       []*server // those that may be asked, in order
	tendedAt   time.Time
	loaded     bool
	news       bool // the waiting queries must decide again

	clients  list.List         // of *client, oldest first
	joinable map[string]*query // by their key
	budget   int               // of early repeats
	turn     uint
	effects  []func()
}

// New returns a forwarder whose queries wait for the first Update.
func New(options Options, env Environment) *Forwarder {
	options.MaxConcurrent = cmp.Or(options.MaxConcurrent, math.MaxInt32)
	f := &Forwarder{Options: options, Env: env, joinable: map[string]*query{}, budget: maxBudget}
	if f.queryLimit, f.silence = max(timing.QueryLimit, options.ReadTimeout+timing.QueryMargin), timing.Silence; !options.Hedge {
		f.silence = options.ReadTimeout
	}
	f.agreed.Lifetime, f.dropped.Lifetime = timing.ShortMemory+timing.OpinionRound, timing.ShortMemory
	f.statuses.Store(new([]health.Status))
	return f
}

// Close forgets every server. Queries that are still on their way fail.
func (f *Forwarder) Close() {
	f.do(func(time.Time) { f.forget(func(*server) bool { return true }) })
	f.Update(nil)
}

// Statuses lists every candidate in order of precedence, then the servers that have left the files.
// It takes no lock, and the caller must not change the list.
func (f *Forwarder) Statuses() []health.Status { return *f.statuses.Load() }

// Tick does all that has become due, and returns how soon it must be called again.
func (f *Forwarder) Tick() time.Duration {
	next := timing.Tick
	f.do(func(now time.Time) {
		if now.Sub(f.tendedAt) >= timing.Tick {
			f.tend(now)
		}
		if f.stepQueries(now, false); f.clients.Len() > 0 {
			next = timing.QueryTick
		}
	})
	return next
}

// stepQueries has all queries decide again, or those whose time has come.
func (f *Forwarder) stepQueries(now time.Time, all bool) {
	var due []*query // a step changes the list
	for e := f.clients.Front(); e != nil; e = e.Next() {
		if q := e.Value.(*client).query; all || !now.Before(q.wakeAt) {
			due = append(due, q)
		}
	}
	for _, q := range due {
		q.step(now)
	}
}

// do runs change under the lock, and then its effects.
func (f *Forwarder) do(change func(now time.Time)) {
	f.mu.Lock()
	change(f.Env.Now())
	effects := append(make([]func(), 0, 4), f.effects...)
	f.effects = f.effects[:0]
	f.mu.Unlock()
	for _, effect := range effects {
		effect()
	}
}

func (f *Forwarder) later(effect func()) { f.effects = append(f.effects, effect) }
