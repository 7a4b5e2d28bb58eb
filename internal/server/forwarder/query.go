package forwarder

import (
	"cmp"
	"slices"
	"time"

	"example.com/coredns-upstreams/internal/server/transport"
)

// query is one question on its way. It does what decide says.
type query struct {
	Request
	f                 *Forwarder
	key               string
	turn              uint // which server is first, where they are equal
	startedAt, wakeAt time.Time
	clients           []*client // oldest first
	attempts          []*attempt
}

func (f *Forwarder) newQuery(request Request, key string, now time.Time) *query {
	if f.turn++; f.Options.Policy == Random {
		f.turn = f.Env.Random.Uint()
	}
	q := &query{Request: request, f: f, key: key, turn: f.turn, startedAt: now}
	f.joinable[key], f.budget = q, min(f.budget+1, maxBudget)
	return q
}

// step does all that is due, and notes when the rest is.
func (q *query) step(now time.Time) {
	for len(q.clients) > 0 {
		deadline := q.clients[0].joinedAt.Add(q.f.queryLimit)
		switch next := q.decide(now, !now.Before(deadline)); {
		case next.ask != nil:
			q.ask(next.ask, now)
		case next.reply:
			q.answer(&next, now)
		default:
			q.wakeAt = q.repeat(now, earliest(cmp.Or(next.until, deadline), deadline))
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

// answer releases the oldest client with what was decided.
func (q *query) answer(d *decision, now time.Time) {
	result := &q.clients[0].result
	if result.Err = ErrNoReply; len(q.f.servers) == 0 {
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
		if d.overruled != nil {
			result.Overruled = d.overruled.addr
		}
		result.Reply, result.Err, result.Server = a.reply, nil, a.addr
		if max(len(q.clients), len(q.attempts), len(a.calls)) > 1 { // another client or a late answer may still need it
			result.Reply = a.reply.Copy()
		}
		if d.standsIn {
			KeepOutOfCaches(result.Reply)
		}
	}
	if len(q.clients) == 1 {
		q.settle(d, now)
	}
	q.clients[0].release()
}

// retire ends a query without clients. A late answer can still teach something.
func (q *query) retire() {
	if q.f.joinable[q.key] == q {
		delete(q.f.joinable, q.key)
	}
	for _, a := range q.attempts {
		for _, c := range a.calls {
			if a.outcome == waiting {
				a.listenFor(c)
			} else {
				c.cancel()
			}
		}
	}
}

func earliest(a, b time.Time) time.Time { return slices.MinFunc([]time.Time{a, b}, time.Time.Compare) }

func latest(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

func find[T any](list []*T, matches func(*T) bool) *T {
	if i := slices.IndexFunc(list, matches); i >= 0 {
		return list[i]
	}
	return nil
}
