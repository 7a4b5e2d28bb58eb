package local

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/resolvers"
	"example.com/coredns-upstreams/internal/server/forwarder"
	"example.com/coredns-upstreams/internal/server/health"
	"example.com/coredns-upstreams/internal/server/timing"
	"example.com/coredns-upstreams/internal/server/transport"
)

// link is the way to the local resolver. Only pings judge it: a question without a reply means just a dead route.
type link struct {
	resolvers.Candidate
	f        *forwarder.Forwarder
	via      transport.Transport
	observer forwarder.ServerObserver
	listed   context.Context
	unlist   func()

	state       atomic.Pointer[state]
	waiting     atomic.Int64
	late, heard atomic.Bool
}

// state is Skipped once the sources no longer list the local resolver.
type state struct {
	health.Status
	since time.Time
	lasts context.Context
	end   func()
}

// Update takes the local resolver from the head of the candidates. Calls must not overlap.
func (r *Resolver) Update(candidates []resolvers.Candidate) {
	var local resolvers.Candidate
	if slices.ContainsFunc(candidates, func(c resolvers.Candidate) bool { return c.Local && c.Skip == resolvers.Usable }) {
		local, candidates = candidates[0], candidates[1:]
	}
	old := r.link.Load()
	if old != nil && old.Candidate != local {
		old.unlist()
		time.AfterFunc(timing.LocalMemory, func() { r.link.CompareAndSwap(old, nil) })
	}
	if local.Local && (old == nil || old.listed.Err() != nil) {
		l := &link{Candidate: local, f: r.Forwarder, observer: r.Env.Observer.Watch(local.Addr)}
		l.via = r.Open(local.Source, l.observer)
		l.listed, l.unlist = context.WithCancel(context.Background())
		l.set(api.Active, "")
		r.link.Store(l)
		go l.watch()
	}
	r.Forwarder.Update(candidates)
}

// Statuses lists the local resolver first. While that is active, no other server is.
func (r *Resolver) Statuses() []health.Status {
	list, l := slices.Clone(r.Forwarder.Statuses()), r.link.Load()
	if l == nil || l.listed.Err() != nil {
		return list
	}
	list = slices.Insert(list, 0, l.state.Load().Status)
	for i, status := range list[1:] {
		if status.State == api.Active && list[0].State == api.Active {
			list[1+i].State, list[1+i].Reason = api.Standby, api.LaterSource
		}
	}
	return list
}

// watch pings the local resolver and checks it for a loop: often while queries are late, and otherwise seldom.
func (l *link) watch() {
	var pingedAt, checkedAt, lostAt time.Time
	for whenHeard := api.Active; l.listed.Err() == nil; time.Sleep(timing.ProbeGap) {
		doubt := l.late.Swap(false) || !lostAt.IsZero() || l.state.Load().State != api.Active
		if !doubt && time.Since(pingedAt) < timing.IdleProbeGap {
			continue
		}
		pingedAt = time.Now()
		l.heard.Store(false)
		switch _, err := l.exchangeOwn(api.Ping(), max(l.f.Options.ReadTimeout, timing.Patience)); {
		case l.heard.Load():
			if rest := time.Since(checkedAt); rest >= timing.CheckGap || doubt && rest >= timing.DoubtCheckGap {
				reply, err := l.exchangeOwn(l.f.Env.Identity.LoopCheck(rand.Uint64(), l.f.Options.LoopZone), timing.Silence)
				if checkedAt, whenHeard = pingedAt, api.Active; err == nil && forwarder.ProvesLoop(reply) {
					whenHeard = api.Looping
				}
			}
			lostAt = time.Time{}
			l.set(whenHeard, "")
		case errors.Is(err, context.DeadlineExceeded):
			l.set(api.Down, api.Timeout)
		case lostAt.IsZero():
			lostAt = pingedAt
		case time.Since(lostAt) >= timing.Silence:
			l.set(api.Down, api.Unreachable)
		}
	}
	l.set(api.Skipped, "")
	l.via.Close()
	l.observer.Forget()
}

func (l *link) set(to api.State, reason api.Reason) {
	next, old := &state{Status: health.Status{Candidate: l.Candidate, State: to, Reason: reason}, since: time.Now()}, l.state.Load()
	if old != nil && old.Status == next.Status {
		return
	}
	next.lasts, next.end = context.WithCancel(l.listed)
	if l.state.Store(next); old != nil {
		old.end()
		l.f.Env.Observer.Changed()
	}
}

func (l *link) exchangeOwn(msg *dns.Msg, timeout time.Duration) (*dns.Msg, error) {
	query := new(transport.Query)
	if err := query.Pack(msg); err != nil {
		return nil, err
	}
	return l.exchange(l.listed, query, timeout)
}

func (l *link) exchange(ctx context.Context, query *transport.Query, timeout time.Duration) (*dns.Msg, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// A dead route must not take all places. The longer a query has waited, the sooner it gives way.
	for age := 1; age <= 3; age++ {
		defer time.AfterFunc(time.Duration(age)*timing.Patience, func() {
			if int(l.waiting.Load()) > l.f.Options.MaxConcurrent/10*(10-age) {
				cancel()
			}
		}).Stop()
	}
	reply, err := transport.Exchange(ctx, l.via, query, 0)
	l.heard.CompareAndSwap(false, err == nil)
	return reply, err
}
