package main

import (
	"github.com/spf13/cobra"

	"example.com/coredns-upstreams/internal/ctl/install/admission"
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
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		request, err := flags.request(cmd)
		if err != nil {
			return err
		}
		installer, err := flags.connect(cmd)
		if err != nil {
			return err
		}
		var diff string
		flags.byPolicy, err = admission.Chosen(cmd.Context(), installer, flags.choice(cmd, admission.WherePossible), request)
		if flags.byPolicy {
			diff, err = admission.Install(cmd.Context(), installer, request, uninstallEarlier(savedServers, false))
		} else if err == nil {
			diff, err = live.Install(cmd.Context(), installer, request)
		}
		return flags.finishInstall(cmd, installer, diff, err)
	}
	return cmd
}
