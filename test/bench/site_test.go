//go:build netns

package bench

import (
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/coredns-upstreams/test/lab"
)

const (
	queryGap = 5 * time.Millisecond // 200 a second
	measured = 6 * time.Second
)

// site is one forwarder with four resolvers of its own, of which the file lists three.
type site struct {
	setting
	t         testing.TB
	fault     fault
	resolvers [4]*lab.Resolver
	process   *lab.Process // nil when the forwarder cannot start
	clients   sync.WaitGroup
}

// newSite uses the addresses from 192.0.2.(10*number) on.
func newSite(t testing.TB, number int, f fault) *site {
	ip := func(n int) string { return fmt.Sprintf("192.0.2.%d", 10*number+n) }
	s := &site{t: t, fault: f, setting: setting{listen: lab.Port53(ip(0)), file: filepath.Join(t.TempDir(), "resolv.conf")}}
	for i := range s.resolvers {
		s.resolvers[i] = lab.StartResolver(t, lab.Port53(ip(1+i)))
	}
	s.setAll(nearby(lab.Healthy))
	s.list(ip(1), ip(2), ip(3))
	if f.ask == nil {
		s.fault.ask = askPublic
	}
	if f.prepare != nil {
		f.prepare(s)
	}
	return s
}

func (s *site) start(who subject) {
	command := who.command(s.t, s.setting)
	if command == nil {
		return
	}
	s.process = lab.Start(s.t, command[0], command[1:]...)
	lab.Eventually(s.t, func() error {
		conn, err := net.Dial("tcp", s.listen.String())
		if err == nil {
			err = conn.Close()
		}
		return err
	})
}

func (s *site) list(servers ...string) {
	s.servers = servers
	lab.WriteFile(s.t, s.file, lab.Nameservers(servers...))
}

func (s *site) setAll(behaviour lab.Behaviour) {
	for _, r := range s.resolvers {
		r.Set(behaviour)
	}
}

func (s *site) busiest() *lab.Resolver {
	return slices.MaxFunc(s.resolvers[:], func(a, b *lab.Resolver) int { return int(a.Queries.Load() - b.Queries.Load()) })
}

func (s *site) upstreamQueries() (n int64) {
	for _, r := range s.resolvers {
		n += r.Queries.Load()
	}
	return n
}

// send keeps to its schedule whatever the answers do.
func (s *site) send(duration time.Duration, client func(n int)) {
	start := time.Now()
	for n := range int(duration / queryGap) {
		s.clients.Go(func() { client(n) })
		time.Sleep(time.Until(start.Add(time.Duration(n+1) * queryGap)))
	}
}

func (s *site) unmeasured(duration time.Duration) {
	s.send(duration, func(n int) { s.fault.ask(s.listen, n) })
}

// score is how a forwarder did in one case. A failed query counts with the time that it took.
type score struct {
	started         bool
	queries, failed int
	p99, slowest    time.Duration
	load            float64
}

func (s *site) measure() score {
	if s.process == nil {
		return score{}
	}
	s.unmeasured(time.Second)
	if s.fault.strike != nil {
		s.fault.strike(s)
	}
	before := s.upstreamQueries()
	times := make([]time.Duration, measured/queryGap)
	var failed atomic.Int64
	s.send(measured, func(n int) {
		start := time.Now()
		if !s.fault.ask(s.listen, n) {
			failed.Add(1)
		}
		times[n] = time.Since(start)
	})
	s.clients.Wait()
	slices.Sort(times)
	return score{
		started: true, queries: len(times), failed: int(failed.Load()),
		p99: times[len(times)*99/100], slowest: times[len(times)-1],
		load: float64(s.upstreamQueries()-before) / float64(len(times)),
	}
}
