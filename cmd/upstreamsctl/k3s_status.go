package main

import (
	"github.com/spf13/cobra"

	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/install/k3s"
)

func newK3sStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Tell whether the install will last",
		Long: `Compare the servers' files with each other, with the cluster's list of servers, with what k3s applied
last, and with the coredns.yaml that k3s has written since. It also reports the faults of cluster DNS.
It changes nothing, and exits with 1 on a finding.`,
		Example: `  sudo upstreamsctl k3s status
  upstreamsctl k3s status --ssh one --ssh two --ssh three --sudo -o json`,
		Args: cobra.NoArgs,
	}
	k, target, format := addK3sFlags(cmd), addClusterFlags(cmd), addReportFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		status, err := k3s.ReadStatus(cmd.Context(), *target, k.hosts(), install.NewProgress(cmd.ErrOrStderr()))
		if err != nil {
			return err
		}
		return format.show(cmd, outcome{status, status.Notes, len(status.Findings) > 0})
	}
	return cmd
}
