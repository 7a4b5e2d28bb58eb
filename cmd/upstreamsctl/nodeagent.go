package main

import (
	"slices"

	"github.com/spf13/cobra"

	"example.com/coredns-upstreams/internal/ctl/manifest"
)

const nodeAgentFlag = "node-agent"

var nodeAgentModes = []string{manifest.WithAgent.String(), manifest.OnlyAgent.String(), manifest.NoAgent.String()}

func addNodeAgentFlag(cmd *cobra.Command, value *manifest.NodeAgent) {
	cmd.Flags().Var(value, nodeAgentFlag, "run an agent on the nodes, so that pods resolve what their node resolves: true, only (never go around the node's local resolver) or false")
	cmd.Flags().Lookup(nodeAgentFlag).NoOptDefVal = manifest.WithAgent.String()
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(nodeAgentFlag, cobra.FixedCompletions(nodeAgentModes, cobra.ShellCompDirectiveNoFileComp)))
}

// joinNodeAgentMode lets a space do for the = in --node-agent=only. pflag takes no separate word for a flag
// whose value may be left out.
func joinNodeAgentMode(args []string) (joined []string) {
	for i, arg := range args {
		if i > 0 && args[i-1] == "--"+nodeAgentFlag && slices.Contains(nodeAgentModes, arg) {
			joined[len(joined)-1] += "=" + arg
		} else {
			joined = append(joined, arg)
		}
	}
	return joined
}
