package main

import (
	"errors"

	"github.com/spf13/cobra"

	"example.com/coredns-upstreams/internal/ctl/install/admission"
	"example.com/coredns-upstreams/internal/ctl/install/k3s"
	"example.com/coredns-upstreams/internal/ctl/install/live"
)

func newInstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Make a live cluster's CoreDNS run upstreams, without interrupting DNS",
		Long: `Show which resolvers CoreDNS has, change its pods, and verify. A failure rolls the steps back.
Running it again finishes an interrupted install, or upgrades one; flags that are left out keep their values.

Where the API server has MutatingAdmissionPolicy, a policy changes the pods as they are created, and the install
outlasts whatever owns CoreDNS. Elsewhere it patches the Deployment; on such a k3s, use "upstreamsctl k3s install".`,
		Example: `  upstreamsctl install --image registry.example/coredns-upstreams:v1 --dry-run
  upstreamsctl install --image registry.example/coredns-upstreams:v1
  upstreamsctl install --image registry.example/coredns-upstreams:v1 --nameserver 192.0.2.1 --name intranet.corp.example`,
		Args: cobra.NoArgs,
	}
	flags := addInstallFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return runInstall(cmd, flags, new(k3sFlags)) }
	return cmd
}

// runInstall is both install and k3s install.
func runInstall(cmd *cobra.Command, f *installFlags, k *k3sFlags) error {
	request, err := f.request(cmd)
	if err != nil {
		return err
	}
	in, byPolicy := f.installer(cmd, nil), false
	if !k.noWait {
		if in, err = f.connect(cmd); err != nil {
			return err
		}
		if byPolicy, err = admission.Chosen(cmd.Context(), in, f.choice(cmd, k.used), request); err != nil {
			return err
		}
	}
	var done k3s.Outcome
	switch {
	case byPolicy && (k.request.Archives != nil || k.request.From != nil):
		return usageErrorf("the policy takes its image from a registry, and no --image-archive or --from")
	case byPolicy:
		done.Diff, err = admission.Install(cmd.Context(), in, request, k.uninstallEarlier)
	case k.used:
		k.request.Request = request
		done, err = k3s.Install(cmd.Context(), in, k.hosts(), k.request)
		showServers(in, done.States)
	default:
		done.Diff, err = live.Install(cmd.Context(), in, request)
	}
	if err != nil {
		return err
	}

	if f.pinAll { // to standard error, as the steps before
		err = f.pinner(in).AfterInstall(cmd.Context(), cmd.ErrOrStderr(), byPolicy)
	}
	switch {
	case f.dryRun:
		return errors.Join(f.report(cmd, done.Diff, ""), err)
	case err != nil:
		return err
	case request.RollBack:
		return f.report(cmd, done.Diff, "The unfinished install is rolled back.")
	case k.noWait:
		return f.report(cmd, done.Diff, "The manifest is written. k3s will apply it; nothing was checked.")
	case len(in.Left) == 0:
		return f.report(cmd, done.Diff, "CoreDNS runs upstreams, and every check has passed.")
	}
	for _, finding := range in.Left {
		in.Progress.Sayf("problem: %s", finding)
	}
	return f.report(cmd, done.Diff, "CoreDNS runs upstreams, but the problems above remain.")
}
