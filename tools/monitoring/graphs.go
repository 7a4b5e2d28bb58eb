package main

import (
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
	"github.com/grafana/grafana-foundation-sdk/go/units"
)

const (
	perSecond = units.CountsPerSecond
	seconds   = units.Seconds
)

var datasource = common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}

func query(legend, expr string) *prometheus.DataqueryBuilder {
	return prometheus.NewDataqueryBuilder().Datasource(datasource).RefId("A").Expr(forChosenReplicas(expr)).LegendFormat(legend).Range()
}

func rateBy(labels, series string) string {
	return fmt.Sprintf("sum by (%s) (rate(%s[$__rate_interval]))", labels, series)
}

func total(legend, counter string) *prometheus.DataqueryBuilder {
	return query(legend, fmt.Sprintf("sum(rate(coredns_upstreams_%s_total{REPLICAS}[$__rate_interval]))", counter))
}

func latency(percentile int) *prometheus.DataqueryBuilder {
	buckets := rateBy("to, le", `coredns_proxy_request_duration_seconds_bucket{proxy_name="forward", REPLICAS}`)
	return query(fmt.Sprintf("{{to}} p%d", percentile), fmt.Sprintf("histogram_quantile(%g, %s)", float64(percentile)/100, buckets))
}

// graph is a third of a row wide.
func graph(title, description, unit string, queries ...*prometheus.DataqueryBuilder) *timeseries.PanelBuilder {
	panel := timeseries.NewPanelBuilder().
		Title(title).
		Description(description).
		Datasource(datasource).
		Span(8).
		Height(8).
		Unit(unit).
		Min(0).
		FillOpacity(10).
		ShowPoints(common.VisibilityModeNever).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending)).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom))
	for i, q := range queries {
		panel.WithTarget(q.RefId(string(rune('A' + i))))
	}
	return panel
}
