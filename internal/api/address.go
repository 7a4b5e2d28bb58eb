package api

import (
	"net/netip"
	"slices"
)

// sharedAddresses (RFC 6598) are private in all but name; Tailscale uses them.
var sharedAddresses = netip.MustParsePrefix("100.64.0.0/10")

// IsPrivate reports whether an address is one that only a site's own resolver would give.
func IsPrivate(addr netip.Addr) bool { return addr.IsPrivate() || sharedAddresses.Contains(addr) }

// specialPurpose are the other ranges that IANA's registries (RFC 6890) mark as not globally reachable.
var specialPurpose = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("192.0.2.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"),
	netip.MustParsePrefix("198.51.100.0/24"),
	netip.MustParsePrefix("203.0.113.0/24"),
	netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("64:ff9b:1::/48"),
	netip.MustParsePrefix("100::/63"),
	netip.MustParsePrefix("2001:2::/48"),
	netip.MustParsePrefix("2001:db8::/32"),
	netip.MustParsePrefix("3fff::/20"),
	netip.MustParsePrefix("5f00::/16"),
}

// IsGlobal reports whether a server at addr may be a public one. Such a server is asked for no second opinion.
func IsGlobal(addr netip.Addr) bool {
	return addr.IsGlobalUnicast() && !IsPrivate(addr) &&
		!slices.ContainsFunc(specialPurpose, func(p netip.Prefix) bool { return p.Contains(addr) })
}
