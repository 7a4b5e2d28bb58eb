package forwarder

import (
	"slices"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/server/health"
	"example.com/coredns-upstreams/internal/server/timing"
	"example.com/coredns-upstreams/internal/server/zones"
)

// noteAnswer takes what an answer to a client's question shows of its server and its zone.
func (a *attempt) noteAnswer(rtt time.Duration, now time.Time) {
	a.Served(rtt)
	if a.servedAt = now; rtt <= a.Quickest+timing.ProbeGap {
		a.replay = a.message.Question
	}
	if a.missed && now.Sub(a.askedAt) <= a.Quickest+timing.Patience {
		a.Missed(-1)
	}
	if a.outcome == Resolved {
		// Behind another server, neither a public one nor a filter's 0.0.0.0 shows whose zone it is.
		isBlock := func(record dns.RR) bool { return Address(record).IsUnspecified() }
		mayOwn := a == a.query.attempts[0] || !a.global && !slices.ContainsFunc(a.reply.Answer, isBlock)
		a.learn(a.message.Question.Name, mayOwn && IsPrivate(a.reply), now)
	}
	first := slices.MinFunc(a.query.attempts, func(a, b *attempt) int { return a.rank() - b.rank() })
	for _, second := range a.query.attempts {
		if second != first && (a == first || a == second) {
			compare(first, second, now)
		}
	}
}

// compare takes what the replies of the first server that was asked and a later one show together.
func compare(first, second *attempt, now time.Time) {
	isShared := func(record dns.RR) bool {
		return record.Header().Rrtype == dns.TypeSOA &&
			slices.ContainsFunc(second.reply.Ns, func(other dns.RR) bool { return dns.IsDuplicate(record, other) })
	}
	switch name := first.message.Question.Name; {
	case second.outcome != Denied:
	case first.outcome == Resolved:
		second.observer.Disagreed()
		first.learn(name, true, now)
	case first.outcome == Denied && first.reply.Rcode == second.reply.Rcode && slices.ContainsFunc(first.reply.Ns, isShared):
		first.f.agreed.Add(second.addr, zones.Of(name), now)
	}
}

func (s *server) learn(name string, private bool, now time.Time) {
	if zone := s.f.Env.Private.Learn(s.addr, name, private && s.f.Options.Policy == Sequential, now); zone != "" {
		s.observer.Learned(zone)
	}
}

// settle takes what the end of a query shows of the servers that did not answer it.
func (q *query) settle(d *decision, now time.Time) {
	for _, a := range d.passed {
		if a.missed = !a.IsDown() && q.f.Options.Policy == Sequential && !a.owns(a.message.Question.Name, now); a.missed {
			a.Missed(1)
			q.f.dropped.Add(a.addr, zones.Of(a.message.Question.Name), now)
		}
	}
	if slices.ContainsFunc(d.passed, func(a *attempt) bool { return a.isOverdue() && a.askedAt.Before(d.winner.askedAt) }) {
		q.f.Env.Observer.Count(HedgeWon)
	}
	// A server that is down is probed only with a name that it would have got if it were up.
	for _, s := range q.f.line {
		if s.role == health.Reserve || slices.ContainsFunc(q.attempts, func(a *attempt) bool { return a.server == s && a.outcome.isAnswer() }) {
			break
		} else if s.IsDown() {
			s.replay = q.Query.Question
		}
	}
}
