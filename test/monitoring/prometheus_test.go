//go:build netns

package monitoring

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"example.com/coredns-upstreams/test/lab"
)

type prometheus struct{ v1.API }

func TestPrometheusSeesEachFault(t *testing.T) {
	lab.Need(t, "prometheus")
	replicas := startReplicas(t)
	p := startPrometheus(t, replicas)
	askAll(t, replicas)
	p.awaitPositive(t, fmt.Sprintf("count(coredns_upstreams_active > 0) == %d", len(replicas)-2)) // one is stock, and one a cache
	for _, r := range replicas {
		r.fault()
	}

	t.Run("alerts", func(t *testing.T) {
		p.awaitPositive(t, `coredns_upstreams_source{pod="healthy", state="stale"}`)
		for _, r := range replicas {
			p.awaitOnlyAlert(t, r)
		}
	})
	t.Run("dashboard", func(t *testing.T) { testDashboard(t, p, replicas) })
	t.Run("forward's series", func(t *testing.T) {
		for _, series := range []string{
			`coredns_proxy_request_duration_seconds_count{proxy_name="forward", to=~"192.0.2.*:53", rcode="NOERROR"}`,
			`coredns_proxy_request_duration_seconds_bucket{proxy_name="forward", le="0.256"}`,
			`coredns_proxy_healthcheck_failures_total{proxy_name="forward", pod="outage"}`,
			`coredns_proxy_conn_cache_hits_total{proxy_name="forward", proto="tcp"}`,
			`coredns_proxy_conn_cache_misses_total{proxy_name="forward", proto="tcp"}`,
			`coredns_dns_responses_total{plugin="upstreams", pod="flaky"} unless on (pod) coredns_dns_responses_total{plugin="forward"}`,
			`coredns_forward_healthcheck_broken_total{pod="outage"}`,
			`coredns_forward_max_concurrent_rejects_total{pod="shedding"}`,
		} {
			p.awaitPositive(t, series)
		}
	})
}

// startPrometheus labels the replicas as the Prometheus Operator would.
func startPrometheus(t *testing.T, replicas []replica) prometheus {
	rules, err := filepath.Abs(folder + "alerts.yaml")
	lab.Must(t, err)
	config := fmt.Appendf(nil, `global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs:
- job_name: coredns
  static_configs:
`, rules)
	for _, r := range replicas {
		config = fmt.Appendf(config, "  - {targets: [%q], labels: {namespace: kube-system, pod: %q}}\n", r.MetricsAddr, r.pod)
	}
	dir, address := t.TempDir(), lab.Loopback(lab.FreePort(t)).String()
	lab.WriteFile(t, dir+"/prometheus.yaml", string(config))
	lab.Start(t, "prometheus", "--config.file", dir+"/prometheus.yaml", "--storage.tsdb.path", dir+"/data", "--web.listen-address", address)
	client, err := api.NewClient(api.Config{Address: "http://" + address})
	lab.Must(t, err)
	return prometheus{v1.NewAPI(client)}
}

// await polls a query, slowly enough to leave the replicas their share of the machine.
func (p prometheus) await(t *testing.T, query string, want string, accept func(model.Vector) bool) {
	t.Helper()
	lab.Eventually(t, func() error {
		value, _, err := p.Query(t.Context(), query, time.Now())
		if samples, ok := value.(model.Vector); ok && accept(samples) {
			return nil
		}
		time.Sleep(200 * time.Millisecond)
		if err != nil {
			return fmt.Errorf("%s: %w", query, err)
		}
		return fmt.Errorf("%s\ngives [%v], want %s", query, value, want)
	})
}

func (p prometheus) awaitPositive(t *testing.T, query string) {
	t.Helper()
	p.await(t, query, "a value above zero", func(samples model.Vector) bool {
		return slices.ContainsFunc(samples, func(s *model.Sample) bool { return s.Value > 0 })
	})
}

// awaitOnlyAlert accepts an alert that is pending. That it fires in the end is promtool's part.
func (p prometheus) awaitOnlyAlert(t *testing.T, r replica) {
	t.Helper()
	p.await(t, fmt.Sprintf("group by (alertname) (ALERTS{pod=%q})", r.pod), "["+r.alert+"]", func(samples model.Vector) bool {
		if r.alert == "" {
			return len(samples) == 0
		}
		return len(samples) == 1 && string(samples[0].Metric["alertname"]) == r.alert
	})
}
