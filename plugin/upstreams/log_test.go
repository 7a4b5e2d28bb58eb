package upstreams

import (
	"bufio"
	"fmt"
	"io"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	clog "github.com/coredns/coredns/plugin/pkg/log"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/resolvers"
	"example.com/coredns-upstreams/internal/server/health"
)

func TestFlappingServerDoesNotFloodTheLog(t *testing.T) {
	var logged strings.Builder
	clog.SetOutput(&logged)
	defer clog.SetOutput(os.Stderr)
	server := resolvers.Candidate{Addr: netip.MustParseAddrPort("192.0.2.1:53")}
	states := []health.Status{{Candidate: server, State: api.Down, Reason: api.Timeout}, {Candidate: server, State: api.Active}}

	synctest.Test(t, func(*testing.T) {
		o := newObserver(".")
		defer o.stop()
		o.statuses = func() []health.Status {
			slices.Reverse(states)
			return states[1:]
		}
		for range 100 {
			o.Changed()
		}
		time.Sleep(time.Minute)
		o.Changed()
		synctest.Wait()
	})
	const last = "zone .: no server is active: 192.0.2.1:53 is now down (timeout) (after 70 changes that were not logged)\n"
	if got := logged.String(); strings.Count(got, "\n") != 31 || !strings.HasSuffix(got, last) {
		t.Errorf("logged:\n%s", got)
	}
}

func TestLogThatNobodyReadsHoldsNobodyUp(t *testing.T) {
	reader, writer := io.Pipe()
	clog.SetOutput(writer)
	defer clog.SetOutput(os.Stderr)
	for i := range 3 * maxQueuedLines {
		log.Infof("line %d", i)
	}
	var read, dropped int
	for lines := bufio.NewScanner(reader); read+dropped < 3*maxQueuedLines && lines.Scan(); {
		var n int
		if _, err := fmt.Sscanf(lines.Text()[strings.Index(lines.Text(), ": ")+2:], "%d lines were dropped", &n); err == nil {
			dropped += n
		} else {
			read++
		}
	}
	if read < maxQueuedLines || dropped < maxQueuedLines {
		t.Errorf("%d lines were read and %d dropped", read, dropped)
	}
}
