// Package health turns what servers do into their states, and those into the servers in use.
// It has no clock, lock or socket. The table of states is in docs/servers.md.
package health

import (
	"cmp"
	"slices"
	"time"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/server/timing"
)

// State is the verdict on a server.
type State int

// The states.
const (
	Up       State = iota // it has given a timely answer
	Degraded              // it is up, but leaves questions to other servers
	Down                  // it has given no timely answer to several probes
	Gone                  // it is down, and has given no answer at all for read_timeout
)

const (
	minMissed   = 2.5 // three questions, or more that have faded
	missedShare = 0.05
	seenFor     = 8 // probes, after which Seen is too old to tell
)

// Health is the evidence about one server, and the verdict on it. Only its methods write it.
type Health struct {
	State    State
	Seen     api.Reason    // what came last in place of a timely answer; Timeout is a late reply
	UpAt     time.Time     // when it last stopped being down
	BackAt   time.Time     // the last send that was answered after a loss; earlier ones may be lost too
	DoubtAt  time.Time     // the first send since its last timely answer
	Quickest time.Duration // its shortest round trip, or 0

	absentAt, probedAt time.Time // absentAt: the first send since it went down or answered late
	probes, seenAt     int       // counted from DoubtAt
	served, missed     float64
	fadedAt            time.Time
	samples            [32]time.Duration // of its last answers to clients
	sampled            int
	p90                time.Duration
}

// IsDown reports whether the server gives up its place.
func (h *Health) IsDown() bool { return h.State >= Down }

// ProbeLost reports whether a probe has gone without a timely answer.
func (h *Health) ProbeLost() bool { return h.probes > 1 }

// Replies reports whether it has lately given an error or a late answer.
func (h *Health) Replies() bool { return h.Seen == api.Failing || h.Seen == api.Timeout }

// IsLate reports whether a send has had no timely answer for so long that the server is probed.
func (h *Health) IsLate(now time.Time) bool {
	return now.Sub(cmp.Or(h.DoubtAt, now)) >= h.Quickest+timing.ProbeGap
}

// Usual is the 90th percentile of its answers.
func (h *Health) Usual() time.Duration { return cmp.Or(h.p90, h.Quickest+timing.UnknownDelay) }

// RepeatDelay is when an answer is so late that the question was probably lost.
func (h *Health) RepeatDelay() time.Duration {
	return min(max(h.Usual()*3/2, timing.MinRepeatDelay), h.Quickest+timing.RepeatGap)
}

// Sent notes a question or a probe.
func (h *Health) Sent(now time.Time) {
	h.DoubtAt, h.absentAt = cmp.Or(h.DoubtAt, now), cmp.Or(h.absentAt, now)
}

// Answered notes any reply but an error or a referral. It is timely within silence of the quickest.
func (h *Health) Answered(rtt, silence time.Duration, now time.Time) {
	if h.Quickest = min(cmp.Or(h.Quickest, rtt), rtt); rtt > h.Quickest+silence {
		h.State, h.Seen, h.seenAt, h.absentAt = min(h.State, Down), api.Timeout, h.probes, time.Time{}
		return
	}
	if h.IsDown() {
		h.State, h.UpAt = Up, now
	}
	if h.ProbeLost() || h.Seen == api.Unreachable {
		h.BackAt = now.Add(-rtt)
	}
	h.Seen, h.DoubtAt, h.probes = "", time.Time{}, 0
}

// Failed notes an error of the server or the network.
func (h *Health) Failed(reason api.Reason) { h.Seen, h.seenAt = reason, h.probes }

// StartAfresh forgets the verdict and the usual times, because the network has been away.
func (h *Health) StartAfresh(backAt, now time.Time) { *h = Health{UpAt: now, BackAt: backAt} }

// Served notes an answer to a client's question.
func (h *Health) Served(rtt time.Duration) {
	h.samples[h.sampled%len(h.samples)] = rtt
	h.sampled, h.served = h.sampled+1, h.served+1
}

// Missed counts questions that it left to another server. One that it answers after all is taken back.
func (h *Health) Missed(questions float64) { h.missed = max(h.missed+questions, 0) }

// Judge passes the verdict. It counts probes, so that a pause of our own process condemns nobody.
func (h *Health) Judge(now time.Time, maxFails int, silence, readTimeout time.Duration) {
	samples, n := h.samples, min(h.sampled, len(h.samples))
	slices.Sort(samples[:n])
	if h.p90 = samples[n*9/10]; now.Sub(h.fadedAt) >= timing.HalfLife {
		h.served, h.missed, h.fadedAt = h.served/2, h.missed/2, now
	}
	switch {
	case h.IsDown():
		if now.Sub(cmp.Or(h.absentAt, now)) >= readTimeout {
			h.State = Gone
		}
	case h.probes >= maxFails+2 && now.Sub(h.DoubtAt) >= 2*h.Quickest+silence: // a round trip for the send, and one for a probe
		h.State, h.absentAt, h.missed = Down, now, 0
	case h.missed >= max(minMissed, missedShare*(h.served+h.missed)):
		h.State = Degraded
	default:
		h.State = Up
	}
}

// NextProbe notes a probe if one is due, and returns its number since the last timely answer, or else 0.
func (h *Health) NextProbe(now time.Time, downGap time.Duration) int {
	gap := max(downGap, timing.IdleProbeGap)
	if h.IsDown() {
		gap = max(downGap, timing.ProbeGap)
	} else if h.IsLate(now) {
		gap = timing.ProbeGap
	}
	if now.Sub(h.probedAt) < gap {
		return 0
	}
	h.Sent(now)
	if h.probes, h.probedAt = h.probes+1, now; h.probes > h.seenAt+seenFor {
		h.Seen = ""
	}
	return h.probes
}
