package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/statetimeline"
)

const (
	good    = "green"
	spare   = "blue"
	warning = "orange"
	bad     = "red"
	neutral = "#808080"
)

// state is a condition that a panel shows as a word and a colour.
type state struct{ word, colour, expr string }

// firstOf gives each group of series the number of the first state that it is in, and maps those numbers to words.
func firstOf(labels string, states []state) (string, []dashboard.ValueMapping) {
	var cases []string
	words := map[string]dashboard.ValueMappingResult{}
	for i, s := range states {
		cases = append(cases, fmt.Sprintf("%d * group by (%s) (%s)", i, labels, s.expr))
		words[strconv.Itoa(i)] = dashboard.ValueMappingResult{Text: &s.word, Color: &s.colour, Index: new(int32(i))}
	}
	return strings.Join(cases, "\nor "), valueMap(words)
}

func valueMap(results map[string]dashboard.ValueMappingResult) []dashboard.ValueMapping {
	return []dashboard.ValueMapping{{ValueMap: &dashboard.ValueMap{Type: dashboard.MappingTypeValueToText, Options: results}}}
}

func neutralUnlessMapped() *dashboard.FieldColorBuilder {
	return dashboard.NewFieldColorBuilder().Mode(dashboard.FieldColorModeIdFixed).FixedColor(neutral)
}

// verdictPanel is made of the alerts' own expressions, so the two cannot differ on what is fine.
func verdictPanel(alerts []alert) *stat.PanelBuilder {
	var states []state
	for _, a := range alerts {
		colour := warning
		if a.Labels.Severity == "critical" {
			colour = bad
		}
		states = append(states, state{a.Annotations.Summary, colour, a.Expr})
	}
	expr, words := firstOf("namespace, pod", append(states, state{"Fine", good, "coredns_upstreams_active{REPLICAS}"}))
	return stat.NewPanelBuilder().
		Title("Replicas").
		Description("The worst alert condition that holds now, without the alert's delay.").
		Datasource(datasource).
		Span(7).
		Height(10).
		WithTarget(query("{{pod}}", "("+expr+")\nand on (namespace, pod) coredns_build_info{REPLICAS}").Instant()).
		Mappings(words).
		ColorScheme(neutralUnlessMapped()).
		NoValue("No replica reports the upstreams plugin").
		ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"})).
		Orientation(common.VizOrientationHorizontal).
		TextMode(common.BigValueTextModeValueAndName).
		ColorMode(common.BigValueColorModeBackground).
		GraphMode(common.BigValueGraphModeNone)
}

func statesPanel() *statetimeline.PanelBuilder {
	in := func(matchers string) string { return "coredns_upstreams_candidate{" + matchers + ", REPLICAS}" }
	expr, words := firstOf("pod, zone, address", []state{
		{"active, degraded", warning, in(`state="active", reason="degraded"`)},
		{"active, slow", warning, in(`state="active", reason="slow"`)},
		{"active", good, in(`state="active"`)},
		{"standby", spare, in(`state="standby"`)},
		{"no route", neutral, in(`state="down", reason="no-route"`)},
		{"down", bad, in(`state="down"`)},
		{"looping", "purple", in(`state="looping"`)},
	})
	return timeline("{{pod}} {{zone}} {{address}}", expr, words).Title("Resolvers").Height(12)
}

func agentPanel() *statetimeline.PanelBuilder {
	local := func(state string) string {
		return `coredns_upstreams_candidate{source=~".*/coredns-upstreams/agent.sock", state=~"` + state + `", REPLICAS}`
	}
	expr, words := firstOf("pod", []state{
		{"missing", bad, "coredns_upstreams_node_agent{REPLICAS} == 0"},
		{"local resolver down", bad, local("down")},
		{"local resolver loops", "purple", local("looping")},
		{"local resolver in use", good, local("active")},
		{"no local resolver in use", spare, "coredns_upstreams_node_agent{REPLICAS}"},
	})
	return timeline("{{pod}}", expr, words).
		Title("Agent and local resolver").
		Description("What each replica sees of its node. Empty without the optional node agent.").
		Height(6)
}

func timeline(legend, expr string, words []dashboard.ValueMapping) *statetimeline.PanelBuilder {
	return statetimeline.NewPanelBuilder().
		Datasource(datasource).
		Span(24).
		WithTarget(query(legend, expr)).
		Mappings(words).
		// Under the default scheme, thresholds, the panel would merge the states.
		ColorScheme(neutralUnlessMapped()).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeSingle).Sort(common.SortOrderNone)).
		MergeValues(true).
		FillOpacity(80).
		ShowValue(common.VisibilityModeAuto)
}
