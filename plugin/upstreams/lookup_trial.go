package upstreams

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/coredns/coredns/core/dnsserver"
	"github.com/coredns/coredns/plugin"
	"github.com/coredns/coredns/plugin/cache"
	"github.com/coredns/coredns/plugin/metadata"
	"github.com/miekg/dns"
	"github.com/opentracing/opentracing-go"

	"example.com/coredns-upstreams/internal/api"
)

// trial is a query that a lookup sends through the plugins as if a pod had. It is their ResponseWriter.
type trial struct {
	dns.ResponseWriter
	client net.Addr
	reply  *dns.Msg

	ctx      context.Context // holds the metadata
	block    *lookupHandler  // nil if the query went to a block without upstreams
	question dns.Question    // after any rewrite
	route    api.Route

	mu      sync.Mutex // a prefetch goes on after the reply
	deepest int        // in dnsserver.Directives, of the plugins that have returned
}

func (t *trial) RemoteAddr() net.Addr { return t.client }

func (t *trial) WriteMsg(reply *dns.Msg) error {
	t.reply = reply.Copy()
	return nil
}

func (t *trial) Write(wire []byte) (int, error) {
	t.reply = new(dns.Msg)
	return len(wire), t.reply.Unpack(wire)
}

// lookupQuery uses EDNS, without which resolvers give no reason for an error.
func lookupQuery(question dns.Question) *dns.Msg {
	return new(dns.Msg).SetQuestion(question.Name, question.Qtype).SetEdns0(dns.DefaultMsgSize, false)
}

type serveFunc func(context.Context, dns.ResponseWriter, *dns.Msg)

// try asks over UDP, and over TCP if the reply does not fit, as a pod does.
func try(ctx context.Context, w dns.ResponseWriter, client netip.Addr, question dns.Question, serve serveFunc) *trial {
	from := w.RemoteAddr().(*net.TCPAddr).AddrPort()
	if client.IsValid() {
		from = netip.AddrPortFrom(client, from.Port())
	}
	t := &trial{ResponseWriter: w, client: net.UDPAddrFromAddrPort(from)}
	if t.run(ctx, question, serve); t.reply != nil && t.reply.Truncated {
		t = &trial{ResponseWriter: w, client: net.TCPAddrFromAddrPort(from)}
		t.run(ctx, question, serve)
	}
	return t
}

func (t *trial) run(ctx context.Context, question dns.Question, serve serveFunc) {
	t.deepest = -1
	t.ctx = opentracing.ContextWithSpan(metadata.ContextWithMetadata(ctx), t.hop(0))
	query, start := lookupQuery(question), time.Now()
	serve(t.ctx, t, query)
	t.question, t.route.Answer = query.Question[0], api.NoAnswer("the query was dropped", time.Since(start))
	if t.reply != nil {
		t.route.Answer = api.NewAnswer(t.reply, question.Qtype, time.Since(start))
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	if t.deepest >= 0 {
		t.route.Plugin = dnsserver.Directives[t.deepest]
	}
	if server := metadata.ValueFunc(t.ctx, "forward/upstream"); server != nil {
		if t.route.Plugin == "" { // the first plugin of a block gets no span
			t.route.Plugin = api.ForwardPlugin
		}
		if t.route.Plugin == api.ForwardPlugin || t.route.Plugin == name {
			t.route.Server = server()
		}
		if denier := metadata.ValueFunc(t.ctx, overruledLabel); denier != nil {
			t.route.Overruled = denier()
		}
	}
}

// tryBehindCache starts at the plugin after the cache, so the cache neither answers nor changes.
func tryBehindCache(ctx context.Context, block *dnsserver.Config, w dns.ResponseWriter, client netip.Addr, question dns.Question) *api.Route {
	c, ok := block.Handler(api.CachePlugin).(*cache.Cache)
	if !ok {
		return nil
	}
	return &try(ctx, w, client, question, func(ctx context.Context, w dns.ResponseWriter, query *dns.Msg) {
		if rcode, _ := plugin.NextOrFailure(name, c.Next, ctx, w, query); !plugin.ClientWrite(rcode) {
			_, _ = respond(w, new(dns.Msg).SetRcode(query, rcode))
		}
	}).route
}

// hop is a tracing span, which CoreDNS starts for each plugin that a query is passed to. Nothing else
// tells which plugin answered.
type hop struct {
	opentracing.Span
	opentracing.NoopTracer
	trial *trial
	index int // in dnsserver.Directives
}

func (t *trial) hop(index int) *hop {
	return &hop{Span: opentracing.NoopTracer{}.StartSpan(""), trial: t, index: index}
}

func (h *hop) Tracer() opentracing.Tracer { return h }

// StartSpan ignores what is no plugin, and a query that starts over to follow an alias.
func (h *hop) StartSpan(operation string, _ ...opentracing.StartSpanOption) opentracing.Span {
	if index := slices.Index(dnsserver.Directives, operation); index >= h.index {
		return h.trial.hop(index)
	}
	return h.Span
}

func (h *hop) Finish() {
	h.trial.mu.Lock()
	defer h.trial.mu.Unlock()
	h.trial.deepest = max(h.trial.deepest, h.index)
}
