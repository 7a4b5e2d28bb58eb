package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/install/admission"
	"example.com/coredns-upstreams/internal/ctl/install/k3s"
	"example.com/coredns-upstreams/internal/ctl/install/live"
	"example.com/coredns-upstreams/internal/ctl/nodefs"
)

func newUninstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Undo an install, without interrupting DNS",
		Long: `Take the steps of "upstreamsctl install" backwards, and the pins of its --pin-all out. Edits made since the install stay.
It first warns of what stock CoreDNS will do worse; to see only that and the diff, use --dry-run.
After "upstreamsctl k3s install", use "upstreamsctl k3s uninstall".`,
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
		var diff string
		byPolicy, err := admission.InUse(cmd.Context(), installer)
		if byPolicy {
			diff, err = admission.Uninstall(cmd.Context(), installer, steps.dryRun, uninstallEarlier(savedServers, false))
		} else if err == nil {
			diff, err = live.Uninstall(cmd.Context(), installer, steps.dryRun)
		}
		return steps.reportUninstall(cmd, installer, diff, err)
	}
	return cmd
}

// savedServers are those of the last k3s install.
var savedServers = k3s.Hosts{Servers: []nodefs.Host{{}}, Unnamed: true, Dir: k3s.DefaultDir}

// uninstallEarlier takes out the install beneath the policy.
func uninstallEarlier(hosts k3s.Hosts, overwriteEdits bool) admission.Earlier {
	return func(ctx context.Context, in *install.Installer, onK3s, dryRun bool) (string, error) {
		if !onK3s {
			return live.Uninstall(ctx, in, dryRun)
		}
		outcome, err := k3s.Uninstall(ctx, in, hosts, k3s.UninstallRequest{DryRun: dryRun, OverwriteEdits: overwriteEdits})
		return outcome.Diff, err
	}
}

// reportUninstall looks at what runs now: the image alone is no install, and so outlasts an uninstall.
func (f *stepFlags) reportUninstall(cmd *cobra.Command, installer *install.Installer, diff string, failure error) error {
	if failure != nil {
		return failure
	}
	if err := f.pinner(installer).AfterUninstall(cmd.Context(), cmd.ErrOrStderr()); err != nil {
		return err
	}
	switch how, toEnd := installer.StillRuns(cmd.Context()); {
	case how == "":
		return f.report(cmd, diff, "CoreDNS runs without upstreams.")
	case diff == "":
		return fmt.Errorf("there is no install to undo: CoreDNS runs upstreams %s. To end that, %s", how, toEnd)
	default:
		return f.report(cmd, diff, fmt.Sprintf("The install is undone. As before it, CoreDNS runs upstreams %s.", how))
	}
}
