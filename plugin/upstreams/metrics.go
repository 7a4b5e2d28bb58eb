package upstreams

import (
	"errors"

	"github.com/coredns/coredns/plugin"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"example.com/coredns-upstreams/internal/server/forwarder"
	"example.com/coredns-upstreams/internal/version"
)

var zoneCounters = map[forwarder.Event]*prometheus.CounterVec{
	forwarder.HedgeSent:   newCounter("hedges_sent_total", "Queries also sent to the next server, because one was overdue."),
	forwarder.HedgeWon:    newCounter("hedges_won_total", "Hedges whose reply the client got."),
	forwarder.HedgeDenied: newCounter("hedges_denied_total", "Repeats that were put off for lack of budget."),
	forwarder.Failover:    newCounter("failovers_total", "Queries sent to the next server, because one had failed."),
	forwarder.Shed:        newCounter("shed_total", "Queries refused because max_concurrent was reached."),
}

var (
	choiceChanges = newCounter("choice_changes_total", "Changes to the active servers, and loops found.")
	disagreements = newCounter("disagreements_total", "Names that this server denied and an earlier one resolved.", "address")
)

func newCounter(metric, help string, labels ...string) *prometheus.CounterVec {
	opts := prometheus.CounterOpts{Namespace: plugin.Namespace, Subsystem: name, Name: metric, Help: help}
	return promauto.NewCounterVec(opts, append([]string{"zone"}, labels...))
}

func init() {
	promauto.NewGauge(prometheus.GaugeOpts{
		Namespace: plugin.Namespace, Subsystem: name, Name: "build_info",
		Help:        "Always 1. The version of the plugin, whether or not the Corefile uses it.",
		ConstLabels: prometheus.Labels{"version": version.Version},
	}).Set(1)
	prometheus.MustRegister(stateCollector{})
}

// The series of forward, which existing dashboards and alerts read. Names, labels and help texts must
// be those of CoreDNS, or the registry does not hand over its collectors.
var (
	requestDuration = borrow(prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "coredns_proxy_request_duration_seconds", Help: "Histogram of the time each request took.",
	}, []string{"proxy_name", "to", "rcode"}))
	probeFailures = borrow(prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "coredns_proxy_healthcheck_failures_total", Help: "Counter of the number of failed healthchecks.",
	}, []string{"proxy_name", "to"}))
	connHits = borrow(prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "coredns_proxy_conn_cache_hits_total", Help: "Counter of connection cache hits per upstream and protocol.",
	}, []string{"proxy_name", "to", "proto"}))
	connMisses = borrow(prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "coredns_proxy_conn_cache_misses_total", Help: "Counter of connection cache misses per upstream and protocol.",
	}, []string{"proxy_name", "to", "proto"}))
	noneHealthy = borrow(prometheus.NewCounter(prometheus.CounterOpts{
		Name: "coredns_forward_healthcheck_broken_total", Help: "Counter of the number of complete failures of the healthchecks.",
	}))
	concurrencyRejects = borrow(prometheus.NewCounter(prometheus.CounterOpts{
		Name: "coredns_forward_max_concurrent_rejects_total",
		Help: "Counter of the number of queries rejected because the concurrent queries were at maximum.",
	}))
)

// borrow returns the registered collector that twin describes. In a CoreDNS that describes it
// otherwise, it returns twin, unregistered: a lost series is no reason to stop DNS.
func borrow[C prometheus.Collector](twin C) C {
	if taken, ok := errors.AsType[prometheus.AlreadyRegisteredError](prometheus.Register(twin)); ok {
		if existing, ok := taken.ExistingCollector.(C); ok {
			return existing
		}
	}
	return twin
}
