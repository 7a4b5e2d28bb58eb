package upstreams

import (
	"net"
	"net/netip"
	"slices"
	"sync/atomic"

	"github.com/coredns/caddy"
)

// listeners are the addresses where the running Corefile, in any of its blocks, serves plain DNS.
var listeners atomic.Pointer[[]netip.AddrPort]

func noteListeners(running *caddy.Instance) {
	var addrs []netip.AddrPort
	for _, server := range running.Servers() {
		if addr, ok := server.LocalAddr().(*net.UDPAddr); ok {
			addrs = append(addrs, netip.AddrPortFrom(addr.AddrPort().Addr().Unmap(), addr.AddrPort().Port()))
		}
	}
	listeners.Store(&addrs)
}

// listensOn reports whether a query to addr would reach this process.
func listensOn(addr netip.AddrPort) bool {
	known := listeners.Load()
	return known != nil && slices.ContainsFunc(*known, func(listener netip.AddrPort) bool {
		return listener == addr || listener.Port() == addr.Port() && listener.Addr().IsUnspecified() && isLocal(addr.Addr())
	})
}

func isLocal(addr netip.Addr) bool {
	own, _ := net.InterfaceAddrs() // without them, the loop check finds the server out
	return slices.ContainsFunc(own, func(a net.Addr) bool {
		prefix, err := netip.ParsePrefix(a.String())
		return err == nil && prefix.Addr() == addr
	})
}
