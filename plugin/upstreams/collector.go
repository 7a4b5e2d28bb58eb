package upstreams

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/printable"
	"example.com/coredns-upstreams/internal/resolvers"
	"example.com/coredns-upstreams/internal/server/health"
)

var (
	candidateDesc = prometheus.NewDesc(api.CandidateMetric,
		"Always 1. A server that a source lists, in its present state.", []string{"zone", "address", "source", "state", "reason"}, nil)
	sourceDesc = prometheus.NewDesc(api.SourceMetric,
		"Always 1. A resolver file, in its present state.", []string{"zone", "path", "state"}, nil)
	contentDesc = prometheus.NewDesc(api.SourceContentMetric,
		"Always 1. What a resolver file lists, in its order.", []string{"zone", "path", "nameservers", "search", "options"}, nil)
	agentDesc = prometheus.NewDesc(api.NodeAgentMetric,
		"Whether the node agent is seen. Only a pod that has the agent's folder reports it.", []string{"zone"}, nil)
	activeDesc = prometheus.NewDesc("coredns_upstreams_active",
		"How many servers are active.", []string{"zone"}, nil)
)

// stateCollector reads the running services at each scrape, so no series can outlive its subject.
type stateCollector struct{}

func (stateCollector) Describe(descs chan<- *prometheus.Desc) {
	descs <- candidateDesc
	descs <- sourceDesc
	descs <- contentDesc
	descs <- agentDesc
	descs <- activeDesc
}

func (stateCollector) Collect(metrics chan<- prometheus.Metric) {
	// One series sent twice would fail the whole scrape, and server blocks may share a zone.
	type series struct {
		desc   *prometheus.Desc
		labels string
	}
	sent := map[series]bool{}
	send := func(desc *prometheus.Desc, value int, labels ...string) {
		for i, label := range labels {
			labels[i] = printable.Text(label)
		}
		if key := (series{desc, strings.Join(labels, "\n")}); !sent[key] {
			sent[key] = true
			metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
		}
	}

	fewestActive := map[string]int{}
	for _, service := range services.running() {
		zone, active := service.config.zone, 0
		for _, file := range service.currentFiles() {
			send(sourceDesc, 1, zone, file.Path, string(file.State))
			if file.State == resolvers.Read {
				send(contentDesc, 1, zone, file.Path, nameserversLabel(file), strings.Join(file.Search, " "), strings.Join(file.Options, " "))
			}
		}
		if seen, expected := service.agentPresence(); seen {
			send(agentDesc, 1, zone)
		} else if expected {
			send(agentDesc, 0, zone)
		}
		for _, status := range service.resolver.Statuses() {
			send(candidateDesc, 1, zone, addressLabel(status), status.Source, string(status.State), string(status.Reason))
			if status.State == api.Active {
				active++
			}
		}
		if fewest, seen := fewestActive[zone]; !seen || active < fewest {
			fewestActive[zone] = active
		}
	}
	for zone, active := range fewestActive {
		send(activeDesc, active, zone)
	}
}

func nameserversLabel(file resolvers.File) string {
	var addresses []string
	for _, server := range file.Nameservers {
		if server.Addr.IsValid() {
			addresses = append(addresses, server.Addr.String())
		}
	}
	return strings.Join(addresses, " ")
}

func addressLabel(status health.Status) string {
	if status.Addr.IsValid() {
		return status.Addr.String()
	}
	const longest = 64
	return status.Text[:min(len(status.Text), longest)]
}
