//go:build netns

package monitoring

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/test/lab"
)

// replica is a CoreDNS with one kind of trouble, which begins when fault is called.
type replica struct {
	*lab.Server
	pod   string
	alert string // the only one whose condition must hold, if any
	fault func()
}

// site hands out the resolvers and files of the replicas.
type site struct {
	t         *testing.T
	resolvers int
}

func startReplicas(t *testing.T) []replica {
	s := &site{t: t}
	return []replica{
		s.healthy(), s.flaky(), s.outage(), s.shedding(), s.looping(), s.noRedundancy(), s.degraded(), s.stale(), s.unreadable(), s.disagreeing(),
		s.agentMissing(), s.localResolverDown(), s.agentWell(), s.stock(), s.failingSidecar(),
	}
}

func (s *site) resolver() *lab.Resolver {
	s.resolvers++
	return lab.StartResolver(s.t, lab.Port53(fmt.Sprintf("192.0.2.%d", 10+s.resolvers)))
}

func (s *site) file(addresses ...string) string {
	path := filepath.Join(s.t.TempDir(), "resolv.conf")
	lab.WriteFile(s.t, path, lab.Nameservers(addresses...))
	return path
}

func (s *site) start(arguments string, wrapper ...string) *lab.Server {
	return lab.StartCoreDNSAt(s.t, lab.Loopback(lab.FreePort(s.t)), "upstreams . "+arguments, wrapper...)
}

// startWithMount mounts a file alone, as kubelet does, ahead of other files. Calling replace makes it stale.
func (s *site) startWithMount(address, others string) (c *lab.Server, replace func()) {
	onNode, inPod := s.file(address), s.file()
	c = s.start(inPod+" "+others, lab.WithMounts(`mount --bind "$1" "$2"`, onNode, inPod)...)
	return c, func() {
		lab.WriteFile(s.t, onNode, lab.Nameservers(address))
		c.AwaitSource(s.t, inPod, "stale")
	}
}

// clusterDNS has no API server, so CoreDNS starts after a wait.
const clusterDNS = "\nkubernetes cluster.local {\nendpoint http://127.0.0.1:1\nstartup_timeout 1s\n}"

func (s *site) stock() replica {
	program := filepath.Join(s.t.TempDir(), "coredns")
	lab.Run(s.t, "go", "build", "-ldflags=-s -w", "-o", program, "github.com/coredns/coredns")
	c := lab.StartCoreDNSAt(s.t, lab.Loopback(lab.FreePort(s.t)), "forward . "+s.resolver().IP()+clusterDNS, "sh", "-c", `shift; exec "$0" "$@"`, program)
	return replica{c, "stock", "CoreDNSUpstreamsNotInUse", func() {}}
}

// healthy has all that must page nobody: one resolver, IPv6 ones without a route, and a stale stub file.
func (s *site) healthy() replica {
	only := s.resolver().IP()
	c, replace := s.startWithMount("127.0.0.53", s.file("2001:db8::1", "2001:db8::2", only)+clusterDNS)
	return replica{c, "healthy", "", func() {
		replace()
		c.AwaitStates(s.t, lab.States{"127.0.0.53": "skipped loopback", "2001:db8::1": "down no-route", "2001:db8::2": "down no-route", only: "active"})
	}}
}

// flaky hedges and fails over, which is the plugin's job and no cause for an alert.
func (s *site) flaky() replica {
	first := s.resolver()
	c := s.start(s.file(first.IP(), s.resolver().IP(), s.resolver().IP()) + " {\nforce_tcp\n}")
	return replica{c, "flaky", "", func() {
		first.Set(every(7, lab.Replying(dns.RcodeServerFailure), every(31, lab.Delayed(time.Second, lab.Healthy), lab.Healthy)))
	}}
}

func (s *site) outage() replica {
	first, second := s.resolver(), s.resolver()
	return replica{s.start(s.file(first.IP(), second.IP())), "outage", "CoreDNSUpstreamsNoActiveServer", func() {
		first.Set(lab.Silent)
		second.Set(lab.Silent)
	}}
}

func (s *site) shedding() replica {
	only := s.resolver()
	c := s.start(s.file(only.IP()) + " {\nmax_concurrent 1\n}")
	return replica{c, "shedding", "CoreDNSUpstreamsShedding", func() { only.Set(lab.Delayed(100*time.Millisecond, lab.Healthy)) }}
}

func (s *site) looping() replica {
	stub, good := s.resolver(), s.resolver()
	file := s.file(good.IP())
	c := s.start(file)
	return replica{c, "looping", "CoreDNSUpstreamsLoop", func() {
		stub.Set(lab.Forwarding(c.Addr))
		lab.WriteFile(s.t, file, lab.Nameservers(stub.IP(), good.IP()))
	}}
}

func (s *site) degraded() replica {
	first := s.resolver()
	return replica{s.start(s.file(first.IP(), s.resolver().IP())), "degraded", "CoreDNSUpstreamsDegradedServer", func() {
		first.Set(lab.When(lab.Query.FromClient, lab.Silent, lab.Healthy))
	}}
}

func (s *site) noRedundancy() replica {
	first := s.resolver()
	return replica{s.start(s.file(first.IP(), s.resolver().IP())), "no-redundancy", "CoreDNSUpstreamsNoRedundancy", first.Stop}
}

func (s *site) stale() replica {
	c, replace := s.startWithMount(s.resolver().IP(), "")
	return replica{c, "stale", "CoreDNSUpstreamsStaleFileInUse", replace}
}

func (s *site) unreadable() replica {
	file := s.file()
	return replica{s.start(file + " " + s.file(s.resolver().IP())), "unreadable", "CoreDNSUpstreamsUnreadableFile", func() {
		lab.Must(s.t, os.Remove(file))
		lab.Must(s.t, os.Mkdir(file, 0o755))
	}}
}

func (s *site) disagreeing() replica {
	private, public := s.resolver(), s.resolver()
	// Only where servers race do many questions go to both.
	c := s.start(s.file(private.IP(), public.IP()) + " {\npolicy round_robin\n}")
	return replica{c, "disagreeing", "CoreDNSUpstreamsServersDisagree", func() {
		private.Set(every(10, lab.Delayed(200*time.Millisecond, lab.Healthy), lab.Healthy))
		public.Set(lab.Serving())
	}}
}

// every treats each nth query in the rare way.
func every(n int64, rare, usual lab.Behaviour) lab.Behaviour {
	var seen atomic.Int64
	return lab.When(func(lab.Query) bool { return seen.Add(1)%n == 0 }, rare, usual)
}

// askAll sends each replica 50 queries a second until the test ends, for five minutes at most.
func askAll(t *testing.T, replicas []replica) {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	var asking sync.WaitGroup
	t.Cleanup(asking.Wait)
	asking.Go(func() {
		defer cancel()
		for ticks := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-ticks {
			for _, r := range replicas {
				asking.Go(func() { _, _ = lab.Lookup(r.Addr) }) // many are meant to fail
			}
		}
	})
}
