package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/coredns-upstreams/internal/ctl/chart"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/patch"
	"example.com/coredns-upstreams/internal/ctl/policy"
)

func newPatchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "patch [FILE|-]",
		Short: "Make CoreDNS's manifests run upstreams",
		Long: `Patch reads CoreDNS's Deployment, ConfigMap and Service, or a Flux HelmRelease of the CoreDNS chart,
and prints them changed to run upstreams. Comments, key order and everything else stay. It needs no
cluster and writes no file. For an Argo CD Application, a HelmChartConfig, a kustomization or a values
file, it prints the command that makes the patch.

With -o policy it prints MutatingAdmissionPolicies that make the same pods, and the manifests stay as they are.

On a running cluster, apply one step at a time and wait for each, or use install:
  drain   a stopping pod goes on answering, and a rollout starts the new pod first
  image   the image, set to run each "forward ZONE /etc/resolv.conf" as upstreams; a static dnsConfig;
          read-only mounts of the node's resolver files. This is a complete install.
  plugin  the Corefile says "upstreams ZONE" too

Without --step, manifests take all three. Values for the chart, and a HelmRelease, stop after image.`,
		Example: `  # See what would change
  upstreamsctl patch coredns.yaml --image registry.example/coredns-upstreams:v1 --resolv-conf node-resolv.conf --diff

  # One file for git, or for k3s's manifests folder
  kubectl -n kube-system get deployment/coredns configmap/coredns service/kube-dns -o yaml |
    upstreamsctl patch --image registry.example/coredns-upstreams:v1 --nameserver 192.0.2.53 -o policy

  # Patches for kustomize
  upstreamsctl patch coredns.yaml --image registry.example/coredns-upstreams:v1 --nameserver 192.0.2.53 --step image -o strategic

  # Values for a Helm release
  helm get manifest coredns -n kube-system |
    upstreamsctl patch --image registry.example/coredns-upstreams:v1 --nameserver 192.0.2.53 -o helm-values`,
		Args:   cobra.MaximumNArgs(1),
		PreRun: endOnSignal,
	}
	flags := addPatchFlags(cmd)
	output := addManifestOutput(cmd, chart.HelmValues, manifest.AsRKE2Config, manifest.AsAgent, manifest.AsPolicy)
	output.policyVersion = policy.Versions[0]
	cmd.Flags().Var(&output.policyVersion, "policy-version", "with -o policy: v1, or v1beta1 for Kubernetes 1.34 and 1.35")
	cmd.Flags().BoolVar(&output.pinAll, "pin-all", false, "with -o policy: also print the policy that gives pods on the host's network their node's /etc/resolv.conf")
	output.redirect = func(name string, input []byte) error { return patch.Redirect(name, input, flagsToRepeat(cmd)) }
	var last manifest.Step
	cmd.Flags().Var(&last, "step", "stop after drain, image or plugin")
	steps := []string{manifest.Drain.String(), manifest.Image.String(), manifest.Plugin.String()}
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("step", cobra.FixedCompletions(steps, cobra.ShellCompDirectiveNoFileComp)))

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if flags.image == "" && last != manifest.Drain {
			return usageErrorf("name the image with --image")
		}
		isPolicy := output.form == manifest.AsPolicy
		switch {
		case (output.form.IsValues() || isPolicy) && len(flags.overlays) > 0:
			return usageErrorf("-o %s cannot carry an --overlay; put such changes in your own values or manifests", output.form)
		case isPolicy && last != "", !isPolicy && (cmd.Flags().Changed("policy-version") || output.pinAll):
			return usageErrorf("-o policy takes no --step, and only it takes --policy-version and --pin-all")
		}
		opts, err := flags.options(cmd)
		if err != nil {
			return err
		}
		return output.run(cmd, args, patch.Request{Options: opts, Last: last, Form: output.form}.Apply)
	}
	return cmd
}

// flagsToRepeat spells the flags that were given, less those that choose the output.
func flagsToRepeat(cmd *cobra.Command) (words []string) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			if strings.HasPrefix(value, "/dev/fd/") { // a <(...), which is gone by then
				value = "FILE"
			}
			if !slices.Contains([]string{"output", "object", "diff"}, flag.Name) {
				words = append(words, "--"+flag.Name+"="+value)
			}
		}
	})
	return words
}
