// Package upstreams is a CoreDNS plugin that forwards to the node's resolvers that work.
package upstreams

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/coredns/coredns/plugin"
	"github.com/coredns/coredns/plugin/dnstap"
	"github.com/coredns/coredns/plugin/metadata"
	"github.com/coredns/coredns/request"
	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/server/forwarder"
	"example.com/coredns-upstreams/internal/server/local"
	"example.com/coredns-upstreams/internal/server/transport"
)

const (
	name = "upstreams"
	// overruledLabel is the metadata for the server whose denial a second opinion has beaten.
	overruledLabel = name + "/overruled"
)

// handler is one `upstreams` directive of one Corefile.
type handler struct {
	config  config
	next    plugin.Handler
	taps    []*dnstap.Dnstap
	service atomic.Pointer[service]
}

func (*handler) Name() string { return name }

func (h *handler) ServeDNS(ctx context.Context, w dns.ResponseWriter, query *dns.Msg) (int, error) {
	if !h.covers(query.Question[0].Name) {
		return plugin.NextOrFailure(name, h.next, ctx, w, query)
	}
	if reply := identity().AnswerLoopCheck(query); reply != nil {
		return respond(w, reply)
	}
	if query.IsTsig() != nil { // CoreDNS cannot write a reply that is signed with a key that it lacks
		return dns.RcodeRefused, nil
	}
	service := h.service.Load()
	if service == nil { // the listeners open a moment before the start is announced
		service = services.start(h)
	}

	packed := new(transport.Query)
	if packed.Pack(query) != nil {
		return dns.RcodeFormatError, nil //nolint:nilerr // it is the client's fault
	}
	network, trace := transport.Network((&request.Request{W: w}).Proto()), h.tracer(ctx, w, query)
	result := service.resolver.Resolve(forwarder.Request{Query: packed, Network: network, HasEDNS: query.IsEdns0() != nil, Trace: trace != nil})
	service.report(ctx, result, trace, packed.Question.Name)
	if result.Err != nil {
		return fail(w, query, result.Err)
	}
	addressTo(query, result.Reply)
	return respond(w, result.Reply)
}

// report tells the other plugins and the log how a query went.
func (s *service) report(ctx context.Context, result *forwarder.Result, trace func(forwarder.Send), qname string) {
	if trace != nil {
		for _, send := range result.Sends {
			trace(send)
		}
	}
	if result.Server.IsValid() && metadata.ValueFuncs(ctx) != nil {
		metadata.SetValueFunc(ctx, "forward/upstream", result.Server.String)
	}
	if result.Overruled.IsValid() {
		metadata.SetValueFunc(ctx, overruledLabel, result.Overruled.String)
		s.observer.overruled(result.Server, result.Overruled, qname)
	}
}

func (h *handler) covers(qname string) bool {
	zone := h.config.zone
	if zone != "." && !plugin.Name(zone).Matches(qname) {
		return false
	}
	for _, except := range h.config.except {
		if plugin.Name(except).Matches(qname) && !strings.EqualFold(qname, zone) {
			return false
		}
	}
	return true
}

// addressTo gives reply the ID and letter case of the client's own query.
func addressTo(query, reply *dns.Msg) {
	reply.Id = query.Id
	reply.Question = append(reply.Question[:0], query.Question[0])
	name := query.Question[0].Name
	for _, record := range reply.Answer {
		if header := record.Header(); strings.EqualFold(header.Name, name) {
			header.Name = name
		}
	}
}

// respond ignores a client that has gone, as forward does.
func respond(w dns.ResponseWriter, reply *dns.Msg) (int, error) {
	_ = w.WriteMsg(reply)
	return dns.RcodeSuccess, nil
}

// fail answers a query that got no reply. It returns no error for the errors plugin to log: the log
// has said once what is wrong, and a line for each query would bury that.
func fail(w dns.ResponseWriter, query *dns.Msg, cause error) (int, error) {
	switch {
	case errors.Is(cause, forwarder.ErrShed):
		return dns.RcodeRefused, nil
	case errors.Is(cause, local.ErrNoReply): // not to be cached
		return dns.RcodeServerFailure, nil
	}
	// Written as a reply, so that the cache plugin keeps it (RFC 9520).
	reply := new(dns.Msg).SetRcode(query, dns.RcodeServerFailure)
	reply.RecursionAvailable = true
	if opt := query.IsEdns0(); opt != nil {
		reply.SetEdns0(opt.UDPSize(), opt.Do()).IsEdns0().Option = []dns.EDNS0{
			&dns.EDNS0_EDE{InfoCode: dns.ExtendedErrorCodeNoReachableAuthority, ExtraText: cause.Error()},
		}
	}
	return respond(w, reply)
}
