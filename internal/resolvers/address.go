package resolvers

import (
	"fmt"
	"net/netip"
)

// ParseServer reads an address as a Corefile spells it, with or without a port.
func ParseServer(text string) (netip.AddrPort, error) {
	server, err := netip.ParseAddrPort(text)
	if addr, addrErr := netip.ParseAddr(text); addrErr == nil {
		server, err = netip.AddrPortFrom(addr, DefaultPort), nil
	}
	if err != nil || server.Port() == 0 {
		return server, fmt.Errorf("%q is not an IP address with an optional port", text)
	}
	return netip.AddrPortFrom(server.Addr().WithZone("").Unmap(), server.Port()), nil
}

// SplitSources sorts the words after a directive's zone: the addresses before the first file, the files, and the other addresses.
func SplitSources(words []string) (ahead, files, behind []string) {
	for _, word := range words {
		switch _, err := ParseServer(word); {
		case err != nil:
			files = append(files, word)
		case len(files) == 0:
			ahead = append(ahead, word)
		default:
			behind = append(behind, word)
		}
	}
	return ahead, files, behind
}
