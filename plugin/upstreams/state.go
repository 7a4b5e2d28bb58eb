package upstreams

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"github.com/miekg/dns"
	"github.com/prometheus/client_golang/prometheus"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/api/state"
)

const (
	// mostPaths bounds what one request makes the replica send.
	mostPaths = 4
	// pathTimeout is for each message. UDP gets pathTries of them, so that a loss does not pass for a block.
	pathTimeout = 600 * time.Millisecond
	pathTries   = 3
)

// ownState answers a request for the state. It needs no prometheus in the Corefile.
func ownState(ctx context.Context, paths []netip.AddrPort) (state.State, error) {
	families, err := prometheus.DefaultGatherer.Gather()
	own := state.Of(families)
	own.Paths = make([]state.Path, min(len(paths), mostPaths))
	var trying sync.WaitGroup
	for i := range own.Paths {
		trying.Go(func() { own.Paths[i] = tryPath(ctx, paths[i]) })
	}
	trying.Wait()
	return own, err
}

// tryPath sends the opcode of a lookup, which any CoreDNS refuses at once and none passes on.
func tryPath(ctx context.Context, to netip.AddrPort) state.Path {
	replies := func(network string) bool {
		message := new(dns.Msg).SetQuestion(".", dns.TypeNULL)
		message.Opcode = api.LookupOpcode
		_, _, err := (&dns.Client{Net: network, Timeout: pathTimeout}).ExchangeContext(ctx, message, to.String())
		return err == nil
	}
	path := state.Path{To: to, TCP: replies("tcp"), UDP: replies("udp")}
	for tries := 1; tries < pathTries && path.TCP && !path.UDP; tries++ {
		path.UDP = replies("udp")
	}
	return path
}
