# The dashboard and the alerts. See docs/monitoring.md.

.PHONY: monitoring test-monitoring

monitoring: ## Write the dashboard and the PrometheusRule in deploy/monitoring
	go run -C tools ./monitoring ../deploy/monitoring

test-monitoring: ## Test the dashboard and the alerts (as root, with Prometheus and promtool)
	go test -C tools -count=1 ./monitoring
	go test -count=1 -tags=grpcnotrace,netns ./test/monitoring
