package forwarder

import (
	"cmp"
	"container/heap"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/resolvers"
	"example.com/coredns-upstreams/internal/server/timing"
	"example.com/coredns-upstreams/internal/server/transport"
	"example.com/coredns-upstreams/internal/server/zones"
	"example.com/coredns-upstreams/test/lab"
)

const (
	ms     = time.Millisecond
	second = time.Second
	quick  = 2 * ms
)

// Names under .test exist everywhere, those under .corp on private resolvers, and no others.
const (
	public  = "test."
	corp    = "corp."
	nowhere = "nowhere."
)

var (
	healthy = lab.Delayed(quick, lab.Healthy)
	inside  = owning(corp)
)

// owning is a resolver with private addresses in some zones, and the usual ones under .test.
func owning(zones ...string) lab.Behaviour {
	return lab.When(lab.Under(zones...), lab.Private(lab.Serving(zones...)), lab.Healthy)
}

func replying(rcode int) lab.Behaviour { return lab.Delayed(quick, lab.Replying(rcode)) }

// forClients leaves probes and loop checks to a healthy resolver.
func forClients(then lab.Behaviour) lab.Behaviour {
	return lab.When(lab.Query.FromClient, then, healthy)
}

// world is a forwarder, its resolvers and a clock, in one goroutine. A seed replays it exactly.
type world struct {
	testing.TB
	f       *Forwarder
	servers [32]*resolver
	now     time.Time
	agenda  agenda
	planned int
	private *zones.Table
	names   int

	events        [NoneHealthy + 1]int
	disagreements int
	watched       int
	choices       []string // each set of active servers
	learned       []string
}

type event struct {
	at     time.Time
	number int // of two at the same time, the first that was planned goes first
	do     func()
}

// agenda is a heap.
type agenda []event

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(e any)   { *a = append(*a, e.(event)) }

