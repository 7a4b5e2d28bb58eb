package main

import (
	"github.com/spf13/cobra"

	"example.com/coredns-upstreams/internal/ctl/install/admission"
	"example.com/coredns-upstreams/internal/ctl/install/k3s"
)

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
	var request k3s.UninstallRequest
	where, steps := addHostFlags(cmd), addStepFlags(cmd)
	addOverwriteFlag(cmd, &request.OverwriteEdits)
	cmd.Flags().StringArrayVar(&where.agents, "agent", nil, "an agent from which to remove the image's archive, as the `host` that ssh takes (repeatable)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		hosts, err := where.hosts()
		if err != nil {
			return err
		}
		installer, err := steps.connect(cmd)
		if err != nil {
			return err
		}
		if byPolicy, _ := admission.InUse(cmd.Context(), installer); byPolicy { // k3s.Uninstall knows better what is wrong
			diff, err := admission.Uninstall(cmd.Context(), installer, steps.dryRun, uninstallEarlier(hosts, request.OverwriteEdits))
			return steps.reportUninstall(cmd, installer, diff, err)
		}
		request.DryRun = steps.dryRun
		outcome, err := k3s.Uninstall(cmd.Context(), installer, hosts, request)
		if err := reportServers(cmd, outcome, err); err != nil {
			return err
		}
		if outcome.Disabled {
			if err := steps.pinner(installer).AfterUninstall(cmd.Context(), cmd.ErrOrStderr()); err != nil {
				return err
			}
			return steps.report(cmd, outcome.Diff, "Our files are removed. k3s runs with --disable=coredns, and does not manage CoreDNS.")
		}
		return steps.reportUninstall(cmd, installer, outcome.Diff, nil)
	}
	return cmd
}
