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

var buildStock, addressesAdded sync.Once

// addAddresses gives the tests' namespace more addresses of its own: public ones, a large range, and
// one of IPv6, without which glibc does not ask for AAAA.
func addAddresses(t testing.TB) {
	addressesAdded.Do(func() {
		for _, prefix := range []string{"11.0.0.1/16", "198.18.0.1/16", "fd00::1/128"} {
			lab.Run(t, "ip", "address", "add", prefix, "dev", "lo")
		}
	})
}
