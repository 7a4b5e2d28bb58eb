//go:build !linux

package exchange

import (
	"net"
	"net/netip"
)

// reportICMP has nothing to switch on outside Linux.
func reportICMP(*net.UDPConn, netip.Addr) {}
