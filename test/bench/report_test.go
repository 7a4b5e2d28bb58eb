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

func scoreTable(rows []row, who []subject, cell func(score) string) string {
	header := []string{"case", "clients"}
	for _, forwarder := range who {
		header = append(header, forwarder.name)
	}
	results := newTable(header...)
	for _, r := range rows {
		cells := []string{r.name, fmt.Sprint(r.scores[0].clients)}
		for _, s := range r.scores {
			if s.started {
				cells = append(cells, cell(s))
			} else {
				cells = append(cells, "cannot start")
			}
		}
		results.row(cells...)
	}
	return results.String()
}

func peerTable(rows []row, who []subject) string { return scoreTable(rows, who, score.String) }

func detailedTable(rows []row) string {
	return scoreTable(rows, corednsSubjects, func(s score) string {
		return fmt.Sprintf("%s / %s / %s / %.2f / %.0f%%%s", shortMilliseconds(s.median), shortMilliseconds(s.p99), shortMilliseconds(s.slowest),
			s.load, 100*float64(s.toSecond)/float64(s.clients), s.mistakes())
	})
}

func (s score) String() string {
	return fmt.Sprintf("%s / %s / %.2f%s", shortMilliseconds(s.p99), shortMilliseconds(s.slowest), s.load, s.mistakes())
}

func (s score) mistakes() (text string) {
	if s.wrong > 0 {
		text += fmt.Sprintf(", **%d wrong**", s.wrong)
	}
	if s.failed > 0 {
		text += fmt.Sprintf(", **%d failed**", s.failed)
	}
	return text
}
