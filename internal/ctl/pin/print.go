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

// adviceText gives advice that several workloads share, as static pods do, once.
func adviceText(items []Item) string {
	names := map[string][]string{}
	for _, item := range items {
		var text strings.Builder
		label := "Fix"
		for _, advice := range item.Advice {
			fmt.Fprintf(&text, "  %-3s  %s:\n", label, printable.Text(advice.Description))
			for line := range strings.Lines(advice.YAML) {
				fmt.Fprintf(&text, "         %s\n", printable.Text(strings.TrimSuffix(line, "\n")))
			}
			if advice.Command != "" {
				fmt.Fprintf(&text, "         %s\n", printable.Text(advice.Command))
			}
			label = "Or"
		}
		names[text.String()] = append(names[text.String()], item.String())
	}
	var blocks []string
	for text, sharing := range names {
		blocks = append(blocks, "\n"+printable.Text(term.Some(sharing))+"\n"+text)
	}
	slices.Sort(blocks)
	return strings.Join(blocks, "")
}
