package resolvers

import "net/netip"

// Skip says why a listed server is never used. The zero value means that it can be.
type Skip string

// The reasons to skip a server. They appear in metrics and JSON, so they never change.
const (
	Usable      Skip = ""
	Loopback    Skip = "loopback"
	Unspecified Skip = "unspecified"
	Multicast   Skip = "multicast"
	LinkLocal   Skip = "link-local"
	Self        Skip = "self"
	Excluded    Skip = "excluded"
	Duplicate   Skip = "duplicate"
	Invalid     Skip = "invalid"
	Outranked   Skip = "outranked"  // the node's local resolver, behind a file or an address that the Corefile names
	AgentOnly   Skip = "agent-only" // any other server, under node_agent only
)

var broadcast = netip.AddrFrom4([4]byte{255, 255, 255, 255})

// Classify judges an address by itself, as a pod sees it.
func Classify(addr netip.Addr) Skip {
	switch {
	case !addr.IsValid():
		return Invalid
	case addr.IsLoopback():
		return Loopback
	case addr.IsUnspecified():
		return Unspecified
	case addr.IsMulticast(), addr == broadcast:
		return Multicast
	case addr.Is6() && addr.IsLinkLocalUnicast(): // 169.254/16 is fine: clouds put resolvers there
		return LinkLocal
	default:
		return Usable
	}
}
