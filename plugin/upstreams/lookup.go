package upstreams

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/coredns/caddy"
	"github.com/coredns/coredns/core/dnsserver"
	"github.com/coredns/coredns/plugin"
	"github.com/coredns/coredns/request"
	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/server/forwarder"
)

// reportPiece leaves room for the header and the question in a message.
const reportPiece = 60000

// lookupHandler answers `upstreamsctl lookup`. It stands first in its server block, so that no other
// plugin answers, changes, caches or forwards such a message.
type lookupHandler struct {
	block    *dnsserver.Config
	handlers []*handler
	next     plugin.Handler
}

// lookupKey finds a block's *lookupHandler in an instance's storage.
type lookupKey struct{ block *dnsserver.Config }

func addLookup(c *caddy.Controller, block *dnsserver.Config, h *handler) {
	l, known := c.Get(lookupKey{block}).(*lookupHandler)
	if !known {
		l = &lookupHandler{block: block}
		c.Set(lookupKey{block}, l)
		block.AllowOpcode(api.LookupOpcode)
		block.Plugin = slices.Insert(block.Plugin, 0, func(next plugin.Handler) plugin.Handler {
			l.next = next
			return l
		})
	}
	l.handlers = append(l.handlers, h)
}

// Name is no directive's, which hides the handler from the plugins that list the others.
func (*lookupHandler) Name() string { return name + "-lookup" }

func (l *lookupHandler) ServeDNS(ctx context.Context, w dns.ResponseWriter, query *dns.Msg) (int, error) {
	if query.Opcode == api.LookupOpcode {
		return l.serveLookup(ctx, w, query)
	}
	if scrub, ok := w.(*request.ScrubWriter); ok {
		if t, ok := scrub.ResponseWriter.(*trial); ok {
			t.block, t.ctx = l, ctx
			return plugin.NextOrFailure(name, l.next, ctx, w, query)
		}
	}
	return l.next.ServeDNS(ctx, w, query) // NextOrFailure would cost each query an allocation
}

func (l *lookupHandler) serveLookup(ctx context.Context, w dns.ResponseWriter, msg *dns.Msg) (int, error) {
	server, _ := ctx.Value(dnsserver.Key{}).(*dnsserver.Server)
	if !mayBePortForward(server, w) {
		return dns.RcodeNotImplemented, nil // as stock CoreDNS says
	}
	wanted, err := admitLookup(server, api.LookupPayload(msg))
	var report any // a state.State or an api.LookupReport
	if err == nil && wanted.State {
		report, err = ownState(ctx, wanted.Paths)
	} else if err == nil {
		report, err = l.report(ctx, server, w, wanted)
	}
	if err != nil {
		return respond(w, api.LookupMessage(new(dns.Msg).SetRcode(msg, dns.RcodeRefused), []byte(err.Error())))
	}
	encoded, err := json.Marshal(report)
	if err != nil {
		return dns.RcodeServerFailure, err
	}
	for piece := range slices.Chunk(encoded, reportPiece) {
		_, _ = respond(w, api.LookupMessage(new(dns.Msg).SetReply(msg), piece))
	}
	return dns.RcodeSuccess, nil
}

func (l *lookupHandler) report(ctx context.Context, server *dnsserver.Server, w dns.ResponseWriter, wanted api.LookupRequest) (api.LookupReport, error) {
	question := dns.Question{Name: wanted.Name, Qtype: wanted.Type, Qclass: dns.ClassINET}
	t := try(ctx, w, wanted.Client, question, server.ServeDNS)
	report := api.LookupReport{Reply: t.route}
	if t.question.Name != question.Name {
		report.RewrittenTo = t.question.Name
	}
	block := blockOf(server, question.Name)
	if t.block != nil { // the name's own block, which need not be the one that took the message
		l, block = t.block, t.block.block
	}
	if block != nil && report.Reply.Plugin == "" && len(block.Handlers()) > 0 { // the first plugin gets no span
		report.Reply.Plugin = block.Handlers()[0].Name()
	}
	if block != nil && report.Reply.Plugin == api.CachePlugin {
		report.Uncached = tryBehindCache(ctx, block, w, wanted.Client, t.question)
	}
	// The cluster's names stay in the cluster, and so does a name whose origin is not known.
	if origin := report.Fresh().Plugin; origin == api.KubernetesPlugin || origin == api.CachePlugin || origin == "" {
		return report, nil
	}
	h := l.handlers[max(0, slices.IndexFunc(l.handlers, func(h *handler) bool { return h.covers(t.question.Name) }))]
	report.Unordered = h.config.options.Policy != forwarder.Sequential
	var err error
	report.Resolvers, err = services.start(h).askAll(t.question)
	return report, err
}

// blockOf finds the server block of a name, for the blocks without upstreams. The server keeps them
// private, so they are read by reflection. It gives nil where views share the zone.
func blockOf(server *dnsserver.Server, qname string) *dnsserver.Config {
	zones := reflect.ValueOf(server).Elem().FieldByName("zones")
	if !zones.IsValid() || zones.Type() != reflect.TypeFor[map[string][]*dnsserver.Config]() {
		return nil
	}
	var names plugin.Zones
	for _, key := range zones.MapKeys() {
		names = append(names, key.String())
	}
	blocks := zones.MapIndex(reflect.ValueOf(names.Matches(strings.ToLower(qname))))
	if !blocks.IsValid() || blocks.Len() != 1 {
		return nil
	}
	return (*dnsserver.Config)(blocks.Index(0).UnsafePointer())
}
