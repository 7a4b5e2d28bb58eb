package forwarder

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/server/health"
	"example.com/coredns-upstreams/internal/server/timing"
	"example.com/coredns-upstreams/internal/server/zones"
)

// decision is what a query does next: ask a server, reply, or else wait.
type decision struct {
	ask   *server
	reply bool
	until time.Time // zero if only a reply or a change of the servers can end the wait

	winner    *attempt       // whose reply the client gets; nil if there is none
	standsIn  bool           // a server that did not answer may know better
	overruled netip.AddrPort // whose denial the winner has beaten
	passed    []*attempt     // that left the question to the winner
}

// walk is what has been met so far, on the way along the servers. An owner has the name in a private zone.
type walk struct {
	*query
	now   time.Time
	final bool // time is up: nobody is asked or waited for any more

	passed                  []*attempt
	denial, noData, failure *attempt // the first of each
	skipped                 []*server
	guard                   *attempt // an owner that has not answered, so that only a private answer counts
	// An answer may still come, so nothing, no denial and no error is given before these times.
	guardEnd, denialAt, errorAt time.Time

	ownerPassed, ownerDenied bool
	doubtful                 bool // a server that might overrule a denial has not answered
	hopeful                  bool // a reply may come at any time
}

// decide walks the servers in order. It changes nothing.
func (q *query) decide(now time.Time, final bool) decision {
	w := walk{query: q, now: now, final: final, hopeful: !q.f.loaded}
	for i := range q.f.line {
		s := q.f.inTurn(i, q.turn)
		var a *attempt
		if at := slices.IndexFunc(q.attempts, func(a *attempt) bool { return a.server == s }); at >= 0 {
			a = q.attempts[at]
		}
		switch {
		case w.denial != nil && !w.wantsOpinion(s), a == nil && !w.mayAsk(s):
		case a == nil && s.IsDown() && !w.owns(s):
			w.skipped = append(w.skipped, s)
		case a == nil && s.Unchecked && !s.IsDown():
			return decision{}
		case a == nil:
			return decision{ask: s}
		case a.outcome == waiting && w.before(w.waitFor(a)):
			return decision{until: w.waitFor(a)}
		case a.outcome == waiting, a.outcome == Failed:
			w.pass(a)
		case a.outcome == Denied:
			w.noteDenial(a)
		case w.guard == nil && !w.seeksOpinion(), w.isPrivate(a):
			d := decision{reply: true, winner: a, standsIn: w.ownerPassed && !w.isPrivate(a), passed: w.passed}
			if w.denial != nil {
				d.overruled = w.denial.addr
			}
			return d
		}
	}
	return w.conclude()
}

func (w *walk) before(t time.Time) bool { return !w.final && w.now.Before(t) }

func (w *walk) owns(s *server) bool { return s.privateZone(w.Query.Question.Name, w.now) != "" }

func (w *walk) isPrivate(a *attempt) bool { return IsPrivate(a.reply) || w.owns(a.server) }

func (w *walk) mayAsk(s *server) bool {
	if s.role == health.Reserve && !slices.ContainsFunc(w.passed, (*attempt).hasNoWayOut) {
		return false
	}
	return !w.final && w.sendsLeft() > 0 && (!w.f.Options.FailFast || s.State != health.Gone || s.Replies())
}

// seeksOpinion reports whether there is a denial that only a private answer can beat.
func (w *walk) seeksOpinion() bool {
	if w.denial == nil {
		return false
	}
	rcode := w.denial.reply.Rcode
	deniesAll := rcode == dns.RcodeNameError && w.denial.rootRcode == rcode
	return !deniesAll && !slices.Contains(w.f.Options.Failover, rcode)
}

// wantsOpinion reports whether a server counts once an earlier one has denied the name.
func (w *walk) wantsOpinion(s *server) bool {
	switch options := &w.f.Options; {
	case !w.seeksOpinion():
		return s.role != health.Reserve
	case s.role == health.Reserve, s.global, !options.SecondOpinion, options.Policy != Sequential:
		return false
	case w.owns(s):
		return true
	case w.denial.reply.Rcode == dns.RcodeSuccess && w.Query.Question.Qtype != dns.TypeA:
		return false
	}
	zone := zones.Of(w.Query.Question.Name)
	return zone == "" || w.f.agreed.Covering(s.addr, zone, w.now) != zone
}

