# Tests on a real three-node cluster. The head of test/e2e/cluster says what they need.

# test/e2e/harness looks here for what it runs. The cluster has no network, so all is built before it starts.
e2e_files := .tools/e2e
# Every node starts with these.
e2e_images := $(e2e_files)/images
e2e_env := IMAGES="$(CURDIR)/$(e2e_images)"
addon_module := test/e2e/standin/addon

.PHONY: e2e e2e-up e2e-down e2e-files lint-modules

e2e: e2e-files ## Run the cluster tests, or in one cluster those matching RUN=PATTERN (as root, with K8S_BIN set)
	go test -c -vet=off -ldflags '-s -w' -tags=grpcnotrace,e2e -o $(e2e_files)/e2e.test ./test/e2e
	$(if $(KEPT),for n in 1 2 3; do $(e2e_files)/enter on-node $$n ctr images import $(e2e_images)/ours.tar || exit; done)
	$(e2e_env) $(if $(KEPT),ENTER="$(CURDIR)/$(e2e_files)/enter") \
		test/e2e/side-by-side "$(CURDIR)/$(e2e_files)/e2e.test" "$(CURDIR)/$(e2e_files)/logs" "$$RUN"

e2e-up: e2e-files ## Keep a cluster for an hour, for `.tools/e2e/enter COMMAND` and `make e2e KEPT=1` (POLICY=1 for the Policy tests)
	$(e2e_env) test/e2e/cluster bash -ec 'mkfifo "$$LAB/down"; ln -sf "$$LAB/enter" $(e2e_files)/enter; \
		echo "The cluster is up."; read -t 3600 <>"$$LAB/down" || true; rm $(e2e_files)/enter'

e2e-down: ## End that cluster
	$(e2e_files)/enter bash -c 'echo >"$$LAB/down"'

e2e-files: resolved $(addprefix $(e2e_images)/,ours.tar stock.tar client.tar) $(e2e_files)/addon
	go build -ldflags '-s -w' -o $(e2e_files)/ ./cmd/upstreamsctl

# Go touches a program that is up to date, so it takes checksums to spare the packing of the images.
image_inputs := .tools/linux-$(shell go env GOHOSTARCH)/coredns .tools/image
$(e2e_files)/image.sums: FORCE
	@mkdir -p $(e2e_images)
	$(MAKE) --no-print-directory $(image_inputs) VERSION=e2e
	@cksum $(image_inputs) | cmp -s - $@ || cksum $(image_inputs) >$@

$(e2e_images)/ours.tar: $(e2e_files)/image.sums
	$(MAKE) --no-print-directory image VERSION=e2e DIST=$(e2e_files)
	ln -f $(e2e_files)/coredns-upstreams-e2e-$(ARCH).tar $@

$(e2e_images)/stock.tar: go.mod | $(e2e_files)/image.sums
	go build -ldflags '-s -w' -o $(e2e_files)/ github.com/coredns/coredns
	$(image_tool) archive $(e2e_files)/coredns localhost/coredns:v1.15.0 $@

$(e2e_images)/client.tar: go.mod $(wildcard test/e2e/client/* test/e2e/query/*) | $(e2e_files)/image.sums
	go build -ldflags '-s -w' -o $(e2e_files)/ ./test/e2e/client
	$(image_tool) archive $(e2e_files)/client localhost/client:e2e $@

$(e2e_files)/addon: $(wildcard $(addon_module)/*)
	go build -C $(addon_module) -ldflags '-s -w' -o "$(CURDIR)/$@" .

lint: lint-modules
lint-modules:
	for module in $(addon_module) test/evaluator; do (cd $$module && go vet ./... && $(GOLANGCI_LINT) run ./...) || exit; done
