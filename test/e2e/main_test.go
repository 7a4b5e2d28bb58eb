//go:build e2e

// Package e2e tests the image and upstreamsctl on a real cluster. Run it with `make e2e`.
package e2e

import (
	"testing"

	"example.com/coredns-upstreams/test/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
