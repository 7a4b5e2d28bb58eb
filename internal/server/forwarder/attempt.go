package forwarder

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/server/health"
	"example.com/coredns-upstreams/internal/server/transport"
)

// attempt is a query's dealings with one server.
type attempt struct {
	*server
	query   *query
	message *transport.Query  // the query's, unless the server needs another form
	network transport.Network // on which the answer is expected
	askedAt time.Time
	calls   []*call

	outcome  Outcome
	reply    *dns.Msg // while it is waiting, an error or a truncated reply that may yet be improved on
	refusals int      // by the network
	missed   bool     // the server has been blamed for it
}

// isRefused takes two errors, because one may be a stray.
func (a *attempt) isRefused() bool { return a.refusals >= 2 }

func (a *attempt) isOverdue() bool {
	return a.outcome == waiting && a.f.Options.Hedge && !a.isRefused()
}

// isGone is false for a server that may yet reply.
func (a *attempt) isGone() bool {
	return a.State == health.Gone && (a.outcome == Failed || !a.Replies())
}

// lapse is until when forward would wait.
func (a *attempt) lapse() time.Time { return latest(a.askedAt, a.UpAt).Add(a.f.Options.ReadTimeout) }

func (a *attempt) sends(network transport.Network) (n int) {
	for _, c := range a.calls {
		if c.network == network {
			n++
		}
	}
	return n
}

func (a *attempt) mayUseUDP() bool {
	return a.server.network() == transport.UDP && a.sends(transport.UDP) <= maxUDPSends && (a.reply == nil || !a.reply.Truncated)
}

func (a *attempt) send(network transport.Network, now time.Time) {
	if len(a.query.clients) == 0 {
		return
	}
	if network == transport.UDP {
		a.network = network
	}
	a.calls = append(a.calls, a.call(a.message, network, now, a.take))
	a.Sent(now)
	a.replay = cmp.Or(a.replay, a.message.Question)
}

// take is told how one of its calls has ended.
func (a *attempt) take(c *call, err error, now time.Time) {
	switch {
	case a.outcome != waiting:
	case err == nil:
		a.takeReply(c, now)
	case errors.Is(err, transport.ErrGarbled):
		a.outcome = Failed
	case c.network == a.server.network():
		if a.refusals++; len(a.calls) == 1 && a.mayRepeat() {
			a.send(c.network, now)
		}
	case a.mayUseUDP(): // many resolvers that work take no TCP
		a.send(transport.UDP, now)
	case a.network == transport.TCP:
		a.outcome = Failed
	}
	a.query.step(now)
}

func (a *attempt) takeReply(c *call, now time.Time) {
	q, reply, rtt := a.query, c.reply, now.Sub(c.sentAt)
	outcome, rcode := Classify(reply, q.Query.Question.Qtype), reply.Rcode
	a.f.later(func() { a.observer.Replied(rcode, rtt) })
	if outcome == Withheld && (a.IsDown() || slices.Contains(a.f.Options.Failover, rcode)) {
		outcome = Failed
	}
	if !q.HasEDNS { // the other form has asked for it
		reply.Extra = slices.DeleteFunc(reply.Extra, transport.IsOPT)
	}
	// A later server's records must be seen whole, to tell whether they are private.
	needsWhole := q.Network == transport.TCP || a.f.Options.PreferUDP || len(q.attempts) > 1
	switch {
	case outcome == Failed && c.Query != a.message: // a repeat of the first form
	case outcome == Failed && a.message == q.Query && a.needsOtherForm(reply):
		a.reply, a.message = reply, q.Query.ToggleEDNS()
		a.send(a.network, now)
	case outcome == Failed:
		a.outcome, a.reply = Failed, cmp.Or(a.reply, reply)
	case reply.Truncated && c.network == transport.UDP && needsWhole:
		if a.reply = reply; a.network == transport.UDP {
			a.network = transport.TCP
			a.send(a.network, now)
		}
	default:
		a.outcome, a.reply = outcome, reply
	}
	if outcome.isAnswer() {
		a.noteAnswer(rtt, now)
	}
	a.hear(outcome, rtt, now)
}

// needsOtherForm reports whether an error may be one of EDNS. Without it, a SERVFAIL cannot say that the name is
// bogus, and a server that does not validate would be asked next. With it, an old server says FORMERR (RFC 6891).
func (a *attempt) needsOtherForm(reply *dns.Msg) bool {
	if a.query.HasEDNS {
		return reply.Rcode == dns.RcodeFormatError
	}
	return reply.Rcode == dns.RcodeServerFailure && !a.IsDown() && len(a.f.line) > 1
}
