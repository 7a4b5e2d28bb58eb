//go:build netns

package agent

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/test/lab"
)

// Names under both exist on both sides of the VPN, with different addresses.
const (
	public  = "test."
	corp    = "corp.example."
	both    = "www." + corp
	vpnTime = 40 * time.Millisecond
)

var (
	outside = lab.Serving(public, both)
	inside  = lab.Delayed(vpnTime, lab.Serving(corp))
)

const noReply = "no reply"

// answer is a reply's code, and the data of its records.
func answer(server netip.AddrPort, query *dns.Msg) string {
	reply, err := lab.Ask("udp", server, query)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return noReply
	} else if err != nil {
		return err.Error()
	}
	words := []string{dns.RcodeToString[reply.Rcode]}
	for _, record := range reply.Answer {
		words = append(words, strings.TrimPrefix(record.String(), record.Header().String()))
	}
	return strings.TrimPrefix(strings.Join(words, " "), "NOERROR ")
}

func question(name string, qtype uint16) *dns.Msg { return new(dns.Msg).SetQuestion(name, qtype) }

// expect checks that a pod gets want for a fresh name in zone, and that the node does.
func (n *node) expect(local netip.AddrPort, zone, want string) {
	n.Helper()
	query := lab.Fresh(zone)
	if pod, own := answer(podAddr, query), answer(local, query); pod != want || own != want {
		n.Errorf("%s: a pod gets %q and the node %q, want %q", query.Question[0].Name, pod, own, want)
	}
}

// await waits until a pod gets want for names in zone, and logs how long that took.
func (n *node) await(zone, want string) {
	n.Helper()
	start := time.Now()
	lab.Eventually(n, func() error {
		if got := answer(podAddr, lab.Fresh(zone)); got != want {
			return fmt.Errorf("under %s a pod gets %q, want %q", zone, got, want)
		}
		return nil
	})
	n.Logf("%s gave %s after %v", zone, want, time.Since(start).Round(time.Millisecond))
}

// load is a stream of queries from a pod.
type load struct {
	n       *node
	zone    string
	stop    func()
	mu      sync.Mutex
	names   []string
	answers map[string]int
	times   []time.Duration
}

// keepAsking asks for fresh names in zone, for at most a minute.
func (n *node) keepAsking(zone string, perSecond int) *load {
	l := &load{n: n, zone: zone, answers: map[string]int{}}
	var asking sync.WaitGroup
	stop := make(chan struct{})
	asking.Go(func() {
		start := time.Now()
		for sent := range 60 * perSecond {
			asking.Go(l.ask)
			select {
			case <-stop:
				return
			case <-time.After(time.Until(start.Add(time.Duration(sent+1) * time.Second / time.Duration(perSecond)))):
			}
		}
	})
	l.stop = sync.OnceFunc(func() {
		close(stop)
		asking.Wait()
	})
	n.Cleanup(l.stop)
	return l
}

func (l *load) ask() {
	query, start := lab.Fresh(l.zone), time.Now()
	got := answer(podAddr, query)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.answers[got]++
	l.names, l.times = append(l.names, query.Question[0].Name), append(l.times, time.Since(start))
}

// got ends the load, and checks that every answer is one of wanted.
func (l *load) got(wanted ...string) *load {
	l.n.Helper()
	l.stop()
	slices.Sort(l.times)
	l.n.Logf("%s: %v; p99 %v", l.zone, l.answers, l.times[len(l.times)*99/100].Round(time.Millisecond))
	for got, count := range l.answers {
		if !slices.Contains(wanted, got) {
			l.n.Errorf("%d of %d names under %s got %q, want one of %q", count, len(l.times), l.zone, got, wanted)
		}
	}
	return l
}

// mostly checks that at least 90% of the answers are want.
func (l *load) mostly(want string) *load {
	l.n.Helper()
	if l.stop(); 10*l.answers[want] < 9*len(l.times) {
		l.n.Errorf("only %d of %d names under %s got %s", l.answers[want], len(l.times), l.zone, want)
	}
	return l
}

// unseenBy checks that none of the load's names has reached the resolvers.
func (l *load) unseenBy(resolvers ...*lab.Resolver) {
	l.n.Helper()
	for _, r := range resolvers {
		if i := slices.IndexFunc(l.names, func(name string) bool { return r.Saw(name) > 0 }); i >= 0 {
			l.n.Errorf("%s has seen %s", r.IP(), l.names[i])
		}
	}
}
