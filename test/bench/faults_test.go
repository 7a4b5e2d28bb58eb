//go:build netns

package bench

import (
	"sync"
	"testing"
	"time"

	"example.com/coredns-upstreams/test/lab"
)

func TestNoQueryFailsUnderAnyFault(t *testing.T) {
	for i, f := range faults {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, 1+i, f)
			s.start(ours)
			got := s.measure()
			t.Logf("p99 %v, slowest %v, load %.3f", got.p99, got.slowest, got.load)
			if got.failed > 0 || !s.process.Running() {
				t.Errorf("%d of %d queries failed; still running: %v", got.failed, got.queries, s.process.Running())
			}
		})
	}
}

// BenchmarkFaults runs each case once, with all forwarders side by side.
func BenchmarkFaults(b *testing.B) {
	lab.Need(b, "dnsmasq", "unbound", "dnsdist")
	stockBinary(b)
	var scores [][]score
	for _, f := range faults {
		b.Run(f.name, func(b *testing.B) {
			row := make([]score, len(subjects))
			sites := make([]*site, len(subjects))
			for i, who := range subjects {
				sites[i] = newSite(b, 1+i, f)
				sites[i].start(who)
			}
			var running sync.WaitGroup
			for i, s := range sites {
				running.Go(func() { row[i] = s.measure() })
				time.Sleep(queryGap / time.Duration(len(sites)))
			}
			running.Wait()
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(milliseconds(row[0].p99), "p99-ms")
			scores = append(scores, row)
		})
	}
	if len(scores) == len(faults) {
		publish(b, "faults", faultTables(scores))
		lab.WriteFile(b, docPath(b, "benchmark.svg"), chart(scores))
	}
}
