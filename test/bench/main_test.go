//go:build netns

// Package bench measures the built coredns beside its peers. The tests check our answers under the
// same faults; the benchmarks also time them, and rewrite docs/benchmark.md.
package bench

import (
	"path/filepath"
	"sync"
	"testing"

	"example.com/coredns-upstreams/test/lab"
)

func TestMain(m *testing.M) { lab.Isolate(m) }

// stockBinary is CoreDNS as its own module builds it.
func stockBinary(t testing.TB) string {
	path := filepath.Join(lab.Root(t), "bin", "stock", "coredns")
	buildStock.Do(func() { lab.Run(t, "go", "build", "-ldflags=-s -w", "-o", path, "github.com/coredns/coredns") })
	return path
}

var buildStock sync.Once
