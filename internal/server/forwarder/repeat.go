package forwarder

import (
	"cmp"
	"math"
	"slices"
	"time"

	"example.com/coredns-upstreams/internal/server/health"
	"example.com/coredns-upstreams/internal/server/timing"
	"example.com/coredns-upstreams/internal/server/transport"
)

const (
	maxUDPSends = 3 // RFC 9520; one more may follow when the server comes back, or takes no TCP
	repeatCost  = 5 // queries that earn an early repeat, so that repeats do not multiply a brown-out
	maxBudget   = 50 * repeatCost
)

// repeat makes the sends that are due, and returns when the next one is, if that is before next.
func (q *query) repeat(now, next time.Time) time.Time {
	for _, a := range q.attempts {
		at, network, cost := a.nextSend(now, true)
		if cost > q.f.budget && !now.Before(at) {
			at, network, cost = a.nextSend(now, false)
			q.f.Env.Observer.Count(HedgeDenied)
		}
		if !now.Before(at) {
			q.f.budget -= cost
			if a.send(network, now); network != a.network {
				a.listenFor(a.calls[len(a.calls)-1])
			}
			at, _, _ = a.nextSend(now, true)
		}
		next = earliest(next, at)
	}
	return next
}

// nextSend is when a server gets the question again. The first row that holds decides.
func (a *attempt) nextSend(now time.Time, funded bool) (at time.Time, network transport.Network, cost int) {
	last, sent := a.calls[len(a.calls)-1], a.sends(a.network)
	gap := max(a.Quickest+timing.RepeatGap, a.Usual()*3/2) // answers that are slow as a rule cause no repeats
	switch {
	case a.outcome != waiting, !slices.Contains(a.f.line, a.server), !a.mayRepeat():
	case last.sentAt.Before(a.BackAt) && sent <= maxUDPSends:
		return now, a.network, 0
	case last.network == transport.TCP && last.via.Local(&last.Call) == nil && a.mayUseUDP():
		return last.sentAt.Add(a.Quickest + timing.ConnectWait), transport.UDP, 0
	case a.IsDown():
	case a.State == health.Degraded && a.f.worksAfter(a.server) && !a.owns(a.message.Question.Name, now) && now.Sub(a.askedAt) < timing.Patience:
		return a.askedAt.Add(timing.Patience), network, 0 // it may have a rate limit, so first see whether another server answers
	case a.network == transport.UDP && sent < maxUDPSends:
		if funded && !a.isRefused() {
			gap, cost = min(a.RepeatDelay()*time.Duration(sent), gap), repeatCost
		}
		return last.sentAt.Add(gap), transport.UDP, cost
	// Large datagrams may be dropped on the way, and a connection that was idle may be dead.
	case a.sends(transport.TCP) == 0, a.network == transport.TCP && sent == 1:
		return last.sentAt.Add(gap), transport.TCP, 0
	}
	return now.Add(a.f.queryLimit), network, 0 // never
}

// mayRepeat keeps a send for each later server.
func (a *attempt) mayRepeat() bool {
	return a.query.sendsLeft() >= len(a.f.line)-slices.Index(a.f.line, a.server)
}

// sendsLeft counts as max_connect_attempts does. A send that has a reply costs nothing, nor does one to a
// server that forward would skip.
func (q *query) sendsLeft() int {
	left := cmp.Or(q.f.Options.MaxAttempts, math.MaxInt)
	for _, a := range q.attempts {
		if a.reply == nil && (!a.IsDown() || !q.f.worksAfter(nil)) {
			left -= len(a.calls)
		}
	}
	return left
}
