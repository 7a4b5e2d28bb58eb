package main

import (
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/lookup"
)

func newLookupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lookup NAME",
		Short: "Say why a name resolves or fails in a pod",
		Long: `Lookup asks each CoreDNS replica for a name, through a port-forward. It shows what a pod gets, and what
each resolver says to that replica. It ends with the cause and a fix.

NAME may also be an address, for its PTR record. The exit status is 1 unless every replica resolves it.`,
		Example: `  upstreamsctl lookup db.corp.example
  upstreamsctl lookup db --pod shop/web-0      # each name of that pod's search path
  upstreamsctl lookup _ldap._tcp.corp.example --type SRV -o json`,
		Args: cobra.ExactArgs(1),
	}
	target, format := addClusterFlags(cmd), addReportFlag(cmd)
	qtype := cmd.Flags().String("type", "", "the record `type` (default A, or PTR for an address)")
	pod := cmd.Flags().String("pod", "", "ask as this pod does, with its search path and address; give `NAMESPACE/POD`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		question, err := lookup.ParseQuestion(args[0], *qtype)
		if err != nil {
			return usageError{err}
		}
		var asker types.NamespacedName
		if cmd.Flags().Changed("pod") {
			if asker, err = lookup.ParsePodName(*pod); err != nil {
				return usageError{err}
			}
		}
		client, err := cluster.Connect(cmd.Context(), *target)
		if err != nil {
			return err
		}
		report, err := lookup.Run(cmd.Context(), client, question, asker)
		if err != nil {
			return err
		}
		return format.show(cmd, report, report.Notes, !report.Verdict.Resolves)
	}
	return cmd
}
