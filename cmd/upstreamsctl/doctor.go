package main

import (
	"context"

	"github.com/spf13/cobra"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/doctor"
	"example.com/coredns-upstreams/internal/ctl/install/k3s"
	"example.com/coredns-upstreams/internal/ctl/pin"
)

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Find what is wrong with cluster DNS, and name the fix",
		Long: `Doctor checks CoreDNS's Services, pods, Corefile and resolvers, k3s's servers, and every workload for kubelet's
DNSConfigForming warning and for a pin that is out of date. It works before an install too, and changes nothing.

It starts with the command to run first. Each finding says what is wrong, what it costs and
how to fix it. In a command, a word in capitals is for you to fill in. The exit status is 1 if there is a finding.`,
		Example: `  upstreamsctl doctor
  upstreamsctl doctor --context staging -o json`,
		Args: cobra.NoArgs,
	}
	var names []string
	cmd.Flags().Func("name", "a private `name` that every replica must resolve (repeatable)", appendTo(&names, parseName))
	return reportOnCluster(cmd, func(ctx context.Context, client *cluster.Client) (outcome, error) {
		report, err := doctor.Run(ctx, client, names, pin.Examine, k3s.Examine)
		return outcome{report, report.Notes, len(report.Findings) > 0}, err
	})
}
