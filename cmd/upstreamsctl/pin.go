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
		Long: `Pin ends the warning for pods on the host's network. Each gets dnsPolicy None, and its own node's
/etc/resolv.conf as a mount, so there is no list to go stale. It leaves alone DNS servers, Windows pods, and pods
with their own dnsConfig or a mount at /etc. With --nameserver or --resolv-conf it pins a fixed list instead,
which also works off the host's network.

With --all it pins the cluster's workloads that raise the warning, and converts the lists of earlier releases.
Where upstreams is installed as a policy, it adds a policy that pins later pods too, and changes no workload.
unpin takes the pins out. For what it cannot pin it prints another cure, and the exit status is 1.

Without --all it reads manifests and prints them pinned. That needs no cluster and writes no file.`,
		Example: `  # The whole cluster
  upstreamsctl pin --all --dry-run
  upstreamsctl pin --all

  # A manifest
  upstreamsctl pin node-exporter.yaml

  # Values for node-exporter's chart, or for kube-prometheus-stack
  helm get manifest monitoring -n monitoring | upstreamsctl pin -o helm-values

  # A fixed list
  upstreamsctl pin --workload apps/deployment/worker --nameserver 192.0.2.53`,
		Args: cobra.MaximumNArgs(1),
	}
	flags, live := addPinFlags(cmd), addLiveFlags(cmd, "pin every workload of the cluster that raises the warning")
	output := addManifestOutput(cmd, manifest.AsHelmValues, formJSON)
	output.spell = chart.PinnedValues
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
		if !resolvers.Given() && len(search)+len(options) > 0 {
			return usageErrorf("--search and --option belong to a fixed list; give --nameserver or --resolv-conf too")
		}
		resolvers.Search, resolvers.Options = append(resolvers.Search, search...), append(resolvers.Options, options...)
		if err := checkPinMode(cmd, args, live.wanted(), output.form); err != nil {
			return err
		}
		if live.wanted() {
			options := pin.Options{Resolvers: resolvers, ClusterDNS: flags.clusterDNS}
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
		Long: `Unpin gives each workload the resolvers that it had before pin --all, and waits for its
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
