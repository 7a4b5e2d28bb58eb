package forwarder

import (
	"slices"
	"time"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/resolvers"
	"example.com/coredns-upstreams/internal/server/health"
	"example.com/coredns-upstreams/internal/server/timing"
	"example.com/coredns-upstreams/internal/server/transport"
)

// Update gives the forwarder what the sources list now. Servers that were in use stay until they are replaced.
func (f *Forwarder) Update(candidates []resolvers.Candidate) {
	var listed []*server // made ahead, because their metrics take locks that a scrape holds
	for _, candidate := range candidates {
		if candidate.Skip == resolvers.Usable {
			listed = append(listed, f.newServer(candidate))
		}
	}
	f.do(func(now time.Time) {
		for i, fresh := range listed {
			if at := slices.IndexFunc(f.servers, func(s *server) bool { return s.addr == fresh.addr }); at >= 0 {
				listed[i] = f.servers[at]
				listed[i].Candidate, listed[i].Listing, f.servers = fresh.Candidate, health.Listed, slices.Delete(f.servers, at, at+1)
				f.later(fresh.close)
			}
		}
		f.forget(func(s *server) bool {
			isSkipped := slices.ContainsFunc(candidates, func(c resolvers.Candidate) bool { return c.Addr == s.addr })
			return s.role > health.Leaving || isSkipped || s.IsDown() && s.servedAt.IsZero()
		})
		for _, s := range f.servers {
			if s.Listing == health.Listed {
				s.Listing, s.listingAt = health.Rewriting, now
			}
		}
		f.servers, f.candidates, f.loaded, f.news = append(listed, f.servers...), candidates, true, true
		f.tend(now)
	})
}

func (f *Forwarder) newServer(candidate resolvers.Candidate) *server {
	addr := candidate.Addr
	s := &server{f: f, addr: addr, global: api.IsGlobal(addr.Addr()), observer: f.Env.Observer.Watch(addr), listingAt: f.Env.Now()}
	s.Candidate, s.transports = candidate, map[transport.Network]transport.Transport{
		transport.UDP: f.Env.Open(transport.UDP, addr, s.observer), transport.TCP: f.Env.Open(transport.TCP, addr, s.observer),
	}
	return s
}

func (s *server) close() {
	s.transports[transport.UDP].Close()
	s.transports[transport.TCP].Close()
	s.observer.Forget()
}

func (f *Forwarder) forget(gone func(*server) bool) {
	f.servers = slices.DeleteFunc(f.servers, func(s *server) bool {
		if gone(s) {
			f.later(s.close)
		}
		return gone(s)
	})
}

// tend does all that depends on time, except for what single queries wait for.
func (f *Forwarder) tend(now time.Time) {
	for _, s := range f.servers {
		s.tend(now)
		isSuccessor := func(other *server) bool { return other.Listing == health.Listed && other.Source == s.Source }
		if s.Listing == health.Rewriting && (now.Sub(s.listingAt) >= timing.RewriteGrace || slices.ContainsFunc(f.servers, isSuccessor)) {
			s.Listing, f.news = health.Departed, true
		}
	}
	slices.SortStableFunc(f.servers, func(a, b *server) int { return int(a.Listing - b.Listing) })
	f.forget(func(old *server) bool {
		return old.Listing == health.Departed && slices.ContainsFunc(f.line, func(s *server) bool { return s.replaces(old, now) })
	})
	f.tendedAt = now
	f.review(now)
}

// replaces reports whether the server has proved itself since old left. Without traffic, probes must do.
func (s *server) replaces(old *server, now time.Time) bool {
	tried := now.Sub(latest(old.listingAt, s.listingAt)) >= timing.RewriteGrace && s.DoubtAt.IsZero() && !transport.IsError(s.rootRcode)
	return s.Status(s.role).State == api.Active && s.State == health.Up && (s.servedAt.After(old.listingAt) || tried)
}

// review chooses the servers. If anything has changed, every query decides again.
func (f *Forwarder) review(now time.Time) {
	choice, statuses := health.Choice{Count: f.Options.Count}, health.Preview(f.candidates, 0)
	for _, s := range f.servers {
		s.role = choice.Next(&s.Server)
		if at := slices.Index(f.candidates, s.Candidate); at >= 0 {
			statuses[at] = s.Status(s.role)
		} else {
			statuses = append(statuses, s.Status(s.role))
		}
	}
	if !f.news && slices.Equal(statuses, f.Statuses()) {
		return
	}
	f.news, f.line = false, slices.DeleteFunc(slices.Clone(f.servers), func(s *server) bool { return s.role > health.Reserve })
	slices.SortStableFunc(f.line, func(a, b *server) int { return int(a.role - b.role) })
	f.statuses.Store(&statuses)
	f.Env.Observer.Changed()
	f.stepQueries(now, true)
}

// inTurn is the server in place i of the line. Where they are equal, those in use take turns.
func (f *Forwarder) inTurn(i int, turn uint) *server {
	inUse, _ := slices.BinarySearchFunc(f.line, health.Leaving, func(s *server, role health.Role) int { return int(s.role - role) })
	if f.Options.Policy == Sequential || i >= inUse {
		return f.line[i]
	}
	return f.line[(i+int(turn%uint(inUse)))%inUse]
}

// worksAfter reports whether a server in use behind s is not down. With nil, any counts.
func (f *Forwarder) worksAfter(s *server) bool {
	return slices.ContainsFunc(f.line[slices.Index(f.line, s)+1:], func(s *server) bool { return s.role != health.Reserve && !s.IsDown() })
}
