# The dashboard and the alerts. See docs/monitoring.md.

.PHONY: generate-monitoring test-monitoring

generate: generate-monitoring
generate-monitoring:
	go run -C tools ./monitoring ../deploy/monitoring

test-monitoring: ## Test the dashboard and the alerts (as root, with Prometheus and promtool)
	go test -C tools -count=1 ./monitoring
	go test -count=1 -tags=grpcnotrace,netns ./test/monitoring
