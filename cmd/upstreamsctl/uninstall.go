package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/install/live"
)

func newUninstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Undo an install, without interrupting DNS",
		Long: `Take the steps of "upstreamsctl install" backwards, and the pins of its --pin-all out. Edits made since the install stay.
It first warns of what stock CoreDNS will do worse; to see only that and the diff, use --dry-run.
On k3s, use "upstreamsctl k3s uninstall".`,
		Example: `  upstreamsctl uninstall --dry-run
  upstreamsctl uninstall`,
		Args: cobra.NoArgs,
	}
	steps := addStepFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		installer, err := steps.connect(cmd)
		if err != nil {
			return err
		}
		diff, err := live.Uninstall(cmd.Context(), installer, steps.dryRun)
		if err != nil {
			return err
		}
		return steps.reportUninstall(cmd, installer, diff)
	}
	return cmd
}

// reportUninstall looks at what runs now: the image alone is no install, and so outlasts an uninstall.
func (f *stepFlags) reportUninstall(cmd *cobra.Command, installer *install.Installer, diff string) error {
	if err := f.unpinInstall(cmd, installer); err != nil {
		return err
	}
	switch image := installer.ImageAlone(cmd.Context()); {
	case image == "":
		return f.report(cmd, diff, "CoreDNS runs without upstreams.")
	case diff == "":
		return fmt.Errorf("there is no install to undo: CoreDNS runs upstreams through its image alone, %s. To end that, set the stock image", image)
	default:
		return f.report(cmd, diff, fmt.Sprintf("The install is undone. As before it, CoreDNS runs upstreams through its image alone, %s.", image))
	}
}
