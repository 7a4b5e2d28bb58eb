//go:build netns

package bench

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"example.com/coredns-upstreams/test/lab"
)

const (
	usualRate = 200 // clients a second
	measured  = 6 * time.Second
)

// site is one forwarder with four resolvers of its own, of which the file lists three.
type site struct {
	setting
	t         testing.TB
	fault     fault
	resolvers [4]*lab.Resolver
	others    []*lab.Resolver // those of a case that needs more
	number    int
	config    string // the last word of the command, which for CoreDNS is its Corefile
	log       *lab.Pipe
	wrapper   []string     // runs the forwarder
	process   *lab.Process // nil when the forwarder cannot start
	clients   sync.WaitGroup
}

// freeNumbers are those of the sites that do not exist now.
var freeNumbers = func() chan int {
	numbers := make(chan int, 50)
	for n := range cap(numbers) {
		numbers <- 1 + n
	}
	return numbers
}()

// newSite takes a number, and uses the addresses from 192.0.2.(5*number) on.
func newSite(t testing.TB, f fault) *site {
	addAddresses(t)
	number := <-freeNumbers
	t.Cleanup(func() { freeNumbers <- number })
	ip := func(n int) string { return fmt.Sprintf("192.0.2.%d", 5*number+n) }
	s := &site{t: t, fault: f, number: number}
	s.setting = setting{listen: lab.Port53(ip(0)), file: filepath.Join(t.TempDir(), "resolv.conf"), directives: f.directives, options: f.options}
	for i := range s.resolvers {
		s.resolvers[i] = lab.StartResolver(t, lab.Port53(ip(1+i)))
	}
	s.setAll(nearby(lab.Healthy))
	s.list(ip(1), ip(2), ip(3))
	if f.ask == nil {
		s.fault.ask = askPublic
	}
	if f.rate == 0 {
		s.fault.rate = usualRate
	}
	if f.prepare != nil {
		f.prepare(s)
	}
	return s
}

func (s *site) start(who subject) {
	if command := who.command(s.t, s.setting); command != nil {
		s.config = command[len(command)-1]
		s.process = s.serve(s.listen, slices.Concat(s.wrapper, command))
	}
}

// serve starts a server, and waits until it listens.
func (s *site) serve(addr netip.AddrPort, command []string) *lab.Process {
	process := lab.Start(s.t, command[0], command[1:]...)
	lab.Eventually(s.t, func() error {
		conn, err := net.Dial("tcp", addr.String())
		if err == nil {
			err = cmp.Or(conn.Close(), refusesUDP(addr)) // CoreDNS opens that port last
		}
		return err
	})
	return process
}

// refusesUDP sends a byte that is no query, so the server stays cold.
func refusesUDP(addr netip.AddrPort) error {
	conn, err := net.Dial("udp", addr.String())
	if err != nil {
		return err
	}
	defer conn.Close()
	_, errWrite := conn.Write([]byte{0})
	_ = conn.SetReadDeadline(time.Now().Add(20 * time.Millisecond))
	if _, err := conn.Read(make([]byte, 1)); errors.Is(err, syscall.ECONNREFUSED) {
		return err
	}
	return errWrite
}

// makePublic moves a resolver to an address that counts as globally reachable.
func (s *site) makePublic(i int) {
	s.resolvers[i].Stop()
	s.resolvers[i] = lab.StartResolver(s.t, lab.Port53(fmt.Sprintf("11.0.%d.%d", s.number, 1+i)))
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
	for _, r := range slices.Concat(s.resolvers[:], s.others) {
		n += r.Queries.Load()
	}
	return n
}

// send keeps to its schedule whatever the answers do.
func (s *site) send(rate int, duration time.Duration, client func(n int)) {
	start, gap := time.Now(), time.Second/time.Duration(rate)
	for n := range int(duration.Seconds() * float64(rate)) {
		s.clients.Go(func() { client(n) })
		time.Sleep(time.Until(start.Add(time.Duration(n+1) * gap)))
	}
}

func (s *site) unmeasured(duration time.Duration) {
	s.send(s.fault.rate, duration, func(n int) { s.fault.ask(s, n) })
}

// meanwhile asks for names in zone beside the measured clients.
func (s *site) meanwhile(rate int, duration time.Duration, zone string) {
	s.clients.Go(func() { s.send(rate, duration, func(int) { s.ask("udp", lab.Fresh(zone), hasAddress) }) })
}

// score is how a forwarder did in one case. A failed client counts with the time that it took.
type score struct {
	started                bool
	clients, failed, wrong int
	median, p99, slowest   time.Duration
	load                   float64
	names                  []string
	replies                map[string]int // how many clients got each
}

func (s *site) measure() score {
	if s.process == nil {
		return score{}
	}
	if !s.fault.cold {
		s.unmeasured(time.Second)
	}
	if s.fault.strike != nil {
		s.fault.strike(s)
	}
	before := s.upstreamQueries()
	times := make([]time.Duration, s.fault.rate*int(measured.Seconds()))
	results := make([]result, len(times))
	s.send(s.fault.rate, measured, func(n int) {
		start := time.Now()
		results[n] = s.fault.ask(s, n)
		times[n] = time.Since(start)
	})
	s.clients.Wait()
	slices.Sort(times)
	got := score{started: true, clients: len(times), median: times[len(times)/2], p99: times[len(times)*99/100], slowest: times[len(times)-1]}
	got.replies = map[string]int{}
	queries := 0
	for _, r := range results {
		queries += r.queries
		got.names = append(got.names, r.name)
		got.replies[r.reply]++
		switch r.verdict {
		case failed:
			got.failed++
		case wrong:
			got.wrong++
		case right:
		}
	}
	got.load = float64(s.upstreamQueries()-before) / float64(queries)
	return got
}
