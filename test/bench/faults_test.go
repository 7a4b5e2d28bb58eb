//go:build netns

package bench

import (
	"cmp"
	"flag"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/coredns-upstreams/test/lab"
)

var tested = flag.String("subject", ours.name, "the forwarder that the tests check, by its name in the tables")

func TestNoQueryFailsUnderAnyFault(t *testing.T) {
	check(t, slices.Concat(faults, partialFaults), *tested)
}

func TestAnswersAreRight(t *testing.T) { check(t, answerCases, *tested) }

func TestRoundRobin(t *testing.T) { check(t, faults[:4], ourRace.name) }

func check(t *testing.T, cases []fault, name string) {
	lab.Need(t, "nft", "getent")
	all := slices.Concat(keepingOrder, racing)
	i := slices.IndexFunc(all, func(who subject) bool { return who.name == name })
	if i < 0 {
		t.Fatalf("no forwarder is called %q", name)
	}
	for _, f := range cases {
		t.Run(f.name, func(t *testing.T) {
			if !f.heavy() {
				t.Parallel()
			}
			f.rate = cmp.Or(f.rate, usualRate/2) // so that eight cases at once leave a busy machine some room
			s := newSite(t, f)
			if s.start(all[i]); s.process == nil {
				t.Fatal("it cannot start")
			}
			got := s.measure()
			t.Logf("%s: %s; %v", f.name, got.withMedian(), got.replies)
			if got.failed+got.wrong > 0 || !s.process.Running() {
				t.Errorf("of %d clients, %d failed and %d got a wrong answer; still running: %v", got.clients, got.failed, got.wrong, s.process.Running())
			}
			if f.must != nil {
				lab.Must(t, f.must(s, got))
			}
		})
	}
}

func BenchmarkAnswers(b *testing.B) {
	lab.Need(b, "dnsmasq", "unbound", "getent")
	if rows := compare(b, answerCases, corednsSubjects); len(rows) == len(answerCases) {
		publish(b, "answers", detailedTable(rows))
	}
}

func BenchmarkPartialFaults(b *testing.B) {
	lab.Need(b, "dnsmasq", "unbound", "nft")
	if rows := compare(b, partialFaults, corednsSubjects); len(rows) == len(partialFaults) {
		publish(b, "partial", detailedTable(rows))
	}
}

func BenchmarkKeepingOrder(b *testing.B) {
	lab.Need(b, "dnsmasq", "dnsdist")
	if rows := compare(b, faults, keepingOrder); len(rows) == len(faults) {
		publish(b, "ordered", peerTable(rows, keepingOrder))
		lab.WriteFile(b, docPath(b, "benchmark.svg"), chart(rows, keepingOrder))
	}
}

func BenchmarkRacing(b *testing.B) {
	lab.Need(b, "dnsmasq", "unbound", "dnsdist")
	cases := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return f.ordered })
	if rows := compare(b, cases, racing); len(rows) == len(cases) {
		publish(b, "racing", peerTable(rows, racing))
	}
}

// row is how each forwarder did in one case.
type row struct {
	name   string
	scores []score
}

// sideBySide is how many forwarders two cores serve at the usual rate without a queue.
const sideBySide = 10

// compare runs each case once. Light cases share the machine, to save time.
func compare(b *testing.B, cases []fault, who []subject) (rows []row) {
	stockBinary(b)
	for len(cases) > 0 {
		batch := cases[:min(len(cases), sideBySide/len(who))]
		if i := slices.IndexFunc(batch, fault.heavy); i >= 0 {
			batch = batch[:max(1, i)]
		}
		cases = cases[len(batch):]
		var names []string
		for _, f := range batch {
			names = append(names, f.name)
		}
		b.Run(strings.Join(names, "+"), func(b *testing.B) {
			rows = append(rows, measureAll(b, batch, who)...)
			b.ReportMetric(0, "ns/op")
		})
	}
	return rows
}

// measureAll runs the forwarders at once, or in turn if the case is heavy.
func measureAll(t testing.TB, cases []fault, who []subject) []row {
	rows := make([]row, len(cases))
	var sites []*site
	for i, f := range cases {
		rows[i] = row{f.name, make([]score, len(who))}
		for _, forwarder := range who {
			s := newSite(t, f)
			s.start(forwarder)
			sites = append(sites, s)
		}
	}
	var running sync.WaitGroup
	for i, s := range sites {
		running.Go(func() { rows[i/len(who)].scores[i%len(who)] = s.measure() })
		time.Sleep(time.Second / time.Duration(usualRate*len(sites)))
		if s.fault.heavy() {
			running.Wait()
		}
	}
	running.Wait()
	return rows
}
