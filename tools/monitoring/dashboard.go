package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

// toSidecars picks the caches' own series. A sidecar's metrics are only on its node's loopback.
const toSidecars = `to=~"127.0.53.[12]:53", namespace=~"$namespace"`

// dashboardJSON uses the classic schema, which Grafana versions before 12 import too.
func dashboardJSON(alerts []alert) ([]byte, error) {
	board, err := dashboard.NewDashboardBuilder("CoreDNS upstreams"). //nolint:staticcheck // see above
										Uid("coredns-upstreams").
										Tags([]string{"coredns", "dns"}).
										Time("now-3h", "now").
										Refresh("30s").
										Tooltip(dashboard.DashboardCursorSyncCrosshair).
										WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus")).
										WithVariable(labelVariable("namespace", "Namespace", `coredns_upstreams_active`)).
										WithVariable(labelVariable("pod", "Pod", `coredns_plugin_enabled{name=~"kubernetes|upstreams", namespace=~"$namespace"}`)).
										WithRow(dashboard.NewRowBuilder("Which resolvers is each replica using, and is that fine?")).
										WithPanel(verdictPanel(alerts)).
										WithPanel(candidatesPanel()).
										WithRow(dashboard.NewRowBuilder("State over time")).
										WithPanel(statesPanel()).
										WithRow(dashboard.NewRowBuilder("Latency and errors of each resolver")).
										WithPanel(graph("Answers", "Replies from each resolver.", perSecond,
			query("{{to}}", rateBy("to", `coredns_proxy_request_duration_seconds_count{proxy_name="forward", REPLICAS}`)))).
		WithPanel(graph("Latency", "Of the replies that came.", seconds, latency(50), latency(99))).
		WithPanel(graph("Errors", "Replies that are neither an answer nor a denial, and probes without a reply.", perSecond,
			query("{{to}} {{rcode}}", rateBy("to, rcode", `coredns_proxy_request_duration_seconds_count{proxy_name="forward", rcode!~"NOERROR|NXDOMAIN", REPLICAS}`)),
			query("{{to}} failed probes", rateBy("to", `coredns_proxy_healthcheck_failures_total{proxy_name="forward", REPLICAS}`)))).
		WithRow(dashboard.NewRowBuilder("Hedges and disagreements")).
		WithPanel(graph("Hedges", "Sent: the next server was asked too. Won: its answer was used. Denied: a repeat was put off, because the budget was spent.", perSecond,
			total("sent", "hedges_sent"), total("won", "hedges_won"), total("denied", "hedges_denied"))).
		WithPanel(graph("Failovers and shed queries", "Shed queries were refused because max_concurrent was reached.", perSecond,
			total("failovers", "failovers"), total("changes of choice", "choice_changes"), total("shed", "shed"))).
		WithPanel(graph("Disagreements", "Names that this resolver denied and another resolved.", perSecond,
			query("{{address}}", rateBy("address", `coredns_upstreams_disagreements_total{REPLICAS}`)))).
		WithRow(dashboard.NewRowBuilder("Sources")).
		WithPanel(sourcesPanel()).
		WithRow(dashboard.NewRowBuilder("Node agent")).
		WithPanel(agentPanel()).
		WithRow(dashboard.NewRowBuilder("Sidecars of NodeLocal DNSCache, as the caches see them")).
		WithPanel(graph("Answers from sidecars", "Of all nodes. Empty without --node-cache.", perSecond,
			query("{{rcode}}", rateBy("rcode", "coredns_proxy_request_duration_seconds_count{"+toSidecars+"}")))).
		WithPanel(graph("Latency of sidecars", "Of all nodes.", seconds,
			query("p99", "histogram_quantile(0.99, "+rateBy("le", "coredns_proxy_request_duration_seconds_bucket{"+toSidecars+"}")+")"))).
		WithPanel(graph("Failures by cache", "SERVFAIL from its sidecar, or probes without a reply.", perSecond,
			query("{{pod}}", rateBy("pod", "coredns_proxy_healthcheck_failures_total{"+toSidecars+"}")+" > 0\nor "+
				rateBy("pod", `coredns_proxy_request_duration_seconds_count{rcode="SERVFAIL", `+toSidecars+"}")+" > 0"))).
		Build()
	if err != nil {
		return nil, err
	}
	number(board.Panels)

	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	err = encoder.Encode(board)
	return text.Bytes(), err
}

// number gives each panel the ID that links to it use.
func number(panels []dashboard.PanelOrRowPanel) {
	for i, p := range panels {
		id := uint32(i + 1)
		if p.Panel != nil {
			p.Panel.Id = &id
		} else {
			p.RowPanel.Id = id
		}
	}
}

func labelVariable(label, title, series string) *dashboard.QueryVariableBuilder {
	all := dashboard.VariableOption{
		Text:  dashboard.StringOrArrayOfString{String: new("All")},
		Value: dashboard.StringOrArrayOfString{String: new("$__all")},
	}
	return dashboard.NewQueryVariableBuilder(label).
		Label(title).
		Datasource(datasource).
		Query(dashboard.StringOrMap{String: new(fmt.Sprintf("label_values(%s, %s)", series, label))}).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).
		Sort(dashboard.VariableSortAlphabeticalAsc).
		Multi(true).
		IncludeAll(true).
		Current(all)
}

// forChosenReplicas writes out the word REPLICAS in a query.
func forChosenReplicas(expr string) string {
	return strings.ReplaceAll(expr, "REPLICAS", `namespace=~"$namespace", pod=~"$pod"`)
}
