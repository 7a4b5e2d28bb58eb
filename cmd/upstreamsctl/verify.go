package main

import (
	"context"

	"github.com/spf13/cobra"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/ctl/verify"
)

func newVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Prove that the install works",
		Long: `Check that every pod is ready and runs upstreams, without a DNSConfigForming event; that each resolves an
internal name and the names that the install saved, through a port-forward; and that each Service has
ready UDP and TCP endpoints. It changes nothing, says what it has not tested, and exits with 1 if a check fails.`,
		Example: `  upstreamsctl verify
  upstreamsctl verify --name intranet.corp.example -o json`,
		Args: cobra.NoArgs,
	}
	var names []string
	cmd.Flags().Func("name", "a `name` outside the cluster that must resolve (repeatable; default: those that the install saved, or "+snapshot.DefaultName+")",
		appendTo(&names, parseName))
	return reportOnCluster(cmd, func(ctx context.Context, client *cluster.Client) (outcome, error) {
		report, err := verify.Run(ctx, client, names)
		return outcome{report, report.Notes, report.Failed()}, err
	})
}
