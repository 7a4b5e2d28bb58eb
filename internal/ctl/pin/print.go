package pin

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/ctl/term"
	"example.com/coredns-upstreams/internal/printable"
)

func printPlan(w io.Writer, items []Item, dryRun bool) error {
	if len(items) == 0 {
		_, err := io.WriteString(w, "No workload needs a change.\n")
		return err
	}
	var left []Item
	table, changes := term.NewTable("WORKLOAD", "ACTION", "NAMESERVERS", "WHY"), 0
	for _, item := range items {
		colour := term.Plain
		if item.Changes() {
			changes++
		} else if item.Action == Leave {
			left, colour = append(left, item), term.Yellow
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
	summary := fmt.Sprintf("%d changed, %d left for you.", changes, len(left))
	if dryRun {
		summary = fmt.Sprintf("%d would change, %d would be left for you. Nothing was changed.", changes, len(left))
	}
	_, err := fmt.Fprintf(w, "%s\n%s\n", adviceText(left), summary)
	return err
}

// adviceText gives advice that neighbours share, as static pods do, once.
func adviceText(items []Item) string {
	var text strings.Builder
	for i, item := range items {
		text.WriteString("\n" + printable.Text(item.String()))
		if i+1 < len(items) && slices.Equal(item.Advice, items[i+1].Advice) {
			continue
		}
		label := "Fix"
		for _, advice := range item.Advice {
			fmt.Fprintf(&text, "\n  %-3s  %s:", label, printable.Text(advice.Description))
			for line := range strings.Lines(advice.YAML + advice.Command) {
				text.WriteString("\n         " + printable.Text(strings.TrimSuffix(line, "\n")))
			}
			label = "Or"
		}
		text.WriteString("\n")
	}
	return text.String()
}
