package lab

import (
	"fmt"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"
)

// ClientTimeout is how long a stub resolver waits.
const ClientTimeout = 5 * time.Second

var names atomic.Int64

// Fresh returns an A query for a name in zone that no cache has seen.
func Fresh(zone string) *dns.Msg {
	return new(dns.Msg).SetQuestion(fmt.Sprintf("n%d-%d.%s", os.Getpid(), names.Add(1), zone), dns.TypeA)
}

// Ask sends query once, over "udp" or "tcp".
func Ask(network string, server netip.AddrPort, query *dns.Msg) (*dns.Msg, error) {
	client := dns.Client{Net: network, Timeout: ClientTimeout}
	reply, _, err := client.Exchange(query, server.String())
	return reply, err
}

// Lookup asks for a fresh name under .test, and returns the address in the answer.
func Lookup(server netip.AddrPort) (string, error) {
	reply, err := Ask("udp", server, Fresh("test."))
	if err != nil {
		return "", err
	}
	if len(reply.Answer) > 0 {
		if record, ok := reply.Answer[0].(*dns.A); ok {
			return record.A.String(), nil
		}
	}
	return "", fmt.Errorf("%s without an address", dns.RcodeToString[reply.Rcode])
}

// AwaitAnswerFrom waits until the resolver at ip answers what server is asked.
func AwaitAnswerFrom(t testing.TB, server netip.AddrPort, ip string) {
	t.Helper()
	Eventually(t, func() error {
		got, err := Lookup(server)
		if err == nil && got != ip {
			err = fmt.Errorf("answered by %s, want %s", got, ip)
		}
		return err
	})
}

// KeepAsking looks up 100 names a second, for at most five minutes. The returned function ends that,
// and fails the test if a lookup has failed.
func KeepAsking(t testing.TB, server netip.AddrPort) (finish func()) {
	var asking sync.WaitGroup
	var failures atomic.Int64
	stop := make(chan struct{})
	asking.Go(func() {
		for range 30000 {
			asking.Go(func() {
				if _, err := Lookup(server); err != nil && failures.Add(1) <= 5 {
					t.Errorf("a lookup failed: %v", err)
				}
			})
			select {
			case <-stop:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	finish = sync.OnceFunc(func() {
		close(stop)
		asking.Wait()
	})
	t.Cleanup(finish)
	return finish
}
