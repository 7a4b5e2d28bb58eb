//go:build netns

// Package monitoring tests deploy/monitoring with a real Prometheus. Run it with `make test-monitoring`.
package monitoring

import (
	"os"
	"testing"

	"sigs.k8s.io/yaml"

	"example.com/coredns-upstreams/test/lab"
)

const folder = "../../deploy/monitoring/"

func TestMain(m *testing.M) { lab.Isolate(m) }

// load reads a YAML or JSON file of deploy/monitoring.
func load[T any](t *testing.T, name string) (value T) {
	t.Helper()
	text, err := os.ReadFile(folder + name)
	lab.Must(t, err)
	lab.Must(t, yaml.Unmarshal(text, &value))
	return value
}
