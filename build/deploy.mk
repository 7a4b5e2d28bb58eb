.PHONY: generate

generate: ## Write the generated files under deploy/ anew
	go test ./cmd/upstreamsctl -count=1 -run TestDeployIsUpToDate -update-deploy
