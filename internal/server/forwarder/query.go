package forwarder

import (
	"cmp"
	"slices"
	"time"

	"example.com/coredns-upstreams/internal/server/transport"
)

// maxLingering bounds the queries that go on listening after their clients have a reply.
const maxLingering = 2048

// query is one question on its way. It does what decide says.
type query struct {
	Request
	f         *Forwarder
	key       string
	turn      uint // which server is first, where they are equal
	startedAt time.Time
	clients   []*client // oldest first
	attempts  []*attempt
	timer     Timer
	unfunded  bool // the denied repeat has been counted
}

func (f *Forwarder) newQuery(request Request, key string, now time.Time) *query {
	if f.turn++; f.Options.Policy == Random {
		f.turn = f.Env.Random.Uint()
	}
	q := &query{Request: request, f: f, key: key, turn: f.turn, startedAt: now}
	q.timer = f.Env.AfterFunc(f.Options.queryLimit(), func() { f.do(q.step) })
	f.joinable[key], f.budget = q, min(f.budget+1, maxBudget)
	return q
}

// step does all that is due, and sets the timer for the rest.
func (q *query) step(now time.Time) {
	for len(q.clients) > 0 {
		deadline := q.clients[0].joinedAt.Add(q.f.Options.queryLimit())
		switch next := q.decide(now, !now.Before(deadline)); {
		case next.ask != nil:
			q.ask(next.ask, now)
		case next.reply:
			q.clients[0].release(q.result(next, now), now)
		default:
			q.timer.Reset(earliest(earliest(next.until, deadline), q.repeat(now)).Sub(now))
			return
		}
	}
}

func (q *query) ask(s *server, now time.Time) {
	switch n := len(q.attempts); {
	case n == 0 && !q.f.worksAfter(nil):
		q.f.Env.Observer.Count(NoneHealthy)
	case n == 0:
	case q.attempts[n-1].isOverdue():
		q.f.Env.Observer.Count(HedgeSent)
	case q.attempts[n-1].outcome != Denied:
		q.f.Env.Observer.Count(Failover)
	}
	a := &attempt{server: s, query: q, message: q.Query, askedAt: now, network: s.network()}
	if q.Network == transport.TCP && !q.f.Options.PreferUDP {
		a.network = transport.TCP
	}
	q.attempts = append(q.attempts, a)
	a.send(a.network, now)
}

// result is what one client gets.
func (q *query) result(d decision, now time.Time) Result {
	result := Result{Err: ErrNoReply}
	if len(q.f.servers) == 0 {
		result.Err = ErrNoServers
	}
	for _, a := range q.attempts {
		result.Server = a.addr
		for _, c := range a.calls {
			if q.Trace && q.clients[0].joinedAt.Equal(q.startedAt) {
				result.Sends = append(result.Sends, c.trace(now))
			}
		}
	}
	if a := d.winner; a != nil {
		result.Reply, result.Err, result.Server, result.Overruled = a.reply, nil, a.addr, d.overruled
		if len(q.clients) > 1 || len(q.attempts) > 1 || len(a.calls) > 1 { // another client or a late answer may still need it
			result.Reply = a.reply.Copy()
		}
		if d.standsIn {
			KeepOutOfCaches(result.Reply)
		}
	}
	if len(q.clients) == 1 {
		q.settle(d, now)
	}
	return result
}

// retire ends a query without clients. First it lingers, if a late answer could still teach something.
func (q *query) retire(now time.Time) {
	f := q.f
	if q.timer.Stop(); f.joinable[q.key] == q {
		delete(f.joinable, q.key)
	}
	end := func(time.Time) {
		f.lingering--
		for _, a := range q.attempts {
			for _, c := range a.calls {
				c.cancel()
			}
		}
	}
	if f.lingering++; f.lingering <= maxLingering && slices.ContainsFunc(q.attempts, func(a *attempt) bool { return a.outcome == waiting }) {
		f.Env.AfterFunc(q.startedAt.Add(f.Options.ReadTimeout).Sub(now), func() { f.do(end) })
	} else {
		end(now)
	}
}

// earliest takes the zero time for never.
func earliest(a, b time.Time) time.Time {
	return slices.MinFunc([]time.Time{cmp.Or(a, b), cmp.Or(b, a)}, time.Time.Compare)
}

func latest(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

func count[T any](list []T, matches func(T) bool) (n int) {
	for _, item := range list {
		if matches(item) {
			n++
		}
	}
	return n
}
