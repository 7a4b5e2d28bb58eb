//go:build netns

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/coredns-upstreams/test/lab"
)

func docPath(t testing.TB, name string) string { return filepath.Join(lab.Root(t), "docs", name) }

// publish prints a section and puts it between its marks in docs/benchmark.md.
func publish(t testing.TB, section, text string) {
	fmt.Println(text)
	path := docPath(t, "benchmark.md")
	page, err := os.ReadFile(path)
	lab.Must(t, err)
	begin, end := "<!-- "+section+" -->\n", "<!-- /"+section+" -->"
	before, rest, _ := strings.Cut(string(page), begin)
	_, after, found := strings.Cut(rest, end)
	if !found {
		t.Fatalf("%s lacks the marks of %s", path, section)
	}
	lab.WriteFile(t, path, before+begin+text+end+after)
}

type table struct{ strings.Builder }

func newTable(header ...string) *table {
	t := new(table)
	t.row(header...)
	t.WriteString(strings.Repeat("| --- ", len(header)) + "|\n")
	return t
}

func (t *table) row(cells ...string) { t.WriteString("| " + strings.Join(cells, " | ") + " |\n") }

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func shortMilliseconds(d time.Duration) string {
	if d < 100*time.Millisecond {
		return fmt.Sprintf("%.1f", milliseconds(d))
	}
	return fmt.Sprintf("%.0f", milliseconds(d))
}

// peerTable leaves out the number of clients, because all its cases run at the usual rate.
func peerTable(rows []row, who []subject) string {
	results := newTable(append([]string{"case"}, namesOf(who)...)...)
	for _, r := range rows {
		results.row(append([]string{r.name}, r.cells(score.String)...)...)
	}
	return results.String()
}

func detailedTable(rows []row) string {
	results := newTable(append([]string{"case", "clients"}, namesOf(corednsSubjects)...)...)
	for _, r := range rows {
		results.row(append([]string{r.name, fmt.Sprint(r.scores[0].clients)}, r.cells(score.withMedian)...)...)
	}
	return results.String()
}

func namesOf(who []subject) (names []string) {
	for _, forwarder := range who {
		names = append(names, forwarder.name)
	}
	return names
}

// cells has one for each forwarder.
func (r row) cells(show func(score) string) (cells []string) {
	for _, s := range r.scores {
		if s.started {
			cells = append(cells, show(s))
		} else {
			cells = append(cells, "cannot start")
		}
	}
	return cells
}

func (s score) String() string {
	return fmt.Sprintf("%s/%s/%.2f%s", shortMilliseconds(s.p99), shortMilliseconds(s.slowest), s.load, s.mistakes())
}

func (s score) withMedian() string { return shortMilliseconds(s.median) + "/" + s.String() }

func (s score) mistakes() (text string) {
	if s.wrong > 0 {
		text += fmt.Sprintf(", **%d wrong**", s.wrong)
	}
	if s.failed > 0 {
		text += fmt.Sprintf(", **%d failed**", s.failed)
	}
	return text
}
