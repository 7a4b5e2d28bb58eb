package main

import (
	"encoding/json"
	"errors"
	"io"

	"github.com/spf13/cobra"
)

// reportFormat is the -o flag of every command that prints a report.
type reportFormat string

const (
	formatTable reportFormat = "table"
	formatJSON  reportFormat = "json"
)

func addReportFlag(cmd *cobra.Command) *reportFormat {
	format := formatTable
	cmd.Flags().VarP(&format, "output", "o", "report as table or json")
	choices := []string{string(formatTable), string(formatJSON)}
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
	return &format
}

func (f *reportFormat) String() string { return string(*f) }

func (*reportFormat) Type() string { return "format" }

func (f *reportFormat) Set(value string) error {
	if format := reportFormat(value); format == formatTable || format == formatJSON {
		*f = format
		return nil
	}
	return errors.New("want table or json")
}

func printJSON[Report any](w io.Writer, report Report) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(report)
}

// show prints a report in the chosen format. The notes go first, so that the verdict is last. JSON has them inside.
func (f *reportFormat) show(cmd *cobra.Command, report interface{ Print(io.Writer) error }, notes []string, failed bool) (err error) {
	if *f == formatJSON {
		err = printJSON(cmd.OutOrStdout(), report)
	} else {
		printNotes(cmd, notes)
		err = report.Print(cmd.OutOrStdout())
	}
	if err == nil && failed {
		return errFindings
	}
	return err
}
