package main

import (
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/install/admission"
)

// installFlags are those that both installs have.
type installFlags struct {
	*stepFlags
	patch    *patchFlags
	checks   *checkFlags
	rollBack bool
	pinAll   bool
	// byPolicy says that the install has chosen the policy.
	byPolicy bool
	policy   bool
}

func addInstallFlags(cmd *cobra.Command) *installFlags {
	f := &installFlags{stepFlags: addStepFlags(cmd), patch: addPatchFlags(cmd), checks: addCheckFlags(cmd)}
	cmd.Flags().BoolVar(&f.rollBack, "rollback", false, "go back to what was there before an install or upgrade that was interrupted")
	cmd.MarkFlagsMutuallyExclusive("rollback", "image")
	cmd.Flags().BoolVar(&f.pinAll, "pin-all", false, "afterwards, do what pin --all does: end DNSConfigForming for the other workloads too")
	cmd.MarkFlagsMutuallyExclusive("rollback", "pin-all")
	cmd.Flags().BoolVar(&f.policy, "policy", false, "install through an admission policy, and move an earlier install over to it; =false declines it")
	allowNone(cmd.Flags().Lookup("overlay"), &f.patch.overlays)
	allowNone(cmd.Flags().Lookup("host-file"), &f.patch.hostFiles)
	allowNone(cmd.Flags().Lookup("cluster-dns"), &f.patch.clusterDNS)
	return f
}

func (f *installFlags) request(cmd *cobra.Command) (request install.Request, err error) {
	request.DryRun, request.RollBack = f.dryRun, f.rollBack
	request.NoMountEtc = cmd.Flags().Changed("mount-etc") && !f.patch.mountEtc
	request.NoNodeCache = cmd.Flags().Changed("node-cache") && !f.patch.nodeCache
	request.Options, err = f.patch.options(cmd)
	f.checks.addTo(cmd, &request)
	return request, err
}

func (f *installFlags) choice(cmd *cobra.Command, byDefault admission.Choice) admission.Choice {
	switch {
	case !cmd.Flags().Changed("policy"):
		return byDefault
	case f.policy:
		return admission.Wanted
	default:
		return admission.Declined
	}
}

// finishInstall ends an install. There is no cluster with --no-wait.
func (f *installFlags) finishInstall(cmd *cobra.Command, in *install.Installer, diff string, failure error) error {
	client := in.Cluster
	switch {
	case failure != nil:
		return failure
	case f.dryRun && (client == nil || !f.pinAll):
		return f.report(cmd, diff, "")
	case f.dryRun:
		return errors.Join(f.report(cmd, diff, ""), f.finishPins(cmd, client))
	case f.rollBack:
		return f.report(cmd, diff, "The unfinished install is rolled back.")
	case client == nil:
		return f.report(cmd, diff, "The manifest is written. k3s will apply it; nothing was checked.")
	}
	if err := f.finishPins(cmd, client); err != nil {
		return err
	}
	for _, finding := range in.Left {
		in.Progress.Sayf("problem: %s", finding)
	}
	if len(in.Left) > 0 {
		return f.report(cmd, diff, "CoreDNS runs upstreams, but the problems above remain.")
	}
	return f.report(cmd, diff, "CoreDNS runs upstreams, and every check has passed.")
}

// listOrNone is a list flag for which "none" gives an empty list that is not nil.
type listOrNone struct {
	pflag.Value
	empty func()
}

func allowNone[List ~[]T, T any](flag *pflag.Flag, list *List) {
	flag.Value = listOrNone{flag.Value, func() { *list = List{} }}
	flag.Usage += `; replaces the saved ones, and "none" removes them`
	flag.DefValue = ""
}

func (l listOrNone) String() string { return "" }

func (l listOrNone) Set(value string) error {
	if value != "none" {
		return l.Value.Set(value)
	}
	l.empty()
	return nil
}
