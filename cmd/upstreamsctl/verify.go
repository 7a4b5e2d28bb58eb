package main

import (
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
	var names domainNames
	target, format := addClusterFlags(cmd), addReportFlag(cmd)
	cmd.Flags().Var(&names, "name", "a name outside the cluster that must resolve (repeatable; default: those that the install saved, or "+snapshot.DefaultName+")")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := cluster.Connect(cmd.Context(), *target)
		if err != nil {
			return err
		}
		report, err := verify.Run(cmd.Context(), client, names)
		if err != nil {
			return err
		}
		return format.show(cmd, report, report.Notes, report.Failed())
	}
	return cmd
}
