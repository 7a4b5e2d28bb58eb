package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/pin"
)

// workloads is the --workload flag.
type workloads []pin.Ref

func (*workloads) String() string { return "" }

func (*workloads) Type() string { return "workload" }

func (w *workloads) Set(value string) error {
	ref, err := pin.ParseRef(value)
	*w = append(*w, ref)
	return err
}

// liveFlags are those of pin and unpin on a cluster.
type liveFlags struct {
	*stepFlags
	all              bool
	only             workloads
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
	cmd.Flags().Var(&f.only, "workload", "act only on this `namespace/kind/name` of the cluster (repeatable)")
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
	inv, err := pin.Read(cmd.Context(), in.Cluster)
	if err != nil {
		return err
	}
	if inv.Unlisted != nil {
		return inv.Unlisted
	}
	plan, err := decide(inv, options)
	if err != nil {
		return err
	}
	if !asJSON {
		printNotes(cmd, plan.Notes)
	}
	if !f.dryRun {
		if err := applyPins(cmd.Context(), in, plan); err != nil {
			return err
		}
	}
	if asJSON {
		err = printJSON(cmd.OutOrStdout(), plan)
	} else {
		err = printPlan(cmd.OutOrStdout(), plan.Items, f.dryRun)
	}
	if err == nil && !f.dryRun && slices.ContainsFunc(plan.Items, isLeft) {
		return errFindings
	}
	return err
}

func applyPins(ctx context.Context, in *install.Installer, plan pin.Plan) error {
	return pin.Pinner{Cluster: in.Cluster, Sayf: in.Progress.Sayf, Until: in.Until}.Apply(ctx, plan)
}

// finishPins ends an install: it says which workloads still warn, or pins them. Without --pin-all, nothing
// here fails the install. It writes to standard error, as the steps before it do.
func (f *installFlags) finishPins(cmd *cobra.Command, client *cluster.Client) error {
	ctx, in, out := cmd.Context(), f.installer(cmd, client), cmd.ErrOrStderr()
	var plan pin.Plan
	inv, err := pin.Read(ctx, client)
	if err == nil {
		plan, err = inv.PlanPins(pin.Options{Install: client.RecordName})
	}
	if err == nil && f.pinAll {
		err = inv.Unlisted
	}
	switch {
	case err != nil && f.pinAll:
		return fmt.Errorf("nothing was pinned: %w", err)
	case err != nil:
		in.Progress.Note("cannot tell which workloads still raise DNSConfigForming: " + err.Error())
		return nil //nolint:nilerr // the install itself has succeeded
	case !f.pinAll:
		return printStillWarned(out, plan.Items, inv.Target)
	case f.dryRun: // the install itself would have pinned CoreDNS by now
		return printPlan(out, slices.DeleteFunc(plan.Items, func(item pin.Item) bool { return inv.IsCoreDNS(item.Ref) }), true)
	}
	in.Progress.Note(plan.Notes...)
	if err := applyPins(ctx, in, plan); err != nil {
		return fmt.Errorf("the install is complete, but not the pins of `upstreamsctl pin --all`: %w", err)
	}
	return printPlan(out, plan.Items, false)
}

// unpinInstall ends an uninstall. Only those who may see all workloads can have given --pin-all.
func (f *stepFlags) unpinInstall(cmd *cobra.Command, in *install.Installer) error {
	var plan pin.Plan
	inv, err := pin.Read(cmd.Context(), in.Cluster)
	if err == nil {
		plan, err = inv.PlanUnpins(pin.Options{Install: in.Cluster.RecordName})
		err = cmp.Or(inv.Unlisted, err)
	}
	if err != nil {
		in.Progress.Note("any pins of --pin-all stay; `upstreamsctl unpin` takes them out: " + err.Error())
		return nil //nolint:nilerr // the uninstall itself has succeeded
	}
	if in.Progress.Note(plan.Notes...); len(plan.Items) == 0 {
		return nil
	}
	if !f.dryRun {
		if err := applyPins(cmd.Context(), in, plan); err != nil {
			return fmt.Errorf("the uninstall is complete, but for the pins of --pin-all: %w", err)
		}
	}
	return printPlan(cmd.ErrOrStderr(), plan.Items, f.dryRun)
}