// waitFor is until when a server that has not replied holds back the next. The first row that holds decides.
func (w *walk) waitFor(a *attempt) time.Time {
	options := &w.f.Options
	since, wait := latest(a.askedAt, a.UpAt), a.Quickest+timing.Patience
	switch {
	case a.IsDown() && a.Seen == api.Failing: // it replies at once, and may serve its own zones
		wait = a.Quickest + timing.BriefWait
	case a.IsDown(), a.isRefused():
		wait = 0
	case !options.Hedge:
		wait = options.ReadTimeout
	case options.Policy != Sequential:
		since, wait = earliest(since, a.DoubtAt), a.RepeatDelay()
	case a.State == health.Up && w.denial == nil, w.owns(a.server):
	case w.seeksOpinion():
		wait = a.Quickest + timing.OpinionWait
	case a.State == health.Degraded && w.f.dropped.Covering(a.addr, w.Query.Question.Name, w.now) == "": // the zone may be its own
		wait = min(max(3*a.Usual(), a.Quickest+timing.OpinionWait), wait)
	case a.State == health.Degraded:
		wait = min(max(3*a.Usual(), timing.BriefWait), wait)
	}
	return since.Add(min(wait, options.ReadTimeout))
}

// pass goes on from a server that has failed, or has not replied in time.
func (w *walk) pass(a *attempt) {
	options, owns := &w.f.Options, w.owns(a.server)
	gone := a.State == health.Gone && (a.outcome == Failed || !a.Replies())
	w.passed, w.ownerPassed = append(w.passed, a), w.ownerPassed || owns
	w.doubtful = w.doubtful || a.State == health.Up
	if a.reply != nil {
		w.failure = cmp.Or(w.failure, a)
		owns = owns && !slices.Contains(options.Failover, a.reply.Rcode)
	}
	lapse := latest(a.askedAt, a.UpAt).Add(options.ReadTimeout) // so long would forward wait
	if owns && !gone && (a.outcome == Failed || w.before(lapse)) {
		w.guard = cmp.Or(w.guard, a)
	}
	switch {
	case a.outcome == Failed, gone && a.isRefused():
		return
	case gone:
		w.errorAt = latest(w.errorAt, a.askedAt.Add(a.Quickest+timing.BriefWait))
	case owns && w.before(lapse):
		w.guardEnd = earliest(w.guardEnd, lapse)
	case !a.isRefused():
		w.errorAt = latest(w.errorAt, lapse)
		if a.State == health.Up && !w.seeksOpinion() && options.Policy == Sequential {
			w.denialAt = latest(w.denialAt, lapse)
		}
	}
	w.hopeful, w.doubtful = true, w.doubtful || !gone && !w.seeksOpinion()
}

func (w *walk) noteDenial(a *attempt) {
	w.denial, w.ownerDenied = cmp.Or(w.denial, a), w.ownerDenied || w.owns(a.server)
	if a.reply.Rcode == dns.RcodeSuccess {
		w.noData = cmp.Or(w.noData, a)
	}
}

// conclude decides when no server has records that count. First a few of those that are down get a chance.
func (w *walk) conclude() decision {
	for _, s := range w.skipped {
		// One that still replies, or never has, may serve only its own zones.
		mayKnow := s.Replies() || s.Seen == "" && s.Quickest == 0
		if (w.denial == nil || mayKnow) && count(w.attempts, (*attempt).IsDown) < w.f.Options.Count {
			return decision{ask: s}
		}
	}
	denied := w.denial != nil && (w.guard == nil || w.ownerDenied)
	switch {
	case denied && w.before(w.denialAt):
		return decision{until: w.denialAt}
	case denied: // an NXDOMAIN for AAAA would fail a lookup whose A half has resolved
		return decision{reply: true, winner: cmp.Or(w.noData, w.denial), standsIn: w.doubtful || w.ownerPassed && !w.ownerDenied, passed: w.passed}
	case w.before(w.guardEnd), w.before(w.errorAt):
		return decision{until: cmp.Or(w.guardEnd, w.errorAt)}
	case w.guard != nil && w.guard.reply != nil:
		return decision{reply: true, winner: w.guard}
	}
	return decision{reply: w.failure != nil || !w.hopeful || w.final, winner: w.failure}
}
