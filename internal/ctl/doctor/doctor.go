// Package doctor shows all that is wrong with cluster DNS, with the cost and the fixes.
package doctor

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/ctl/check"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/ctl/term"
	"example.com/coredns-upstreams/internal/printable"
)

// Report is all that the doctor has to say.
type Report struct {
	Start *check.Start `json:"start,omitempty"`
	check.Report
}

// Examiner looks at what only another command knows how to read, such as other workloads or k3s's disks.
type Examiner func(context.Context, *cluster.Client, *snapshot.Snapshot) (check.Report, error)

// Run changes nothing. It looks up the names, and compares replicas that differ on them too.
func Run(ctx context.Context, c *cluster.Client, names []string, others ...Examiner) (report Report, err error) {
	if err := c.Require(ctx, append(c.CoreDNSPermissions(), c.Permission("list", "endpointslices.discovery.k8s.io"))...); err != nil {
		return report, err
	}
	s, err := snapshot.ReadAll(ctx, c)
	if err != nil {
		return report, err
	}
	s.AskToCompare(ctx, c, names...)
	s.AskGiven(ctx, c, snapshot.Question{Type: dns.TypeA}, names...)
	report.Report = check.Any(s)
	for _, examine := range others {
		found, err := examine(ctx, c, s)
		if err != nil {
			return report, err
		}
		report.Add(found)
	}
	report.Start = check.StartOf(s, report.Findings)
	return report, ctx.Err()
}

// Print starts with the command to run first.
func (r Report) Print(w io.Writer) error {
	var out strings.Builder
	findings := r.Findings
	if start := r.Start; start != nil {
		fmt.Fprintf(&out, "Start here, to fix %d of %d. %s:\n  %s\n\n", start.Findings, len(findings),
			printable.Text(start.Description), term.Paint(w, term.Green, printable.Text(start.Command)))
	}
	for _, finding := range findings {
		fmt.Fprintf(&out, "%s  %s\n", term.Paint(w, term.Red, string(finding.Check)), printable.Text(finding.Object))
		fmt.Fprintf(&out, "  Wrong  %s\n  Cost   %s\n", printable.Text(finding.Problem), printable.Text(finding.Cost))
		label := "Fix"
		for _, fix := range finding.Fixes {
			fmt.Fprintf(&out, "  %-5s  %s:\n           %s\n", label, printable.Text(fix.Description), term.Paint(w, term.Green, printable.Text(fix.Command)))
			label = "Or"
		}
		out.WriteString("\n")
	}
	switch len(findings) {
	case 0:
		out.WriteString(term.Paint(w, term.Green, "No findings.") + "\n")
	case 1:
		out.WriteString("1 finding.\n")
	default:
		fmt.Fprintf(&out, "%d findings.\n", len(findings))
	}
	_, err := io.WriteString(w, out.String())
	return err
}
