package main

import "github.com/spf13/cobra"

func newK3sUninstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Hand CoreDNS back to k3s, without interrupting DNS",
		Long: `Take the steps backwards through our file, until the stock image serves. Then remove our files, so
that k3s applies its own coredns.yaml again. Backups stay.`,
		Example: `  sudo upstreamsctl k3s uninstall
  upstreamsctl k3s uninstall --dry-run`,
		Args: cobra.NoArgs,
	}
	k, steps := addK3sFlags(cmd), addStepFlags(cmd)
	k.addOverwriteFlag(cmd)
	cmd.Flags().StringArrayVar(&k.agents, "agent", nil, "an agent from which to remove the image's archive, as the `host` that ssh takes (repeatable)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return runUninstall(cmd, steps, k) }
	return cmd
}
