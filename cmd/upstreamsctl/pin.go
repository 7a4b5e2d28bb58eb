package main

import (
	"github.com/spf13/cobra"

	"example.com/coredns-upstreams/internal/ctl/chart"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/pin"
)

// formJSON is the report on a cluster, and no form of manifests.
const formJSON manifest.Form = "json"

func newPinCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pin [--all|FILE|-]",
		Short: "End kubelet's DNSConfigForming warning for any workload",
		Long: `Pin gives a static dnsConfig to each workload that inherits the node's resolvers (dnsPolicy Default,
or hostNetwork with ClusterFirst).

With --all it finds the cluster's workloads that raise the warning, pins what their nodes give them today,
and waits for each rollout. Run it again to refresh the pins; unpin takes them out. Where Helm, Flux, Argo CD
or an operator would undo a pin, it prints their change instead, and the exit status is 1.

Without --all it reads manifests and prints them pinned, with the first three nameservers that a pod can use
and the search domains and options of --resolv-conf. That needs no cluster and writes no file.`,
		Example: `  # The whole cluster
  upstreamsctl pin --all --dry-run
  upstreamsctl pin --all

  # One namespace
  upstreamsctl pin --all -n monitoring

  # A manifest, from a node's own file
  upstreamsctl pin node-exporter.yaml --resolv-conf <(ssh node1 cat /run/systemd/resolve/resolv.conf)

  # Values for node-exporter's chart, or for kube-prometheus-stack
  helm get manifest monitoring -n monitoring | upstreamsctl pin --nameserver 192.0.2.53 -o helm-values`,
		Args: cobra.MaximumNArgs(1),
	}
	flags, live := addPinFlags(cmd), addLiveFlags(cmd, "pin every workload of the cluster that raises the warning")
	output := addManifestOutput(cmd, chart.PinnedValues, formJSON)
	var search, options []string
	cmd.Flags().StringSliceVar(&search, "search", nil, "a search `domain` to pin too (repeatable)")
	cmd.Flags().StringSliceVar(&options, "option", nil, "a resolver `option` to pin too, such as ndots:2 (repeatable)")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		resolvers, err := flags.resolvers(cmd)
		if err != nil {
			return err
		}
		if resolvers.None {
			return usageErrorf("a pin needs a nameserver; `upstreamsctl unpin` takes pins out")
		}
		resolvers.Search, resolvers.Options = append(resolvers.Search, search...), append(resolvers.Options, options...)
		if err := checkPinMode(cmd, args, live.wanted(), output.form); err != nil {
			return err
		}
		if live.wanted() {
			options := pin.Options{Resolvers: resolvers, WholeFile: flags.resolvConf != "", ClusterDNS: flags.clusterDNS}
			return live.run(cmd, output.form == formJSON, options, (*pin.Inventory).PlanPins)
		}
		endOnSignal(cmd, args)
		return output.run(cmd, args, func(in *manifest.Stream) (manifest.Result, error) {
			return manifest.Pin(in, resolvers, flags.clusterDNS)
		})
	}
	return cmd
}

// checkPinMode refuses what belongs to the other mode, so that no flag is silently ignored.
func checkPinMode(cmd *cobra.Command, args []string, live bool, form manifest.Form) error {
	changed := cmd.Flags().Changed
	if live && (len(args) > 0 || changed("diff") || changed("object") || changed("output") && form != formJSON) {
		return usageErrorf("--all and --workload act on the cluster, and take no file, --diff, --object or -o other than json")
	}
	for _, flag := range []string{"dry-run", "timeout", "kubeconfig", "context", "namespace", "coredns", "coredns-namespace"} {
		if !live && changed(flag) {
			return usageErrorf("--%s needs --all or --workload", flag)
		}
	}
	if !live && form == formJSON {
		return usageErrorf("-o json needs --all or --workload")
	}
	return nil
}

func newUnpinCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "unpin",
		Short: "Take out the pins that pin --all has made",
		Long: `Unpin gives each workload the dnsPolicy and dnsConfig that it had before pin --all, and waits for its
rollout. A dnsConfig that has been changed since, or that the workload's owner now sets, stays.`,
		Example: `  upstreamsctl unpin --dry-run
  upstreamsctl unpin --workload monitoring/daemonset/node-exporter`,
		Args: cobra.NoArgs,
	}
	live, format := addLiveFlags(cmd, "unpin every workload, which is the default"), addReportFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return live.run(cmd, *format == formatJSON, pin.Options{}, (*pin.Inventory).PlanUnpins)
	}
	return cmd
}
