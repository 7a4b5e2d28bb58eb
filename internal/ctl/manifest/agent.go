package manifest

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/api"
)

// NodeAgent is the value of --node-agent. It is empty without the agent.
type NodeAgent string

// The values.
const (
	WithAgent NodeAgent = "true"
	OnlyAgent NodeAgent = NodeAgent(api.AgentOnly)
	// NoAgent asks for its removal. It is never saved.
	NoAgent NodeAgent = "false"
)

var agentMount = hostMount{VolumePrefix + "agent", api.AgentFolder, corev1.HostPathDirectoryOrCreate}

// Wanted reports whether the agent is to run.
func (a NodeAgent) Wanted() bool { return a == WithAgent || a == OnlyAgent }

// UsesAgent reports whether a pod has a CoreDNS or a sidecar that was given the agent's folder.
func UsesAgent(pod *corev1.PodSpec) bool { return slices.ContainsFunc(containersOf(pod), usesAgent) }

func usesAgent(c *corev1.Container) bool {
	isFolder := func(m corev1.VolumeMount) bool { return m.MountPath == HostRoot+api.AgentFolder }
	return (runsCoreDNS(*c) || isSidecar(*c)) && slices.ContainsFunc(c.VolumeMounts, isFolder)
}

// AgentUse is what the pods' variable says. An option in the Corefile overrules it.
func (c CoreDNS) AgentUse() api.AgentUse {
	return api.AgentUse(c.container().valueOf(api.NodeAgentVariable))
}

// chooseAgentUse never edits the Corefile: old pods would reload "only" without having the mount.
func (p *patcher) chooseAgentUse(c podContainer) error {
	if p.NodeAgent == NoAgent && UsesAgent(c.pod) {
		return c.workload.Errorf("it uses the node agent already, and patch takes nothing out; start from the stock manifest")
	}
	if p.NodeAgent == OnlyAgent {
		p.setVariable(c, api.NodeAgentVariable, string(api.AgentOnly))
	}
	return nil
}
