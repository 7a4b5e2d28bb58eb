# Tests on a real one-node cluster. The head of test/e2e/cluster says what they need.

# test/e2e/harness looks here for what it runs. The cluster has no network, so all is built before it starts.
e2e_files := .tools/e2e

.PHONY: e2e

e2e: ## Run the cluster tests, or those matching RUN=PATTERN (as root, with K8S_BIN set)
	$(MAKE) --no-print-directory image VERSION=e2e DIST=$(e2e_files)
	go build -ldflags '-s -w' -o $(e2e_files)/ ./cmd/upstreamsctl ./test/e2e/client github.com/coredns/coredns
	$(image_tool) archive $(e2e_files)/coredns localhost/coredns:v1.15.0 $(e2e_files)/stock.tar
	go test -c -vet=off -tags=grpcnotrace,e2e -o $(e2e_files)/e2e.test ./test/e2e
	cd test/e2e && ./cluster ../../$(e2e_files)/e2e.test -test.v -test.timeout=40m -test.run="$$RUN"
