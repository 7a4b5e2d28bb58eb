package install

import (
	"fmt"
	"io"
	"strings"

	"example.com/coredns-upstreams/internal/ctl/term"
	"example.com/coredns-upstreams/internal/printable"
)

// Progress tells what is going on.
type Progress struct {
	out   io.Writer
	noted map[string]bool
}

// NewProgress writes to out.
func NewProgress(out io.Writer) *Progress { return &Progress{out: out, noted: map[string]bool{}} }

// Sayf prints a line.
func (p *Progress) Sayf(format string, args ...any) {
	fmt.Fprintln(p.out, printableLines(fmt.Sprintf(format, args...)))
}

// Note prints each warning once, however often it comes up.
func (p *Progress) Note(notes ...string) {
	for _, note := range notes {
		if !p.noted[note] {
			p.noted[note] = true
			fmt.Fprintln(p.out, term.Paint(p.out, term.Yellow, "note:"), printableLines(note))
		}
	}
}

// Table prints a table.
func (p *Progress) Table(table *term.Table) {
	_ = table.Print(p.out) // progress that cannot be shown stops nothing
}

// printableLines indents further lines, so that text from the cluster cannot pass for a line of ours.
func printableLines(text string) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	for i, line := range lines {
		lines[i] = printable.Text(line)
	}
	return strings.Join(lines, "\n    ")
}
