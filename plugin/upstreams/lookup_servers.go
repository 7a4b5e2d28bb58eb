package upstreams

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/server/forwarder"
	"example.com/coredns-upstreams/internal/server/health"
	"example.com/coredns-upstreams/internal/server/transport"
)

// askAll puts a question to every server, over sockets of its own, so that nothing is learned from it.
func (s *service) askAll(question dns.Question) ([]api.ResolverAnswer, error) {
	query := new(transport.Query)
	if err := query.Pack(lookupQuery(question)); err != nil {
		return nil, err
	}
	statuses := s.resolver.Statuses()
	answers := make([]api.ResolverAnswer, len(statuses))
	var asking sync.WaitGroup
	for i, status := range statuses {
		answers[i] = api.ResolverAnswer{Address: status.Text, Source: status.Source, State: status.State, Reason: status.Reason}
		if answers[i].Outcome = api.NotAsked; status.Addr.IsValid() {
			answers[i].Address = status.Addr.String()
			answers[i].PrivateZone = privateZones.Covering(status.Addr, question.Name, time.Now())
		}
		if status.State != api.Skipped && status.State != api.Looping {
			asking.Go(func() { answers[i].Answer = s.askOne(status, query) })
		}
	}
	asking.Wait()
	return answers, nil
}

func (s *service) askOne(server health.Status, query *transport.Query) api.Answer {
	options, start := s.config.options, time.Now()
	ask := func(network transport.Network) (*dns.Msg, error) {
		var via transport.Transport
		if server.Local {
			via = transport.OpenUnix(server.Source, unmetered{})
		} else {
			via = options.Transport.Open(network, server.Addr, unmetered{})
		}
		defer via.Close()
		ctx, cancel := context.WithTimeoutCause(context.Background(), options.ReadTimeout, errors.New("timeout"))
		defer cancel()
		return transport.Exchange(ctx, via, query, options.ReadTimeout/2) // one lost packet must not pass for silence
	}
	network := transport.UDP
	if options.ForceTCP || server.TCP {
		network = transport.TCP
	}
	reply, err := ask(network)
	if err != nil {
		for errors.Unwrap(err) != nil { // package net puts addresses and system calls in front
			err = errors.Unwrap(err)
		}
		return api.NoAnswer(err.Error(), time.Since(start))
	}
	if reply.Truncated {
		if whole, err := ask(transport.TCP); err == nil {
			reply = whole
		}
	}
	answer := api.NewAnswer(reply, query.Question.Qtype, time.Since(start))
	switch outcome := forwarder.Classify(reply, query.Question.Qtype); {
	case outcome == forwarder.Withheld:
		answer.Outcome = api.Withheld
	case outcome == forwarder.Resolved:
		answer.Outcome = api.Resolved
	case outcome == forwarder.Failed && answer.Outcome == api.NoData:
		answer.Outcome, answer.Detail = api.Failed, "a referral"
	}
	return answer
}

type unmetered struct{}

func (unmetered) Connected(transport.Network, bool) {}
