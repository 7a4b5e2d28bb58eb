package main

import (
	"context"
	"encoding/json"
	"io"

	"github.com/spf13/cobra"

	"example.com/coredns-upstreams/internal/ctl/cluster"
)

// reportFormat is the -o flag of every command that prints a report.
type reportFormat string

const (
	formatTable reportFormat = "table"
	formatJSON  reportFormat = "json"
)

func addReportFlag(cmd *cobra.Command) *reportFormat {
	format := formatTable
	addChoice(cmd, &format, "output", "o", "the report's `format`", formatTable, formatJSON)
	return &format
}

// outcome is what a command has found.
type outcome struct {
	report interface{ Print(io.Writer) error }
	notes  []string
	failed bool
}

// reportOnCluster makes cmd connect to a cluster, and show what examine finds there.
func reportOnCluster(cmd *cobra.Command, examine func(context.Context, *cluster.Client) (outcome, error)) *cobra.Command {
	target, format := addClusterFlags(cmd), addReportFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := cluster.Connect(cmd.Context(), *target)
		if err != nil {
			return err
		}
		found, err := examine(cmd.Context(), client)
		if err != nil {
			return err
		}
		return format.show(cmd, found)
	}
	return cmd
}

// show prints the notes first, so that the verdict is last. JSON has them inside.
func (f reportFormat) show(cmd *cobra.Command, o outcome) (err error) {
	if f == formatJSON {
		err = printJSON(cmd.OutOrStdout(), o.report)
	} else {
		printNotes(cmd, o.notes)
		err = o.report.Print(cmd.OutOrStdout())
	}
	if err == nil && o.failed {
		return errFindings
	}
	return err
}

func printJSON[Report any](w io.Writer, report Report) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(report)
}
