package upstreams

import (
	"net/netip"
	"sync"
)

// leases count the users of metric series. Zones and servers can be shared between directives, and
// between the two sides of a reload.
var leases = leaseBook{holders: map[seriesOwner]int{}}

// seriesOwner is a zone, a server, or a server in a zone.
type seriesOwner struct {
	zone string
	addr netip.AddrPort
}

type leaseBook struct {
	mu      sync.Mutex
	holders map[seriesOwner]int
}

// take returns the function that ends the lease. Ending the last one calls remove.
func (b *leaseBook) take(owner seriesOwner, remove func()) (release func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.holders[owner]++
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.holders[owner]--; b.holders[owner] == 0 {
			delete(b.holders, owner)
			remove()
		}
	}
}
