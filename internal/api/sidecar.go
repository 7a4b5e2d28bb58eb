package api

import "net/netip"

// SidecarFlag makes the server run as the sidecar of NodeLocal DNSCache, with the Slot that is its value.
// It is no variable, since an image that does not know it must exit, and not serve on all of the node's addresses.
const SidecarFlag = "sidecar"

// Slot tells apart the sidecars of one node, which share its network. It counts from 1.
type Slot uint8

// SidecarMetricsPort is at a Slot's Address.
const SidecarMetricsPort = 15350

// Address is where the cache asks the sidecar, at port 53.
func (s Slot) Address() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 53, byte(s)}) }

// Port is where upstreamsctl asks it, at 127.0.0.1. A port-forward reaches no other address.
func (s Slot) Port() int { return SidecarMetricsPort + int(s) }
