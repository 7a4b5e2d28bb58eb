package main

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/install/preflight"
	"example.com/coredns-upstreams/internal/ctl/pin"
	"example.com/coredns-upstreams/internal/ctl/term"
)

// stepFlags are those of every command that takes steps.
type stepFlags struct {
	target  *cluster.Target
	dryRun  bool
	timeout time.Duration
}

func addStepFlags(cmd *cobra.Command) *stepFlags {
	f := &stepFlags{target: addClusterFlags(cmd)}
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "print a diff, and change nothing")
	cmd.Flags().DurationVar(&f.timeout, "timeout", install.DefaultTimeout, "how long to wait for each reload or rollout")
	return f
}

func (f *stepFlags) connect(cmd *cobra.Command) (*install.Installer, error) {
	if f.timeout <= 0 {
		return nil, usageErrorf("--timeout must be above zero")
	}
	client, err := cluster.Connect(cmd.Context(), *f.target)
	return f.installer(cmd, client), err
}

func (f *stepFlags) installer(cmd *cobra.Command, client *cluster.Client) *install.Installer {
	in := &install.Installer{Cluster: client, Progress: install.NewProgress(cmd.ErrOrStderr()), Timeout: f.timeout}
	in.Checks = preflight.New(in)
	return in
}

// report prints the diff of a dry run, or else what was done.
func (f *stepFlags) report(cmd *cobra.Command, diff, done string) error {
	switch {
	case !f.dryRun:
		diff = done + "\n"
	case diff == "":
		fmt.Fprintln(cmd.ErrOrStderr(), "Nothing would change.")
	}
	if term.IsTerminal(cmd.OutOrStdout()) {
		diff = printableLines(diff)
	}
	_, err := io.WriteString(cmd.OutOrStdout(), diff)
	return err
}

func (f *stepFlags) pinner(in *install.Installer) pin.Pinner {
	return pin.Pinner{Cluster: in.Cluster, DryRun: f.dryRun, Note: in.Progress.Note, Sayf: in.Progress.Sayf, Until: in.Until}
}
