package main

import (
	"fmt"
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/table"
)

func candidatesPanel() *table.PanelBuilder {
	return labelTable("coredns_upstreams_candidate", "pod", "zone", "address", "state", "reason", "source").
		Title("Resolvers").
		Description("Every address in a replica's files. Queries go to the active ones.").
		Span(17).
		OverrideByName("state", colouredBy(map[string]string{"active": good, "standby": spare, "down": bad, "looping": bad, "skipped": neutral}))
}

func sourcesPanel() *table.PanelBuilder {
	return labelTable("coredns_upstreams_source", "pod", "zone", "path", "state").
		Title("Files").
		Description("Most nodes have only some of these files, so missing is normal. A stale file matters only while it supplies an active resolver.").
		Span(24).
		OverrideByName("state", colouredBy(map[string]string{"read": good, "empty": neutral, "missing": neutral, "stale": warning, "unreadable": bad}))
}

// labelTable has a row for each present series of a metric and a column for each of the labels.
func labelTable(metric string, labels ...string) *table.PanelBuilder {
	expr := fmt.Sprintf("group by (%s) (%s{REPLICAS})", strings.Join(labels, ", "), metric)
	order := map[string]int{}
	for i, label := range labels {
		order[label] = i
	}
	panel := table.NewPanelBuilder().
		Datasource(datasource).
		Height(10).
		Filterable(true).
		Footer(common.NewTableFooterOptionsBuilder().Reducer([]string{})). // the default is null
		WithTarget(query("", expr).Instant().Format(prometheus.PromQueryFormatTable)).
		WithTransformation(dashboard.DataTransformerConfig{Id: "organize", Options: map[string]any{
			"excludeByName": map[string]bool{"Time": true, "Value": true},
			"indexByName":   order,
		}})
	// Each sort is stable and takes one field, so this is by pod, and within a pod by state: active first.
	for _, field := range []string{"state", "pod"} {
		panel.WithTransformation(dashboard.DataTransformerConfig{Id: "sortBy", Options: map[string]any{
			"sort": []map[string]string{{"field": field}},
		}})
	}
	return panel
}

func colouredBy(colours map[string]string) []dashboard.DynamicConfigValue {
	results := map[string]dashboard.ValueMappingResult{}
	for word, colour := range colours {
		results[word] = dashboard.ValueMappingResult{Color: &colour}
	}
	return []dashboard.DynamicConfigValue{
		{Id: "mappings", Value: valueMap(results)},
		{Id: "custom.cellOptions", Value: map[string]string{"type": "color-text"}},
	}
}
