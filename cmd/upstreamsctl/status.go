package main

import (
	"context"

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
	all := cmd.Flags().Bool("all", false, "show each replica by itself, with skipped servers and missing files")
	return reportOnCluster(cmd, func(ctx context.Context, client *cluster.Client) (outcome, error) {
		report, err := status.Run(ctx, client)
		report.All = *all
		return outcome{report, report.Remarks(), report.Failed()}, err
	})
}
