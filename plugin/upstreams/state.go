package upstreams

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"github.com/coredns/coredns/coremain"
	"github.com/miekg/dns"
	"github.com/prometheus/client_golang/prometheus"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/api/state"
)

const (
	// mostPaths bounds what one request makes the replica send.
	mostPaths = 4
	// pathTimeout is for each of pathTries messages. Neither a loss nor a kube-proxy that lags is to pass for a block.
	pathTimeout = 600 * time.Millisecond
	pathTries   = 3
)

// ownState answers a request for the state. It needs no prometheus in the Corefile.
func ownState(ctx context.Context, paths []netip.AddrPort) (state.State, error) {
	families, err := prometheus.DefaultGatherer.Gather()
	own := state.Of(families)
	own.CoreDNSVersion = coremain.CoreVersion
	own.Paths = make([]state.Path, min(len(paths), mostPaths))
	var trying sync.WaitGroup
	for i := range own.Paths {
		trying.Go(func() { own.Paths[i] = tryPath(ctx, paths[i]) })
	}
	trying.Wait()
	return own, err
}

// tryPath tries UDP last, so that a Service that has just come up does not seem to block it.
func tryPath(ctx context.Context, to netip.AddrPort) state.Path {
	return state.Path{To: to, TCP: replies(ctx, "tcp", to), UDP: replies(ctx, "udp", to)}
}

// replies sends the opcode of a lookup, which any CoreDNS refuses at once and none passes on.
func replies(ctx context.Context, network string, to netip.AddrPort) bool {
	message := new(dns.Msg).SetQuestion(".", dns.TypeNULL)
	message.Opcode = api.LookupOpcode
	for range pathTries {
		next := time.After(pathTimeout) // also after a refusal, which is how a Service without endpoints answers
		if _, _, err := (&dns.Client{Net: network, Timeout: pathTimeout}).ExchangeContext(ctx, message, to.String()); err == nil {
			return true
		}
		<-next
	}
	return false
}
