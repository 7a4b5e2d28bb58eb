package main

import "github.com/spf13/cobra"

func newUninstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Undo an install, without interrupting DNS",
		Long: `Take the steps of "upstreamsctl install" backwards. Edits made since the install stay.
On k3s, use "upstreamsctl k3s uninstall".`,
		Example: `  upstreamsctl uninstall --dry-run
  upstreamsctl uninstall`,
		Args: cobra.NoArgs,
	}
	steps := addStepFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		runner, err := steps.connect(cmd)
		if err != nil {
			return err
		}
		diff, err := runner.Uninstall(cmd.Context(), steps.dryRun)
		if err != nil {
			return err
		}
		return steps.report(cmd, diff, "CoreDNS runs without upstreams.")
	}
	return cmd
}
