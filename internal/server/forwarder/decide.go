package forwarder

import (
	"cmp"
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

	winner, overruled *attempt   // whose reply the client gets, if any, and whose denial that has beaten
	passed            []*attempt // that left the question to the winner
	standsIn          bool       // one of those may know better
}

// walk is what has been met so far, on the way along the servers.
type walk struct {
	*query
	now   time.Time
	final bool // time is up: nobody is asked or waited for any more

	skipped        []*server  // down, and not asked
	passed         []*attempt // failed, or silent for too long
	denial, noData *attempt   // the first of each
	ownerDenied    bool
}

// decide walks the servers in order. It changes nothing.
func (q *query) decide(now time.Time, final bool) decision {
	w := walk{query: q, now: now, final: final}
	for i := range q.f.line {
		s := q.f.inTurn(i, q.turn)
		switch a := find(q.attempts, func(a *attempt) bool { return a.server == s }); {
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
			w.passed = append(w.passed, a)
		case a.outcome == Denied:
			w.noteDenial(a)
		case IsPrivate(a.reply):
			return decision{reply: true, winner: a, overruled: w.denial, passed: w.passed}
		case w.guard() == nil && (!w.isOpinion(a) || w.owns(s)):
			return decision{reply: true, winner: a, overruled: w.denial, passed: w.passed, standsIn: w.ownerPassed()}
		}
	}
	return w.conclude()
}

func (w *walk) before(t time.Time) bool { return !w.final && w.now.Before(t) }

// owns reports whether the name is in a private zone of s.
func (w *walk) owns(s *server) bool { return s.owns(w.Query.Question.Name, w.now) }

// noteDenial lets NODATA beat NXDOMAIN where the name may be private, or the AAAA half of a lookup would fail it.
// Otherwise it must not, because musl ends its search at a NODATA for A.
func (w *walk) noteDenial(a *attempt) {
	mayBePrivate := w.owns(a.server) || w.Query.Question.Qtype != dns.TypeA && !w.ownerDenied
	if a.reply.Rcode == dns.RcodeSuccess && (mayBePrivate || !w.isOpinion(a)) {
		w.noData = cmp.Or(w.noData, a)
	}
	w.denial, w.ownerDenied = cmp.Or(w.denial, a), w.ownerDenied || w.owns(a.server)
}

func (w *walk) ownerPassed() bool {
	return slices.ContainsFunc(w.passed, func(a *attempt) bool { return w.owns(a.server) })
}

// guard is an owner that has not answered, and that only another private answer may overrule.
func (w *walk) guard() *attempt {
	return find(w.passed, func(a *attempt) bool {
		movesOn := a.reply != nil && slices.Contains(w.f.Options.Failover, a.reply.Rcode)
		return w.owns(a.server) && !movesOn && !a.isGone() && (a.outcome == Failed || w.before(a.lapse()))
	})
}

func (w *walk) mayAsk(s *server) bool {
	hasNoWayOut := func(a *attempt) bool { return a.reply != nil && a.rootRcode == dns.RcodeServerFailure }
	failsFast := w.f.Options.FailFast && s.State == health.Gone && !s.Replies() && !w.f.worksAfter(nil)
	if failsFast || s.role == health.Reserve && !slices.ContainsFunc(w.passed, hasNoWayOut) {
		return false
	}
	return !w.final && w.sendsLeft() > 0
}

// denialIsFirm reports whether only a private answer beats the denial.
func (w *walk) denialIsFirm() bool {
	rcode := w.denial.reply.Rcode
	deniesAll := rcode == dns.RcodeNameError && w.denial.rootRcode == rcode
	return !deniesAll && !slices.Contains(w.f.Options.Failover, rcode)
}

func (w *walk) isOpinion(a *attempt) bool {
	return w.denial != nil && w.denialIsFirm() && (a.rank() > w.denial.rank() || w.f.Options.Policy != Sequential)
}

