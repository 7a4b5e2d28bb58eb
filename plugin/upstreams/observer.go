package upstreams

import (
	"cmp"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coredns/coredns/plugin/pkg/rcode"
	"github.com/miekg/dns"
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"golang.org/x/time/rate"

	"example.com/coredns-upstreams/internal/printable"
	"example.com/coredns-upstreams/internal/server/forwarder"
	"example.com/coredns-upstreams/internal/server/health"
	"example.com/coredns-upstreams/internal/server/transport"
	"example.com/coredns-upstreams/internal/server/zones"
)

const proxyName = "forward"

// observer turns what one forwarder does into metrics and log lines.
type observer struct {
	zone     string
	counters map[forwarder.Event]prometheus.Counter
	changes  prometheus.Counter
	lease    *lease

	// Neither a server that flaps nor a flood of zones may flood the log.
	choiceLimit, zoneLimit, opinionLimit *rate.Limiter

	mu       sync.Mutex
	statuses func() []health.Status // nil once the service has stopped
	logged   *choice                // nil before the first
	unlogged int
}

func newObserver(zone string) *observer {
	o := &observer{zone: zone, counters: map[forwarder.Event]prometheus.Counter{forwarder.NoneHealthy: noneHealthy}}
	o.lease = leases.take(seriesOwner{zone: zone}, func(*lease) {
		choiceChanges.DeleteLabelValues(zone)
		for _, vec := range zoneCounters {
			vec.DeleteLabelValues(zone)
		}
	})
	o.choiceLimit, o.zoneLimit = rate.NewLimiter(rate.Every(10*time.Second), 30), rate.NewLimiter(rate.Every(time.Minute), 30)
	o.opinionLimit = rate.NewLimiter(rate.Every(10*time.Minute), 5)
	o.changes = choiceChanges.WithLabelValues(zone)
	for event, vec := range zoneCounters {
		o.counters[event] = vec.WithLabelValues(zone)
	}
	return o
}

func (o *observer) Count(event forwarder.Event) {
	o.counters[event].Inc()
	if event == forwarder.Shed {
		concurrencyRejects.Inc()
	}
}

func (o *observer) stop() {
	defer o.lease.release() // may wait for a scrape, so not under the lock
	o.mu.Lock()
	defer o.mu.Unlock()
	o.statuses = nil
}

func (o *observer) Changed() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.statuses == nil {
		return
	}
	before, now := o.logged, newChoice(o.statuses())
	if now.open || before != nil && now.equal(before) {
		return
	}
	if o.logged = now; before != nil {
		o.changes.Inc()
	}
	if !o.choiceLimit.Allow() {
		o.unlogged++
		return
	}
	logChoice(o.zone, before, now, o.unlogged)
	o.unlogged = 0
}

// overruled names only the zone, since a log is no place for what clients ask.
func (o *observer) overruled(winner, denier netip.AddrPort, qname string) {
	if o.opinionLimit.Allow() {
		log.Infof("zone %s: a second opinion won: %s resolved a name in %s that %s denied", o.zone, winner, printable.Text(cmp.Or(zones.Of(qname), ".")), denier)
	}
}

func (o *observer) Watch(addr netip.AddrPort) forwarder.ServerObserver {
	to := addr.String()
	s := &serverObserver{parent: o, to: to}
	s.inZone = leases.take(seriesOwner{zone: o.zone, addr: addr}, func(*lease) { disagreements.DeleteLabelValues(o.zone, to) })
	s.lease = leases.take(seriesOwner{addr: addr}, func(ours *lease) {
		// A forward to the same address has the same series, and shows by the sockets that it has opened.
		if value(s.udp.misses)+value(s.tcp.misses) > float64(ours.sockets.Load()) {
			return
		}
		for _, vec := range []*prometheus.MetricVec{requestDuration.MetricVec, probeFailures.MetricVec, connHits.MetricVec, connMisses.MetricVec} {
			vec.DeletePartialMatch(prometheus.Labels{"proxy_name": proxyName, "to": to})
		}
	})
	s.disagreements = disagreements.WithLabelValues(o.zone, to)
	s.probeFailures = probeFailures.WithLabelValues(proxyName, to)
	s.udp, s.tcp = newConnCounters(to, transport.UDP), newConnCounters(to, transport.TCP)
	return s
}

// serverObserver holds one server's series, so that a query need not look them up.
type serverObserver struct {
	parent                       *observer
	to                           string
	disagreements, probeFailures prometheus.Counter
	udp, tcp                     connCounters
	durations                    [dns.RcodeRefused + 1]atomic.Pointer[prometheus.Observer]
	lease, inZone                *lease

	mu        sync.Mutex
	forgotten bool
}

type connCounters struct{ hits, misses prometheus.Counter }

func newConnCounters(to string, network transport.Network) connCounters {
	return connCounters{
		hits:   connHits.WithLabelValues(proxyName, to, string(network)),
		misses: connMisses.WithLabelValues(proxyName, to, string(network)),
	}
}

func (s *serverObserver) Connected(network transport.Network, reused bool) {
	counters := &s.udp
	if network == transport.TCP {
		counters = &s.tcp
	}
	if reused {
		counters.hits.Inc()
	} else {
		s.lease.sockets.Add(1)
		counters.misses.Inc()
	}
}

func (s *serverObserver) Replied(code int, rtt time.Duration) {
	common := code < len(s.durations)
	if common {
		if histogram := s.durations[code].Load(); histogram != nil {
			(*histogram).Observe(rtt.Seconds())
			return
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.forgotten { // a late reply must not bring the series back
		return
	}
	histogram := requestDuration.WithLabelValues(proxyName, s.to, rcode.ToString(code))
	histogram.Observe(rtt.Seconds())
	if common {
		s.durations[code].Store(&histogram)
	}
}

func (s *serverObserver) ProbeFailed() { s.probeFailures.Inc() }

func (s *serverObserver) Learned(zone string) {
	if s.parent.zoneLimit.Allow() {
		log.Infof("zone %s: learned that %s is a private zone of %s", s.parent.zone, printable.Text(zone), s.to)
	}
}

func (s *serverObserver) Disagreed() { s.disagreements.Inc() }

func (s *serverObserver) Forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forgotten = true
	s.inZone.release()
	s.lease.release()
}

func value(counter prometheus.Counter) float64 {
	var metric dto.Metric
	_ = counter.Write(&metric) // a counter's never fails
	return metric.GetCounter().GetValue()
}
