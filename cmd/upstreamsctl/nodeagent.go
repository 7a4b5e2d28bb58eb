package main

import (
	"slices"

	"github.com/spf13/cobra"

	"example.com/coredns-upstreams/internal/ctl/manifest"
)

const nodeAgentFlag = "node-agent"

var nodeAgentModes = []manifest.NodeAgent{manifest.WithAgent, manifest.OnlyAgent, manifest.NoAgent}

func addNodeAgentFlag(cmd *cobra.Command, value *manifest.NodeAgent) {
	addChoice(cmd, value, nodeAgentFlag, "",
		"run an agent on the nodes, so that pods resolve what their node resolves; \"only\" never goes around the node's local resolver. The `mode`", nodeAgentModes...)
	cmd.Flag(nodeAgentFlag).NoOptDefVal = string(manifest.WithAgent)
}

// joinNodeAgentMode lets a space do for the = in --node-agent=only. pflag takes no separate word for a flag
// whose value may be left out.
func joinNodeAgentMode(args []string) (joined []string) {
	for i, arg := range args {
		if i > 0 && args[i-1] == "--"+nodeAgentFlag && slices.Contains(nodeAgentModes, manifest.NodeAgent(arg)) {
			joined[len(joined)-1] += "=" + arg
		} else {
			joined = append(joined, arg)
		}
	}
	return joined
}
