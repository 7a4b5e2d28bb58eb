package state

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/resolvers"
)

var stateOrder = []api.State{api.Active, api.Standby, api.Down, api.Looping, api.Skipped}

// Parse reads a scrape, in Prometheus's text format.
func Parse(text []byte) (State, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	if err != nil {
		return State{}, fmt.Errorf("cannot read the metrics: %w", err)
	}
	return Of(slices.Collect(maps.Values(families))), nil
}

// Of reads a process's metrics. A replica gives it its own registry and the tool a scrape, so the two cannot differ.
func Of(families []*dto.MetricFamily) (s State) {
	all := samplesOf(families)
	for _, one := range all[api.BuildInfoMetric] {
		s.Version = one.label["version"]
	}
	s.Zones = zonesOf(all)
	for _, one := range all[api.SourceContentMetric] {
		l := one.label
		s.Files = append(s.Files, File{l["path"], strings.Fields(l["nameservers"]), strings.Fields(l["search"]), strings.Fields(l["options"])})
	}
	s.AgentMissing = slices.ContainsFunc(all[api.NodeAgentMetric], func(seen sample) bool { return seen.value == 0 })
	s.ReplacesForward = len(all[api.ReplacedForwardsMetric]) > 0
	for _, one := range all[api.KeptForwardMetric] {
		s.KeptForwards = append(s.KeptForwards, fmt.Sprintf("%s: forward %s stays: %s", one.label["place"], one.label["zone"], one.label["reason"]))
	}
	for _, one := range all["coredns_plugin_enabled"] {
		s.Plugins = append(s.Plugins, one.label["name"])
	}
	for _, one := range all["coredns_reload_version_info"] {
		s.CorefileHash += one.label["value"]
	}
	for _, one := range all["coredns_reload_failed_total"] {
		s.FailedReloads += one.value
	}
	s.Answered, s.Unhealthy = serversIn(all, "request_duration_seconds"), serversIn(all, "healthcheck_failures_total")
	s.Asked = slices.Concat(s.Answered, s.Unhealthy, serversIn(all, "conn_cache_misses_total"))
	return s
}

// sample is one series. A histogram's value is its count.
type sample struct {
	label map[string]string
	value int
}

type samples map[string][]sample

func samplesOf(families []*dto.MetricFamily) samples {
	all := samples{}
	for _, family := range families {
		for _, series := range family.GetMetric() {
			// A series is of one type, and the getters of the others give 0.
			value := series.GetGauge().GetValue() + series.GetCounter().GetValue() + series.GetUntyped().GetValue()
			one := sample{map[string]string{}, int(value) + int(series.GetHistogram().GetSampleCount())}
			for _, label := range series.GetLabel() {
				one.label[label.GetName()] = label.GetValue()
			}
			all[family.GetName()] = append(all[family.GetName()], one)
		}
	}
	return all
}

func zonesOf(all samples) (zones []Zone) {
	byName := map[string]*Zone{}
	zoneOf := func(one sample) *Zone {
		name := one.label["zone"]
		if byName[name] == nil {
			byName[name] = &Zone{Name: name, Sources: []Source{}, Candidates: []Candidate{}}
		}
		return byName[name]
	}
	for _, one := range all[api.SourceMetric] {
		zone := zoneOf(one)
		zone.Sources = append(zone.Sources, Source{one.label["path"], resolvers.State(one.label["state"])})
	}
	for _, one := range all[api.CandidateMetric] {
		zone, l := zoneOf(one), one.label
		candidate := Candidate{Address: l["address"], Source: l["source"], State: api.State(l["state"]), Reason: api.Reason(l["reason"])}
		for _, count := range all[api.DisagreementsMetric] {
			if count.label["zone"] == zone.Name && count.label["address"] == candidate.Address {
				candidate.Disagreements += count.value
			}
		}
		zone.Candidates = append(zone.Candidates, candidate)
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		slices.SortStableFunc(byName[name].Candidates, func(a, b Candidate) int {
			return cmp.Compare(slices.Index(stateOrder, a.State), slices.Index(stateOrder, b.State))
		})
		zones = append(zones, *byName[name])
	}
	return zones
}

// serversIn reads one of forward's families, under its names before and since CoreDNS 1.11.
func serversIn(all samples, family string) (servers []netip.AddrPort) {
	for _, one := range slices.Concat(all["coredns_forward_"+family], all["coredns_proxy_"+family]) {
		if to, err := netip.ParseAddrPort(one.label["to"]); err == nil && one.value > 0 && !slices.Contains(servers, to) {
			servers = append(servers, to)
		}
	}
	return servers
}
