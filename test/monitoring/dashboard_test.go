//go:build netns

package monitoring

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"example.com/coredns-upstreams/test/lab"
)

type dashboard struct {
	Panels     []panel
	Templating struct {
		List []struct{ Type, Name, Query string }
	}
}

type panel struct {
	Type, Title string
	Targets     []struct{ Expr, LegendFormat string }
	FieldConfig struct {
		Defaults struct {
			Mappings []struct {
				Options map[string]struct{ Text string }
			}
		}
	}
}

var (
	labelValues = regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
	legendLabel = regexp.MustCompile(`\{\{(\w+)\}\}`)
)

func testDashboard(t *testing.T, p prometheus, replicas []replica) {
	board := load[dashboard](t, "dashboard.json")

	// As Grafana does for "All": each variable becomes the alternatives that its own query finds.
	variables := []string{"$__rate_interval", "10m"}
	for _, variable := range board.Templating.List {
		if variable.Type != "query" {
			continue
		}
		call := labelValues.FindStringSubmatch(strings.NewReplacer(variables...).Replace(variable.Query))
		if call == nil {
			t.Fatalf("cannot run the query of $%s: %s", variable.Name, variable.Query)
		}
		values, _, err := p.LabelValues(t.Context(), call[2], call[1:2], time.Now().Add(-time.Hour), time.Now())
		lab.Must(t, err)
		var alternatives []string
		for _, value := range values {
			alternatives = append(alternatives, string(value))
		}
		variables = append(variables, "$"+variable.Name, strings.Join(alternatives, "|"))
	}

	queries := 0
	for _, panel := range board.Panels {
		for _, target := range panel.Targets {
			queries++
			query := strings.NewReplacer(variables...).Replace(target.Expr)
			p.awaitPositive(t, query)
			for _, label := range legendLabel.FindAllStringSubmatch(target.LegendFormat, -1) {
				p.await(t, query, "the legend's label "+label[1], func(samples model.Vector) bool {
					return len(samples) > 0 && samples[0].Metric[model.LabelName(label[1])] != ""
				})
			}
		}
	}
	t.Logf("%d queries returned values above zero", queries)

	verdict := board.Panels[slices.IndexFunc(board.Panels, func(p panel) bool { return p.Type == "stat" })]
	testVerdicts(t, p, verdict, replicas)
}

// testVerdicts chooses one pod at a time, and expects the words of its alert.
func testVerdicts(t *testing.T, p prometheus, verdict panel, replicas []replica) {
	type rule struct {
		Alert       string
		Annotations struct{ Summary string }
	}
	summaries := map[string]string{"": "Fine"}
	for _, r := range load[struct{ Groups []struct{ Rules []rule } }](t, "alerts.yaml").Groups[0].Rules {
		summaries[r.Alert] = r.Annotations.Summary
		if !slices.ContainsFunc(replicas, func(each replica) bool { return each.alert == r.Alert }) {
			t.Errorf("no replica has the fault of %s", r.Alert)
		}
	}
	words := verdict.FieldConfig.Defaults.Mappings[0].Options
	for _, r := range replicas {
		query := strings.NewReplacer("$namespace", "kube-system", "$pod", r.pod).Replace(verdict.Targets[0].Expr)
		p.await(t, query, "the number of "+summaries[r.alert], func(samples model.Vector) bool {
			return len(samples) == 1 && words[samples[0].Value.String()].Text == summaries[r.alert]
		})
	}
}
