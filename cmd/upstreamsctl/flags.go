package main

import (
	"errors"
	"net/netip"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

// addClusterFlags gives a command kubectl's flags for choosing a cluster.
func addClusterFlags(cmd *cobra.Command) *cluster.Target {
	var target cluster.Target
	flags := cmd.Flags()
	flags.StringVar(&target.Kubeconfig, "kubeconfig", "", "the kubeconfig `file` (default $KUBECONFIG, ~/.kube/config, or that of k3s or RKE2)")
	flags.StringVar(&target.Context, "context", "", "the `name` of the kubeconfig's context to use")
	flags.StringVarP(&target.Namespace, "namespace", "n", cluster.DefaultNamespace, "the `namespace` in which CoreDNS runs")
	flags.StringVar(&target.CoreDNS, "coredns", "", "the `name` of the Deployment or DaemonSet to act on (default: those behind cluster DNS)")
	return &target
}

// addChoice adds a flag that takes one of two or more words. Its default is what value holds.
func addChoice[Word ~string](cmd *cobra.Command, value *Word, name, shorthand, usage string, choices ...Word) {
	var words []string
	for _, choice := range choices {
		words = append(words, string(choice))
	}
	last := len(words) - 1
	listed := strings.Join(words[:last], ", ") + " or " + words[last]
	cmd.Flags().FuncP(name, shorthand, usage+": "+listed, func(word string) error {
		if !slices.Contains(words, word) {
			return errors.New("want " + listed)
		}
		*value = Word(word)
		return nil
	})
	cmd.Flags().Lookup(name).DefValue = string(*value)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)))
}

// appendTo reads a flag whose items are repeated or stand between commas.
func appendTo[Item any](list *[]Item, parse func(string) (Item, error)) func(string) error {
	return func(value string) error {
		for text := range strings.SplitSeq(value, ",") {
			item, err := parse(strings.TrimSpace(text))
			if err != nil {
				return err
			}
			*list = append(*list, item)
		}
		return nil
	}
}

func parseName(text string) (string, error) { return text, snapshot.CheckName(text) }

func parseAddress(text string) (netip.Addr, error) {
	addr, err := netip.ParseAddr(text)
	if err != nil {
		return addr, errors.New("want an IP address, without a port")
	}
	return addr.WithZone("").Unmap(), nil
}

// listOrNone is a list flag for which "none" gives an empty list that is not nil.
type listOrNone[Item any] struct {
	pflag.Value
	list *[]Item
}

func allowNone[Item any](flag *pflag.Flag, list *[]Item) {
	flag.Value = listOrNone[Item]{flag.Value, list}
	flag.Usage += `; replaces the saved ones, and "none" removes them`
	flag.DefValue = ""
}

func (l listOrNone[Item]) Set(value string) error {
	if value != "none" {
		return l.Value.Set(value)
	}
	*l.list = []Item{}
	return nil
}
