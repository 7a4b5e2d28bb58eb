// Package local puts the node's own resolver, behind the agent's socket, in front of a forwarder.
// A pod gets what the node gets, the node's waits included. The rules are in docs/node-agent.md.
package local

import (
	"cmp"
	"context"
	"errors"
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

var (
	// ErrNoReply must not be cached: the local resolver still waits, and may have the answer for a retry.
	ErrNoReply = errors.New("the node's local resolver did not reply")
	errGone    = errors.New("the node's local resolver is not in use")
)

// Resolver is a forwarder with the local resolver in front, where the sources list one.
type Resolver struct {
	*forwarder.Forwarder
	Open func(socket string, meter transport.Meter) transport.Transport
	link atomic.Pointer[link]
}

// Resolve asks the local resolver, and goes around it only where that cannot give the answer.
func (r *Resolver) Resolve(request forwarder.Request) *forwarder.Result {
	l, question := r.link.Load(), request.Query.Question
	if l == nil {
		return r.Forwarder.Resolve(request)
	}
	private := r.Env.Private.Covering(l.Addr, question.Name, time.Now()) != ""
	limit, multicast := max(timing.LocalLimit, r.Options.ReadTimeout), l.mayMulticast(question) && r.hasServers()
	if multicast && !private {
		limit = timing.MulticastWait
	}
	own := r.ask(l, request, private, limit)
	switch {
	case errors.Is(own.Err, ErrNoReply) && multicast:
		go r.ask(l, request, private, r.Options.ReadTimeout) // a late answer still teaches its zone
	case errors.Is(own.Err, errGone):
	case own.Err != nil, !l.goesAround(own.Reply, question, multicast):
		return own
	}
	result := r.Forwarder.Resolve(request)
	if result.Err != nil && own.Err == nil {
		own.Reply.Answer = nil
		return own
	} else if result.Err == nil && private && !forwarder.IsPrivate(result.Reply) {
		forwarder.KeepOutOfCaches(result.Reply)
	}
	return result
}

// ask waits for the reply. If the local resolver is gone, its private names wait for read_timeout.
func (r *Resolver) ask(l *link, request forwarder.Request, private bool, limit time.Duration) *forwarder.Result {
	defer time.AfterFunc(timing.ProbeGap, func() { l.late.Store(true) }).Stop()
	defer l.waiting.Add(-1)
	if int(l.waiting.Add(1)) > r.Options.MaxConcurrent {
		r.Env.Observer.Count(forwarder.Shed)
		return &forwarder.Result{Err: forwarder.ErrShed}
	}
	for start := time.Now(); time.Since(start) < limit; time.Sleep(timing.Tick) {
		l, sentAt := cmp.Or(r.link.Load(), l), time.Now()
		if s := l.state.Load(); s.State != api.Active {
			if time.Since(s.since) >= r.Options.ReadTimeout || !private && r.hasServers() {
				return &forwarder.Result{Err: errGone}
			}
		} else if reply, err := l.exchange(s.lasts, request.Query, limit-sentAt.Sub(start)); err == nil {
			l.observer.Replied(reply.Rcode, time.Since(sentAt))
			if zone := r.Env.Private.Learn(l.Addr, request.Query.Question.Name, forwarder.IsPrivate(reply), sentAt); zone != "" {
				l.observer.Learned(zone)
			}
			send := forwarder.Send{Server: l.Addr, Network: transport.TCP, SentAt: sentAt, EndedAt: time.Now(), Reply: reply}
			return &forwarder.Result{Reply: reply, Server: l.Addr, Sends: []forwarder.Send{send}}
		} else if errors.Is(err, context.Canceled) && s.lasts.Err() == nil {
			break
		}
	}
	return &forwarder.Result{Server: l.Addr, Err: ErrNoReply}
}

func (r *Resolver) hasServers() bool {
	return slices.ContainsFunc(r.Forwarder.Statuses(), func(s health.Status) bool { return s.State == api.Active })
}

// goesAround reports whether a reply of the local resolver is of no use to a pod.
func (l *link) goesAround(reply *dns.Msg, question dns.Question, multicast bool) bool {
	switch outcome := forwarder.Classify(reply, question.Qtype); {
	case slices.Contains(l.f.Options.Failover, reply.Rcode):
		return true
	case outcome == forwarder.Failed: // any other error may be a dead route, whose names must not leave
		return reply.Rcode == dns.RcodeRefused || multicast
	case reply.Rcode == dns.RcodeSuccess && len(reply.Answer)+len(reply.Ns) == 0 && question.Qtype != dns.TypeA:
		// The hosts file hides a name's other types, so see whether it has the name.
		if a, err := l.exchangeOwn(new(dns.Msg).SetQuestion(question.Name, dns.TypeA), timing.MulticastWait); err == nil {
			reply = a
		}
	}
	// The node's hosts file gives its own name an address such as 127.0.1.1. In a pod, that is the pod.
	return !dns.IsSubDomain("localhost.", question.Name) && slices.ContainsFunc(reply.Answer, func(record dns.RR) bool {
		return forwarder.Address(record).IsLoopback() && record.Header().Ttl == 0
	})
}

// mayMulticast reports whether systemd-resolved may also ask its neighbours, by LLMNR or mDNS. It then
// waits for them for seconds, even when DNS has denied the name. For .local it may not ask DNS at all.
func (l *link) mayMulticast(question dns.Question) bool {
	isUnder := func(zone string) bool { return dns.IsSubDomain(zone, question.Name) }
	return l.Addr == resolvers.ResolvedStub &&
		(dns.CountLabel(question.Name) == 1 || slices.ContainsFunc([]string{"local.", "in-addr.arpa.", "ip6.arpa."}, isUnder))
}
