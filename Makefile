VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -s -w -X example.com/coredns-upstreams/internal/version.Version=$(VERSION)
GOLANGCI_LINT ?= golangci-lint

# One set of flags for every target, so that they share the build cache. Stock CoreDNS uses the same tag.
export GOFLAGS := -trimpath -buildvcs=false -tags=grpcnotrace
export CGO_ENABLED := 0

# The linter finds cached results by content, but they hold absolute paths. From another checkout they
# name files that may be gone or differ, so each path gets a cache of its own.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache/$(firstword $(shell pwd -P | cksum))

.DEFAULT_GOAL := help
.PHONY: help build run test test-node resolved bench-agent bench lint clean

help: ## List the targets
	@awk -F':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-16s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/coredns, bin/upstreamsctl and bin/upstreams-agent
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

run: build ## Serve Corefile.example on 127.0.0.1:1053, from this machine's resolvers
	bin/coredns -conf Corefile.example

test: build ## Run the tests that need only Go, with the race detector
	@if command -v "$$(go env CC | cut -d' ' -f1)" >/dev/null || [ "$$CI" = true ]; then \
		set -x; CGO_ENABLED=1 go test -race -count=1 -timeout 30m ./...; \
	else \
		echo 'No C compiler, so no race detector.'; go test -count=1 ./...; \
	fi
	go test -C test/evaluator -count=1 ./...

test-node: resolved ## Test against systemd-resolved, dnsmasq, Unbound and faults, in network namespaces (root)
	go test -tags=grpcnotrace,netns -count=1 -p 1 -parallel 4 ./test/node ./test/agent
	go test -tags=grpcnotrace,netns -count=1 -parallel 8 ./test/bench

resolved:
	test/lab/resolved-node --fetch

bench-agent: resolved ## Measure what the node agent and the cache's sidecar add (root)
	go test -tags=grpcnotrace,netns -run '^$$' -bench . -benchtime 1x ./test/agent

bench: ## Measure beside stock forward and three peers, and rewrite docs/benchmark.md (root)
	go test -tags=grpcnotrace,netns -timeout 30m -run '^$$' -bench . -benchtime 1x ./test/bench

lint: ## Run go vet and golangci-lint on all code, and check the links and the workflows
	go vet -tags=grpcnotrace,netns,e2e ./...
	$(GOLANGCI_LINT) run ./...

clean: ## Remove what was built
	rm -rf bin dist .tools

include $(wildcard build/*.mk)