// wantsOpinion reports whether a server counts once an earlier one has denied the name.
func (w *walk) wantsOpinion(s *server) bool {
	switch options := &w.f.Options; {
	case !w.denialIsFirm():
		return s.role != health.Reserve
	case s.role == health.Reserve, s.global, !options.SecondOpinion, options.Policy != Sequential:
		return false
	case w.owns(s):
		return true
	case w.denial.reply.Rcode == dns.RcodeSuccess && w.Query.Question.Qtype != dns.TypeA:
		return false
	}
	zone := zones.Of(w.Query.Question.Name) // an agreement spares the server, except in its last OpinionRound
	return zone == "" || w.f.agreed.Covering(s.addr, zone, w.now.Add(timing.OpinionRound)) != zone
}

// waitFor is until when a server that has not replied holds back the next. The first row that holds decides.
func (w *walk) waitFor(a *attempt) time.Time {
	options := &w.f.Options
	since, wait := latest(a.askedAt, a.UpAt), a.Quickest+timing.Patience
	switch {
	case a.IsDown() && a.Seen == api.Failing: // it replies at once, and may serve its own zones
		wait = a.Quickest + timing.UnknownDelay
	case a.IsDown(), a.isRefused():
		wait = 0
	case !options.Hedge:
		wait = options.ReadTimeout
	case options.Policy != Sequential:
		since, wait = earliest(since, cmp.Or(a.DoubtAt, since)), a.RepeatDelay()
	case a.State == health.Up && !w.isOpinion(a), w.owns(a.server): // the full wait
	case w.isOpinion(a):
		wait = a.Quickest + timing.OpinionWait
	case w.f.dropped.Covering(a.addr, w.Query.Question.Name, w.now) == "": // it is degraded, but this zone may be its own
		wait = min(max(3*a.Usual(), a.Quickest+timing.OpinionWait), wait)
	default:
		wait = min(max(3*a.Usual(), timing.BriefWait), wait)
	}
	return since.Add(min(wait, options.ReadTimeout))
}

// conclude decides when no server has records that count. First a few of those that are down get a chance.
func (w *walk) conclude() decision {
	for _, s := range w.skipped {
		// One that still replies, or never has, may serve only its own zones.
		mayKnow := s.Replies() || s.Seen == "" && s.Quickest == 0
		if (w.denial == nil || mayKnow) && len(w.attempts) <= w.f.Options.Count {
			return decision{ask: s}
		}
	}
	guard := w.guard()
	denied := w.denial != nil && (guard == nil || w.ownerDenied)
	for _, a := range w.passed {
		if until := w.holdsUntil(a, denied, a == guard); w.before(until) {
			return decision{until: until}
		}
	}
	if denied {
		standsIn := slices.ContainsFunc(w.passed, w.mayKnowBetter) || w.ownerPassed() && !w.ownerDenied
		return decision{reply: true, winner: cmp.Or(w.noData, w.denial), passed: w.passed, standsIn: standsIn}
	}
	failure := find(slices.Insert(w.passed, 0, guard), func(a *attempt) bool { return a != nil && a.reply != nil })
	mayReply := func(a *attempt) bool { return a.outcome == waiting && (!a.isRefused() || !a.isGone()) }
	return decision{reply: failure != nil || w.final || w.f.loaded && !slices.ContainsFunc(w.attempts, mayReply), winner: failure}
}

// holdsUntil is until when a server that was passed holds back a denial, or else an error.
func (w *walk) holdsUntil(a *attempt, denied, guards bool) time.Time {
	switch {
	case a.outcome == Failed, a.isRefused() && (denied || !guards):
	case denied && (a.State != health.Up || w.isOpinion(a)):
	case a.isGone():
		return a.askedAt.Add(a.Quickest + timing.BriefWait)
	default:
		return a.lapse()
	}
	return time.Time{}
}

func (w *walk) mayKnowBetter(a *attempt) bool {
	return a.State == health.Up || a.outcome == waiting && !a.isGone() && !w.isOpinion(a)
}
