package main

import (
	"github.com/spf13/cobra"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/doctor"
	"example.com/coredns-upstreams/internal/ctl/install/k3s"
	"example.com/coredns-upstreams/internal/ctl/pin"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Find what is wrong with cluster DNS, and name the fix",
		Long: `Doctor checks CoreDNS's Services, pods, Corefile and resolvers, k3s's servers, and every workload for kubelet's
DNSConfigForming warning and for a pin that is out of date. It works before an install too, and changes nothing.

It starts with the one command that fixes the most. Each finding says what is wrong, what it costs and
how to fix it. In a command, a word in capitals is for you to fill in. The exit status is 1 if there is a finding.`,
		Example: `  upstreamsctl doctor
  upstreamsctl doctor --context staging -o json`,
		Args: cobra.NoArgs,
	}
	target, format := addClusterFlags(cmd), addReportFlag(cmd)
	names := cmd.Flags().StringArray("name", nil, "a private `name` that every replica must resolve (repeatable)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		for _, name := range *names {
			if err := snapshot.CheckName(name); err != nil {
				return usageError{err}
			}
		}
		client, err := cluster.Connect(cmd.Context(), *target)
		if err != nil {
			return err
		}
		report, err := doctor.Run(cmd.Context(), client, *names, pin.Examine, k3s.Examine)
		if err != nil {
			return err
		}
		return format.show(cmd, report, report.Notes, len(report.Findings) > 0)
	}
	return cmd
}
