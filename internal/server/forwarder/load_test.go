package forwarder

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/server/timing"
	"example.com/coredns-upstreams/internal/server/transport"
	"example.com/coredns-upstreams/test/lab"
)

// answer is what one client got.
type answer struct {
	Result
	name string
	took time.Duration
}

func (a answer) rcode() int {
	if a.Err != nil {
		return -1
	}
	return a.Reply.Rcode
}

// about allows for the tick.
func about(took, want time.Duration) bool { return took >= want && took <= want+timing.QueryTick }

func (a answer) from() int { return int(a.Server.Addr().As4()[3]) }

func newRequest(t testing.TB, msg *dns.Msg, network transport.Network) Request {
	request := Request{Query: new(transport.Query), Network: network, HasEDNS: msg.IsEdns0() != nil}
	lab.Must(t, request.Query.Pack(msg))
	return request
}

// start is Resolve for a world, which cannot block.
func (w *world) start(msg *dns.Msg, network transport.Network, then func(answer)) {
	began, c := w.now, new(client)
	c.done = func() {
		w.mayWait("waking a client")
		w.after(0, func() { then(answer{c.result, msg.Question[0].Name, w.now.Sub(began)}) })
	}
	w.f.admit(c, newRequest(w, msg, network))
}

func (w *world) fresh(zone string) *dns.Msg {
	w.names++
	return new(dns.Msg).SetQuestion(fmt.Sprintf("n%d.%s", w.names, zone), dns.TypeA)
}

// asker is one client's business.
type asker func(then func(answer))

func (w *world) asking(zone string, network transport.Network) asker {
	return func(then func(answer)) { w.start(w.fresh(zone), network, then) }
}

// lookingUp asks for A and AAAA under two search domains that do not exist, and then for the name.
// Its answer is the first that is not as it should be, or else the last A.
func (w *world) lookingUp() asker {
	return func(then func(answer)) {
		began := w.now
		var stage func(n int)
		stage = func(n int) {
			under, want := nowhere, dns.RcodeNameError
			if n == 2 {
				under, want = public, dns.RcodeSuccess
			}
			a := w.fresh(under)
			var got [2]answer
			left := len(got)
			for i, msg := range []*dns.Msg{a, new(dns.Msg).SetQuestion(a.Question[0].Name, dns.TypeAAAA)} {
				w.start(msg, transport.UDP, func(one answer) {
					got[i] = one
					got[0].took, got[1].took = w.now.Sub(began), w.now.Sub(began)
					switch left--; {
					case left > 0:
					case got[1].rcode() != want:
						then(got[1])
					case got[0].rcode() != want || n == 2:
						then(got[0])
					default:
						stage(n + 1)
					}
				})
			}
		}
		stage(0)
	}
}

func (w *world) send(msg *dns.Msg, network transport.Network) answer {
	return w.run(1, second, func(then func(answer)) { w.start(msg, network, then) }).answers[0]
}

func (w *world) ask(zone string) answer { return w.send(w.fresh(zone), transport.UDP) }

// load asks for 200 fresh names a second.
func (w *world) load(zone string, duration time.Duration) run {
	return w.run(200, duration, w.asking(zone, transport.UDP))
}

// run is the outcome of a load, slowest last.
type run struct {
	*world
	answers []answer
	load    float64 // packets upstream for each client
}

// offer starts clients in open loop, and returns how many there will be.
func (w *world) offer(perSecond int, duration time.Duration, ask asker, then func(answer)) int {
	gap := second / time.Duration(perSecond)
	count := int(duration / gap)
	var next func(left int)
	next = func(left int) {
		if left > 1 {
			w.after(gap, func() { next(left - 1) })
		}
		ask(then)
	}
	w.after(0, func() { next(count) })
	return count
}

// run offers a load, and waits for its answers.
func (w *world) run(perSecond int, duration time.Duration, ask asker) run {
	packets := func() (n int) {
		for _, r := range w.servers {
			n += len(r.received)
		}
		return n
	}
	before := packets()
	var answers []answer
	count := w.offer(perSecond, duration, ask, func(a answer) { answers = append(answers, a) })
	limit := w.now.Add(duration + time.Hour)
	w.runWhile(func() bool { return len(answers) < count && w.now.Before(limit) })
	if len(answers) < count {
		w.Fatalf("%d of %d clients were never answered", count-len(answers), count)
	}
	slices.SortStableFunc(answers, func(a, b answer) int { return int(a.took - b.took) })
	return run{w, answers, float64(packets()-before) / float64(count)}
}

func (r run) none(what string, bad func(answer) bool) run {
	r.Helper()
	if found := slices.DeleteFunc(slices.Clone(r.answers), func(a answer) bool { return !bad(a) }); len(found) > 0 {
		a := found[0]
		r.Errorf("%d of %d %s; one is %s: code %d, %v, from %v after %v", len(found), len(r.answers), what, a.name, a.rcode(), a.Err, a.Server, a.took)
	}
	return r
}

func (r run) all(rcode int) run {
	r.Helper()
	return r.none("are not "+dns.RcodeToString[rcode], func(a answer) bool { return a.rcode() != rcode })
}

func (r run) resolved() run {
	r.Helper()
	return r.none("have no address", func(a answer) bool { return a.rcode() != dns.RcodeSuccess || len(a.Reply.Answer) == 0 })
}

func (r run) from(server int) run {
	r.Helper()
	return r.none("come from another server", func(a answer) bool { return a.Err != nil || a.from() != server })
}

func (r run) unseenBy(server int) run {
	r.Helper()
	return r.none("went to another server", func(a answer) bool { return r.servers[server].Saw(a.name) > 0 })
}

func (r run) within(percentile int, limit time.Duration) run {
	r.Helper()
	got := r.answers[min(len(r.answers)*percentile/100, len(r.answers)-1)].took
	r.Logf("p%d is %v", percentile, got)
	r.expect(got <= limit, "p%d is %v, want at most %v", percentile, got, limit)
	return r
}

func (r run) median(limit time.Duration) run {
	r.Helper()
	return r.within(50, limit)
}

func (r run) p99(limit time.Duration) run {
	r.Helper()
	return r.within(99, limit)
}

func (r run) slowest(limit time.Duration) run {
	r.Helper()
	return r.within(100, limit)
}

func (r run) loadAtMost(limit float64) run {
	r.Helper()
	r.Logf("load is %.3f", r.load)
	r.expect(r.load <= limit, "load is %.3f, want at most %.3f", r.load, limit)
	return r
}
