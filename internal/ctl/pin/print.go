package pin

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/term"
	"example.com/coredns-upstreams/internal/printable"
)

func isLeft(item Item) bool { return item.Action == Leave }

// LeavesSome reports whether the user has something left to do.
func (p Plan) LeavesSome() bool { return slices.ContainsFunc(p.Items, isLeft) }

func printPlan(w io.Writer, items []Item, dryRun bool) error {
	if len(items) == 0 {
		_, err := io.WriteString(w, "No workload needs a change.\n")
		return err
	}
	table, changes, left := term.NewTable("WORKLOAD", "ACTION", "NAMESERVERS", "WHY"), 0, 0
	for _, item := range items {
		colour := term.Plain
		if item.Changes() {
			changes++
		} else if isLeft(item) {
			left, colour = left+1, term.Yellow
		}
		servers := strings.Join(item.Nameservers, " ")
		if item.Follows {
			servers = "its node's"
		}
		table.Row(colour, item.String(), string(item.Action), servers, item.Reason)
	}
	if err := table.Print(w); err != nil {
		return err
	}
	summary := fmt.Sprintf("%d changed, %d left for you.", changes, left)
	if dryRun {
		summary = fmt.Sprintf("%d would change, %d would be left for you. Nothing was changed.", changes, left)
	}
	_, err := fmt.Fprintf(w, "%s\n%s\n", adviceText(w, items), summary)
	return err
}

// adviceText gives advice that several workloads share, as static pods do, once.
func adviceText(w io.Writer, items []Item) string {
	var order []string
	names := map[string][]string{}
	for _, item := range slices.DeleteFunc(slices.Clone(items), func(item Item) bool { return !isLeft(item) }) {
		var text strings.Builder
		label := "Fix"
		for _, advice := range item.Advice {
			fmt.Fprintf(&text, "  %-3s  %s:\n", label, printable.Text(advice.Description))
			for line := range strings.Lines(advice.YAML) {
				fmt.Fprintf(&text, "         %s\n", printable.Text(strings.TrimSuffix(line, "\n")))
			}
			if advice.Command != "" {
				fmt.Fprintf(&text, "         %s\n", term.Paint(w, term.Green, printable.Text(advice.Command)))
			}
			label = "Or"
		}
		if names[text.String()] == nil {
			order = append(order, text.String())
		}
		names[text.String()] = append(names[text.String()], item.String())
	}
	var out strings.Builder
	for _, text := range order {
		out.WriteString("\n" + printable.Text(term.Some(names[text])) + "\n" + text)
	}
	return out.String()
}

func printStillWarned(w io.Writer, items []Item, target cluster.Target) error {
	var out strings.Builder
	for _, item := range items {
		if item.Warning != "" {
			out.WriteString("  " + printable.Text(item.String()) + "\n")
		}
	}
	text := "No workload raises DNSConfigForming.\n"
	if out.Len() > 0 {
		text = fmt.Sprintf("These workloads still raise DNSConfigForming:\n%sTo end that: %s\n", &out, printable.Text(target.Upstreamsctl("pin", "--all")))
	}
	_, err := io.WriteString(w, text)
	return err
}
