.PHONY: generate

generate: ## Write the generated files under deploy/ anew
	go test ./cmd/upstreamsctl -count=1 -run TestDeployIsUpToDate -update-deploy

# The cluster tests upgrade what the releases install, so they build them from the history.
released := .tools/e2e/released

e2e-files: $(foreach commit,9c841b6 c5d8c5e,$(released)/$(commit)/image.tar)
$(released)/%/image.tar: | .tools/image
	@set -e; if git cat-file -e $* 2>/dev/null; then set -x; \
		rm -rf $(@D); mkdir -p $(@D)/source; \
		git archive $* | tar -x -C $(@D)/source; \
		go build -C $(@D)/source -ldflags '-s -w' -o .. ./cmd/coredns ./cmd/upstreamsctl; \
		rm -rf $(@D)/source; \
		.tools/image archive $(@D)/coredns localhost/coredns-upstreams:$* $@; \
	fi
