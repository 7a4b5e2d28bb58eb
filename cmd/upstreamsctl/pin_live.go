package main

import (
	"errors"

	"github.com/spf13/cobra"

	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/pin"
)

// liveFlags are those of pin and unpin on a cluster.
type liveFlags struct {
	*stepFlags
	all              bool
	only             []pin.Ref
	coreDNSNamespace string
}

func addLiveFlags(cmd *cobra.Command, allUsage string) *liveFlags {
	f := &liveFlags{stepFlags: addStepFlags(cmd)}
	cmd.Flags().Lookup("dry-run").Usage = "say what would be done, and change nothing"
	cmd.Flags().Lookup("timeout").Usage = "how long to wait for each new pod"
	namespace := cmd.Flags().Lookup("namespace")
	namespace.Usage, namespace.DefValue, f.target.Namespace = "act only in this `namespace` (default: in all)", "", ""
	cmd.Flags().StringVar(&f.coreDNSNamespace, "coredns-namespace", "", "the `namespace` in which CoreDNS runs (default: that of -n if it runs there, or else kube-system)")
	cmd.Flags().BoolVar(&f.all, "all", false, allUsage)
	cmd.Flags().Func("workload", "act only on this `namespace/kind/name` of the cluster (repeatable)", appendTo(&f.only, pin.ParseRef))
	return f
}

func (f *liveFlags) wanted() bool { return f.all || len(f.only) > 0 }

// connectToCoreDNS leaves the target with CoreDNS's namespace in place of the workloads'.
func (f *liveFlags) connectToCoreDNS(cmd *cobra.Command) (*install.Installer, error) {
	if f.coreDNSNamespace == "" && f.target.Namespace != "" {
		in, err := f.connect(cmd)
		if err == nil {
			_, err = in.Cluster.CoreDNS(cmd.Context())
		}
		if !errors.Is(err, manifest.ErrNoCoreDNS) {
			return in, err
		}
	}
	f.target.Namespace = f.coreDNSNamespace
	return f.connect(cmd)
}

func (f *liveFlags) run(cmd *cobra.Command, asJSON bool, options pin.Options, decide func(*pin.Inventory, pin.Options) (pin.Plan, error)) error {
	options.Only, options.Namespace = f.only, f.target.Namespace
	in, err := f.connectToCoreDNS(cmd)
	if err != nil {
		return err
	}
	pinner := f.pinner(in)
	plan, err := pinner.Plan(cmd.Context(), options, decide)
	if err != nil {
		return err
	}
	if !asJSON {
		err = pinner.Run(cmd.Context(), cmd.OutOrStdout(), plan)
	} else if err = pinner.Apply(cmd.Context(), plan); err == nil {
		err = printJSON(cmd.OutOrStdout(), plan)
	}
	if err == nil && !f.dryRun && plan.LeavesSome() {
		return errFindings
	}
	return err
}
