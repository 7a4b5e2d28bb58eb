package main

import (
	"github.com/spf13/cobra"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/status"
)

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show which resolvers each CoreDNS replica uses",
		Long: `Status asks each replica through the API server, and shows its servers.
Replicas that agree are shown once; --all shows each replica, with every file and server.
The exit status is 1 if cluster DNS has a fault, or a replica cannot be read.`,
		Example: `  upstreamsctl status
  upstreamsctl status --all
  upstreamsctl status -n coredns -o json`,
		Args: cobra.NoArgs,
	}
	target, format := addClusterFlags(cmd), addReportFlag(cmd)
	all := cmd.Flags().Bool("all", false, "show each replica by itself, with skipped servers and missing files")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := cluster.Connect(cmd.Context(), *target)
		if err != nil {
			return err
		}
		report, err := status.Run(cmd.Context(), client)
		if err != nil {
			return err
		}
		report.All = *all
		return format.show(cmd, report, report.Remarks(), report.Failed())
	}
	return cmd
}
