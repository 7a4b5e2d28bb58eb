package main

import (
	"github.com/spf13/cobra"

	"example.com/coredns-upstreams/internal/ctl/status"
)

func newVersionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Show the version of this tool, and of each CoreDNS replica",
		Long:  "Version shows its own version even where no cluster can be reached. The exit status is then still 0.",
		Example: `  upstreamsctl version
  upstreamsctl version --client -o json`,
		Args: cobra.NoArgs,
	}
	target, format := addClusterFlags(cmd), addReportFlag(cmd)
	clientOnly := cmd.Flags().Bool("client", false, "do not ask the cluster")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		report := status.OwnVersion()
		var notes []string
		if !*clientOnly {
			if report = status.ReadVersions(cmd.Context(), *target); report.Error != "" {
				notes = []string{"the replicas' versions are not known: " + report.Error}
			}
		}
		return format.show(cmd, outcome{report, notes, false})
	}
	return cmd
}
