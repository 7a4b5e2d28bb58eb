package main

import (
	"github.com/spf13/cobra"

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
file, it lists the commands that make the patch.

With -o policy it prints MutatingAdmissionPolicies that make the same pods, and the manifests stay as they are.

On a running cluster, apply one step at a time and wait for each, or use install:
  drain   a stopping pod goes on answering, and a rollout starts the new pod first
  image   the image, set to run each "forward ZONE /etc/resolv.conf" as upstreams; a static dnsConfig;
          read-only mounts of the node's resolver files. This is a complete install.
  plugin  the Corefile says "upstreams ZONE" too

Without --step, manifests take all three. Values for the chart, and a HelmRelease, change only the pod, and stop after image.`,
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
	request := patch.Request{PolicyVersion: policy.Versions[0]}
	flags, output := addPatchFlags(cmd), addManifestOutput(cmd, manifest.AsHelmValues, manifest.AsRKE2Config, manifest.AsAgent, manifest.AsPolicy)
	addChoice(cmd, &request.Last, "step", "", "the last `step` to take", manifest.Steps...)
	addChoice(cmd, &request.PolicyVersion, "policy-version", "", "with -o policy, the API's `version`, which is beta in Kubernetes 1.34 and 1.35", policy.Versions...)
	cmd.Flags().BoolVar(&request.PinAll, "pin-all", false, "with -o policy: also print the policy that gives pods on the host's network their node's /etc/resolv.conf")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		request.Form, request.NoNodeCache = output.form, turnedOff(cmd, "node-cache")
		switch isPolicy := request.Form == manifest.AsPolicy; {
		case flags.given.Image == "" && request.Last != manifest.Drain:
			return usageErrorf("name the image with --image")
		case (request.Form.IsValues() || isPolicy) && len(flags.overlays) > 0:
			return usageErrorf("-o %s cannot carry an --overlay; put such changes in your own values or manifests", request.Form)
		case isPolicy && request.Last != "", !isPolicy && (cmd.Flags().Changed("policy-version") || request.PinAll):
			return usageErrorf("-o policy takes no --step, and only it takes --policy-version and --pin-all")
		}
		if request.Options, err = flags.options(cmd); err != nil {
			return err
		}
		output.spell = request.Spell
		return patch.Redirect(output.run(cmd, args, request.Apply))
	}
	return cmd
}
