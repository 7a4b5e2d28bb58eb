// Package zones remembers which zones are private to which server. It has no clock or socket.
package zones

import (
	"cmp"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/net/publicsuffix"

	"example.com/coredns-upstreams/internal/server/timing"
)

const maxEntries = 10000

// Of is the zone that is learned from a name: its parent, but never a public suffix. It is empty for a
// name that is such a suffix itself.
func Of(name string) string {
	name = strings.ToLower(name)
	for _, zone := range []string{parent(name), name} {
		// An unlisted last label, such as corp, is reported as a suffix too.
		suffix, listed := publicsuffix.PublicSuffix(strings.TrimSuffix(zone, "."))
		if suffix != "" && (suffix+"." != zone || !listed && !strings.Contains(suffix, ".")) {
			return zone
		}
	}
	return ""
}

func parent(name string) string {
	next, _ := dns.NextLabel(name, 0)
	return name[next:]
}

// Table is a bounded set of zones for each server. It is safe for concurrent use.
type Table struct {
	Lifetime time.Duration // of an entry, from its last use

	mu      sync.Mutex
	entries map[key]entry
}

type key struct {
	server netip.AddrPort
	zone   string
}

type entry struct{ addedAt, usedAt time.Time }

// Covering is the server's innermost zone that name is in, or empty.
func (t *Table) Covering(server netip.AddrPort, name string, now time.Time) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	for zone := strings.ToLower(name); zone != ""; zone = parent(zone) {
		if now.Sub(t.entries[key{server, zone}].usedAt) < t.Lifetime {
			return zone
		}
	}
	return ""
}

// Learn renews the zone that a server has resolved a name in, or else adds one if the answer is private.
// It returns the zone that it has added.
func (t *Table) Learn(server netip.AddrPort, name string, private bool, now time.Time) (added string) {
	if zone := t.Covering(server, name, now); zone != "" {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.entries[key{server, zone}] = entry{t.entries[key{server, zone}].addedAt, now}
	} else if private {
		added = Of(name)
		t.Add(server, added, now)
	}
	return added
}

// Add does not renew a zone that is there.
func (t *Table) Add(server netip.AddrPort, zone string, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case now.Sub(t.entries[key{server, zone}].usedAt) < t.Lifetime:
		return
	case t.entries == nil:
		t.entries = map[key]entry{}
	case len(t.entries) >= maxEntries:
		delete(t.entries, t.expendable(now))
	}
	t.entries[key{server, zone}] = entry{now, now}
}

// expendable picks an entry that has expired, or else one that was in use for the shortest time, the newest
// first. So a flood of zones pushes out only itself.
func (t *Table) expendable(now time.Time) (victim key) {
	inUse := func(e entry) time.Duration { return e.usedAt.Sub(e.addedAt).Truncate(timing.Burst) }
	seen := 0
	for k, e := range t.entries {
		if now.Sub(e.usedAt) >= t.Lifetime {
			return k
		}
		if v := t.entries[victim]; seen == 0 || cmp.Or(cmp.Compare(inUse(e), inUse(v)), v.addedAt.Compare(e.addedAt)) < 0 {
			victim = k
		}
		if seen++; seen == 16 { // a sample will do
			break
		}
	}
	return victim
}