func (a agenda) Less(i, j int) bool {
	return cmp.Or(a[i].at.Compare(a[j].at), a[i].number-a[j].number) < 0
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

// resolver is a lab.Resolver and the network in front of it.
type resolver struct {
	*lab.Resolver
	errs     map[transport.Network]syscall.Errno
	relay    func(query *dns.Msg, reply func(*dns.Msg)) // takes the place of the behaviour
	received []received
}

type received struct {
	lab.Query
	network transport.Network
}

func (r *resolver) set(behaviour lab.Behaviour) {
	r.Set(lab.Changing(behaviour, func(reply *lab.Reply) {
		if Classify(reply.Msg, reply.Question[0].Qtype) == Denied && len(reply.Ns) == 0 {
			reply.Ns = []dns.RR{&dns.SOA{Hdr: dns.RR_Header{Name: ".", Rrtype: dns.TypeSOA, Class: dns.ClassINET, Ttl: 30}, Ns: "a.", Mbox: "a."}}
		}
	}))
	r.errs, r.relay = nil, nil
}

func (r *resolver) fail(errno syscall.Errno, networks ...transport.Network) {
	r.errs = map[transport.Network]syscall.Errno{}
	for _, network := range networks {
		r.errs[network] = errno
	}
}

func (r *resolver) stop() { r.fail(syscall.ECONNREFUSED, transport.UDP, transport.TCP) }

func (r *resolver) count(matches func(received) bool) (n int) {
	for _, query := range r.received {
		if matches(query) {
			n++
		}
	}
	return n
}

func (r *resolver) queries() int { return r.count(received.FromClient) }

func (r *resolver) probes() int { return len(r.received) - r.queries() }

// newWorld has healthy resolvers, of which none is listed yet. When the test ends, nothing may be left.
func newWorld(t testing.TB, seed uint64, changes ...func(*Options)) *world {
	w := &world{TB: t, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	for i := range w.servers {
		w.servers[i] = &resolver{Resolver: lab.NewResolver(netip.AddrPortFrom(netip.AddrFrom4([4]byte{192, 0, 2, byte(i)}), 53), seed)}
		w.servers[i].set(healthy)
	}
	options := Defaults()
	for _, change := range changes {
		change(&options)
	}
	w.private = &zones.Table{Lifetime: timing.PrivateMemory}
	w.reload(options, seed)
	w.tick()
	t.Cleanup(func() {
		w.f.Close()
		w.sleep(w.f.queryLimit + second)
		if f := w.f; w.watched+f.clients.Len()+len(f.joinable) != 0 {
			t.Errorf("left: %d servers, %d clients, %d queries", w.watched, f.clients.Len(), len(f.joinable))
		}
	})
	return w
}

func (w *world) tick() { w.after(w.f.Tick(), w.tick) }

// reload puts a new forwarder in the place of the old.
func (w *world) reload(options Options, seed uint64) {
	if w.f != nil {
		w.f.Close()
	}
	w.f = New(options, Environment{
		Now: func() time.Time { return w.now }, Random: rand.New(rand.NewPCG(seed, 0)),
		Open: w.open, Observer: w, Identity: NewIdentity([]byte("ours")), Private: w.private,
	})
}

func (w *world) after(delay time.Duration, do func()) {
	w.planned++
	heap.Push(&w.agenda, event{w.now.Add(max(delay, 0)), w.planned, do})
}

func (w *world) runWhile(more func() bool) {
	for len(w.agenda) > 0 && more() {
		next := heap.Pop(&w.agenda).(event)
		w.now = next.at
		next.do()
	}
}

func (w *world) sleep(duration time.Duration) {
	end := w.now.Add(duration)
	w.runWhile(func() bool { return !w.agenda[0].at.After(end) })
	w.now = end
}

// mayWait checks the third promise. It is called by all that could block in a real process.
func (w *world) mayWait(what string) {
	if !w.f.mu.TryLock() {
		w.Fatalf("%s under the lock that queries take", what)
	}
	w.f.mu.Unlock()
}

// link is a transport to one resolver.
type link struct {
	*world
	to               *resolver
	network          transport.Network
	ended, connected map[*transport.Call]bool
}

func (w *world) open(network transport.Network, addr netip.AddrPort, _ transport.Meter) transport.Transport {
	return &link{w, w.servers[addr.Addr().As4()[3]], network, map[*transport.Call]bool{}, map[*transport.Call]bool{}}
}

func (l *link) Send(call *transport.Call) {
	l.mayWait("a send")
	end := func(delay time.Duration, reply *dns.Msg, err error) {
		l.after(delay, func() {
			if !l.ended[call] {
				call.Receiver.Receive(reply, err)
			}
		})
	}
	switch errno := l.to.errs[l.network]; errno {
	case 0:
	case syscall.ECONNREFUSED:
		end(ms/2, nil, errno)
		return
	case syscall.ETIMEDOUT: // a firewall
		return
	default:
		call.Receiver.Receive(nil, errno)
		return
	}
	l.connected[call] = true
	query, err := call.Query.Unpack()
	lab.Must(l, err)
	l.to.received = append(l.to.received, received{lab.Query{Msg: query, At: l.now, OverTCP: l.network == transport.TCP}, l.network})
	if l.to.relay != nil {
		l.to.relay(query, func(reply *dns.Msg) { end(0, reply, nil) })
	} else if reply := l.to.Respond(query, l.network == transport.TCP, l.now); reply.Mangle != nil {
		end(reply.Delay, nil, transport.ErrGarbled)
	} else if reply.Msg != nil {
		end(reply.Delay, reply.Msg, nil)
	}
}

func (l *link) Local(call *transport.Call) net.Addr {
	if l.connected[call] {
		return new(net.TCPAddr)
	}
	return nil
}

func (l *link) Cancel(call *transport.Call) {
	l.mayWait("a cancellation")
	l.ended[call] = true
}

func (l *link) Close() { l.mayWait("a close") }

func (w *world) Count(event Event)   { w.events[event]++ }
func (w *world) Learned(zone string) { w.learned = append(w.learned, zone) }

func (w *world) Changed() {
	var digits []byte
	for _, status := range w.f.Statuses() {
		if status.Reason == api.Unchecked {
			return
		} else if status.State == api.Active {
			digits = append(digits, '0'+status.Addr.Addr().As4()[3])
		}
	}
	if active := string(digits); len(w.choices) == 0 || w.choices[len(w.choices)-1] != active {
		w.choices = append(w.choices, active)
	}
}

func (w *world) Watch(netip.AddrPort) ServerObserver {
	w.mayWait("making metrics")
	w.watched++
	return w
}

func (w *world) Forget() {
	w.mayWait("removing metrics")
	w.watched--
}

func (w *world) Replied(int, time.Duration)      { w.mayWait("a histogram") }
func (*world) Connected(transport.Network, bool) {}
func (*world) ProbeFailed()                      {}
func (w *world) Disagreed()                      { w.disagreements++ }

// publicly gives a resolver an address that is globally reachable. No packet leaves a world.
func (w *world) publicly(i int) {
	w.servers[i].Addr = netip.AddrPortFrom(netip.AddrFrom4([4]byte{11, 0, 0, byte(i)}), 53)
}

// list makes each argument a source, and each digit in it a resolver. The user has named one that begins with a +.
func (w *world) list(sources ...string) {
	var candidates []resolvers.Candidate
	for i, digits := range sources {
		digits, named := strings.CutPrefix(digits, "+")
		for _, digit := range digits {
			candidates = append(candidates, resolvers.Candidate{Addr: w.servers[digit-'0'].Addr, Source: fmt.Sprint("file", i), StandsIn: named})
		}
	}
	w.f.Update(candidates)
}

// warmUp lists sources and gives the forwarder time and traffic to know them.
func (w *world) warmUp(sources ...string) {
	w.list(sources...)
	w.sleep(second)
	w.load(public, second)
}

// withPrivateFirst is a world whose first resolver is known to have .corp, and whose second denies that.
func withPrivateFirst(t testing.TB, first lab.Behaviour, changes ...func(*Options)) *world {
	w := newWorld(t, 1, changes...)
	w.servers[0].set(first)
	w.warmUp("01")
	w.load(corp, 50*ms).resolved().from(0)
	return w
}

func (w *world) states() string {
	var states []string
	for _, status := range w.f.Statuses() {
		states = append(states, strings.TrimSuffix(fmt.Sprintf("%d:%s/%s", status.Addr.Addr().As4()[3], status.State, status.Reason), "/"))
	}
	return strings.Join(states, " ")
}

func (w *world) expectStates(want string) {
	w.Helper()
	w.expect(w.states() == want, "states are %q, want %q", w.states(), want)
}

func (w *world) expect(ok bool, format string, args ...any) {
	w.Helper()
	if !ok {
		w.Errorf(format, args...)
	}
}
