package main

import (
	"context"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/lookup"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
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
	}
	var asker types.NamespacedName
	cmd.Flags().Func("pod", "ask as this pod does, with its search path and address; give `NAMESPACE/POD`", func(text string) (err error) {
		asker, err = lookup.ParsePodName(text)
		return err
	})
	var question snapshot.Question
	qtype := cmd.Flags().String("type", "", "the record `type` (default A, or PTR for an address)")
	cmd.Args = cobra.MatchAll(cobra.ExactArgs(1), func(_ *cobra.Command, args []string) (err error) {
		question, err = lookup.ParseQuestion(args[0], *qtype)
		return err
	})
	return reportOnCluster(cmd, func(ctx context.Context, client *cluster.Client) (outcome, error) {
		report, err := lookup.Run(ctx, client, question, asker)
		return outcome{report, report.Notes, !report.Verdict.Resolves}, err
	})
}
