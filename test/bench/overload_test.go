//go:build netns

package bench

import (
	"fmt"
	"os"
	"testing"
	"time"

	"example.com/coredns-upstreams/test/lab"
)

// overload is what became of the server while every resolver was silent.
type overload struct {
	sent, refused, peakMiB  float64
	descriptors             int
	localAsked, localFailed int
	recovery                time.Duration
}

func runOverload(t testing.TB, rate int, duration time.Duration) (o overload) {
	lab.Need(t, "dnsperf", "prlimit")
	s := newSite(t, fault{})
	local := "hosts /dev/null local.test {\n192.0.2.1 here.local.test\n}\n"
	server := lab.StartCoreDNSAt(t, s.listen, "errors\ncache 30\n"+local+"upstreams . "+s.file, "prlimit", "--nofile=1024")
	lab.AwaitAnswerFrom(t, s.listen, s.resolvers[0].IP())
	s.setAll(lab.Silent)

	load := lab.Start(t, "dnsperf", "-s", s.listen.Addr().String(), "-d", nameFile(t), "-c", "4", "-q", "60000", "-b", "4096",
		"-Q", fmt.Sprint(rate), "-l", fmt.Sprint(duration.Seconds()))
	for end := time.Now().Add(duration); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", server.Pid))
		lab.Must(t, err)
		o.descriptors = max(o.descriptors, len(open))
		query := lab.Fresh("test.")
		query.Question[0].Name = "here.local.test."
		o.localAsked++
		if reply, err := lab.Ask("tcp", s.listen, query); err != nil || len(reply.Answer) != 1 {
			o.localFailed++
		}
	}

	s.setAll(lab.Healthy)
	recovered := time.Now()
	lab.Eventually(t, func() error {
		for range 20 {
			if _, err := lab.Lookup(s.listen); err != nil {
				return err
			}
		}
		return nil
	})
	o.recovery = time.Since(recovered)
	load.AwaitLog(t, "Queries per second")
	o.sent, o.refused = number(t, load.Log(), `Queries sent: +(\d+)`), number(t, load.Log(), `REFUSED (\d+)`)
	o.peakMiB = peakMiB(t, server.Process)
	return o
}

func TestOverloadIsShed(t *testing.T) {
	got := runOverload(t, 5000, 6*time.Second)
	if got.refused == 0 || got.localFailed > 0 || got.peakMiB >= 170 || got.descriptors >= 512 {
		t.Errorf("%+v", got)
	}
}

func BenchmarkOverload(b *testing.B) {
	got := runOverload(b, 20_000, 30*time.Second)
	results := newTable("queries sent", "REFUSED", "peak memory", "most descriptors", "other zone failed", "recovery")
	results.row(fmt.Sprintf("%.0f", got.sent), fmt.Sprintf("%.0f", got.refused), fmt.Sprintf("%.0f MiB", got.peakMiB),
		fmt.Sprint(got.descriptors), fmt.Sprintf("%d of %d", got.localFailed, got.localAsked), shortMilliseconds(got.recovery)+" ms")
	publish(b, "overload", results.String())
}
