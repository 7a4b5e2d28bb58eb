package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/install/admission"
	"example.com/coredns-upstreams/internal/ctl/install/k3s"
	"example.com/coredns-upstreams/internal/ctl/install/live"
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
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return runUninstall(cmd, steps, new(k3sFlags)) }
	return cmd
}

// runUninstall is both uninstall and k3s uninstall.
func runUninstall(cmd *cobra.Command, f *stepFlags, k *k3sFlags) error {
	ctx := cmd.Context()
	in, err := f.connect(cmd)
	if err != nil {
		return err
	}
	var done k3s.Outcome
	byPolicy, err := admission.InUse(ctx, in)
	switch {
	case byPolicy:
		done.Diff, err = admission.Uninstall(ctx, in, f.dryRun, k.uninstallEarlier)
	case k.used: // also after an error: it knows better what is wrong
		done, err = k3s.Uninstall(ctx, in, k.hosts(), k3s.UninstallRequest{DryRun: f.dryRun, OverwriteEdits: k.request.OverwriteEdits})
		showServers(in, done.States)
	case err == nil:
		done.Diff, err = live.Uninstall(ctx, in, f.dryRun)
	}
	if err != nil {
		return err
	}
	if err := f.pinner(in).AfterUninstall(ctx, cmd.ErrOrStderr()); err != nil {
		return err
	}
	if done.Disabled {
		return f.report(cmd, done.Diff, "Our files are removed. k3s runs with --disable=coredns, and does not manage CoreDNS.")
	}
	// The image alone is no install, and so outlasts an uninstall.
	switch how, toEnd := in.StillRuns(ctx); {
	case how == "":
		return f.report(cmd, done.Diff, "CoreDNS runs without upstreams.")
	case done.Diff == "":
		return fmt.Errorf("there is no install to undo: CoreDNS runs upstreams %s. To end that, %s", how, toEnd)
	default:
		return f.report(cmd, done.Diff, fmt.Sprintf("The install is undone. As before it, CoreDNS runs upstreams %s.", how))
	}
}

// uninstallEarlier takes out the install beneath the policy.
func (k *k3sFlags) uninstallEarlier(ctx context.Context, in *install.Installer, onK3s, dryRun bool) (string, error) {
	if !onK3s {
		return live.Uninstall(ctx, in, dryRun)
	}
	done, err := k3s.Uninstall(ctx, in, k.hosts(), k3s.UninstallRequest{DryRun: dryRun, OverwriteEdits: k.request.OverwriteEdits})
	return done.Diff, err
}
