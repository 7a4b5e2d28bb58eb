package main

import (
	"github.com/spf13/cobra"

	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/install/admission"
)

// installFlags are those that both installs have.
type installFlags struct {
	*stepFlags
	patch          *patchFlags
	given          install.Request
	pinAll, policy bool
}

func addInstallFlags(cmd *cobra.Command) *installFlags {
	f, flags := &installFlags{stepFlags: addStepFlags(cmd), patch: addPatchFlags(cmd)}, cmd.Flags()
	flags.Func("name", "a `name` outside the cluster that must resolve afterwards (repeatable)", appendTo(&f.given.Names, parseName))
	flags.Func("skip-name", "a `name` that may stop resolving (repeatable)", appendTo(&f.given.SkipNames, parseName))
	flags.BoolVar(&f.patch.given.NoMounts, "no-mounts", false, "mount nothing of the nodes, so that CoreDNS has only the resolvers that kubelet gives it")
	flags.BoolVar(&f.patch.given.FailoverNXDOMAIN, "failover-nxdomain", false, "after NXDOMAIN, ask every later resolver in use, public ones too, and take any records")
	flags.BoolVar(&f.given.RollBack, "rollback", false, "go back to what was there before an install or upgrade that was interrupted")
	flags.BoolVar(&f.pinAll, "pin-all", false, "afterwards, do what pin --all does: end DNSConfigForming for the other workloads too")
	flags.BoolVar(&f.policy, "policy", false, "install through an admission policy, and move an earlier install over to it; =false declines it")
	cmd.MarkFlagsMutuallyExclusive("rollback", "image")
	cmd.MarkFlagsMutuallyExclusive("rollback", "pin-all")
	allowNone(flags.Lookup("name"), &f.given.Names)
	allowNone(flags.Lookup("skip-name"), &f.given.SkipNames)
	allowNone(flags.Lookup("overlay"), &f.patch.overlays)
	allowNone(flags.Lookup("host-file"), &f.patch.given.HostFiles)
	allowNone(flags.Lookup("cluster-dns"), &f.patch.clusterDNS)
	return f
}

func turnedOff(cmd *cobra.Command, flag string) bool {
	return cmd.Flags().Changed(flag) && cmd.Flag(flag).Value.String() == "false"
}

func (f *installFlags) request(cmd *cobra.Command) (request install.Request, err error) {
	request = f.given
	request.DryRun = f.dryRun
	request.Mounts = turnedOff(cmd, "no-mounts")
	request.NoMountEtc = turnedOff(cmd, "mount-etc")
	request.NoFailover = turnedOff(cmd, "failover-nxdomain")
	request.NoNodeCache = turnedOff(cmd, "node-cache")
	request.Options, err = f.patch.options(cmd)
	return request, err
}

func (f *installFlags) choice(cmd *cobra.Command, onK3s bool) admission.Choice {
	switch {
	case f.policy:
		return admission.Wanted
	case cmd.Flags().Changed("policy"):
		return admission.Declined
	case onK3s:
		return admission.IfInUse
	default:
		return admission.WherePossible
	}
}
