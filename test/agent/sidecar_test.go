//go:build netns

package agent

import (
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/test/lab"
)

// BenchmarkSidecar compares a cache that asks the sidecar with one that asks the resolver itself. Every name is a miss.
func BenchmarkSidecar(b *testing.B) {
	lab.Need(b, "dnsperf")
	onNode(b, "", func(n *node) {
		lab.WriteFile(n, "/run/pod/node.conf", lab.Nameservers(n.first.IP(), n.second.IP()))
		sidecar := n.start(fmt.Sprintf("%s=1 %s=/run/pod/node.conf exec /run/pod/coredns -%s=1", api.ReplaceForwardVariable, api.FilesVariable, api.SidecarFlag))
		sidecar.AwaitStart(n)
		direct := lab.StartCoreDNS(n, "cache 30\nforward . "+n.first.IP()).Addr
		through := lab.StartCoreDNS(n, "cache 30\nforward . "+api.Slot(1).Address().String()).Addr
		lab.AwaitAnswerFrom(n, through, n.first.IP())

		times := map[netip.AddrPort][]time.Duration{}
		for range 5000 {
			for _, server := range []netip.AddrPort{through, direct} {
				start := time.Now()
				_, err := lab.Lookup(server)
				lab.Must(n, err)
				times[server] = append(times[server], time.Since(start))
			}
		}
		median := func(server netip.AddrPort) float64 {
			slices.Sort(times[server])
			return float64(times[server][len(times[server])/2]) / float64(time.Millisecond)
		}
		b.ReportMetric(median(direct), "ms-direct")
		b.ReportMetric(median(through)-median(direct), "ms-added")

		var names strings.Builder
		for range 20000 {
			names.WriteString(lab.Fresh(public).Question[0].Name + " A\n")
		}
		lab.WriteFile(n, "/run/pod/names", names.String())
		report := lab.Run(n, "dnsperf", "-s", through.Addr().String(), "-p", fmt.Sprint(through.Port()), "-d", "/run/pod/names", "-l", "10", "-Q", "2000")
		b.ReportMetric(number(n, report, `Queries per second: +([\d.]+)`), "qps")
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", sidecar.Pid))
		lab.Must(n, err)
		b.ReportMetric(number(n, string(status), `RssAnon:\s+(\d+)`)/1024, "MiB-own")
		b.ReportMetric(number(n, string(status), `VmHWM:\s+(\d+)`)/1024, "MiB-peak")
	})
}

// On a node whose files name only its loopback resolver and the cache, the sidecar must find the way round itself.
func TestSidecarDoesNotLoopThroughTheNodesResolver(t *testing.T) {
	onNode(t, "", func(n *node) {
		own := api.Slot(1).Address()
		cache := lab.StartCoreDNSAt(n, lab.Port53("10.42.0.1"), "forward . "+own.String())
		n.resolvectl("dns lan 10.42.0.1")
		sidecar := &lab.Server{MetricsAddr: netip.AddrPortFrom(own, api.SidecarMetricsPort)}
		sidecar.Process = n.start(fmt.Sprintf("%s=1 %s=10.42.0.1 exec /run/pod/coredns -%s=1", api.ReplaceForwardVariable, api.ExcludeVariable, api.SidecarFlag))
		sidecar.AwaitStart(n)
		lab.Eventually(n, func() error {
			if len(sidecar.Scrape(n).Select(api.CandidateMetric, "address", stub.String(), "state", string(api.Looping))) == 0 {
				return fmt.Errorf("%s is not known to loop", stub)
			}
			return nil
		})

		n.resolvectl("dns lan " + n.first.IP())
		lab.AwaitAnswerFrom(n, cache.Addr, n.first.IP())
	})
}
