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
func UsesAgent(pod *corev1.PodSpec) bool {
	_, uses := agentUser(pod)
	return uses
}

func agentUser(pod *corev1.PodSpec) (corev1.Container, bool) {
	for _, c := range slices.Concat(pod.Containers, pod.InitContainers) {
		if (runsCoreDNS(c) || isSidecar(c)) && slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == HostRoot+api.AgentFolder }) {
			return c, true
		}
	}
	return corev1.Container{}, false
}

// AgentUse is what the pods' variable says. An option in the Corefile overrules it.
func (c CoreDNS) AgentUse() api.AgentUse { return api.AgentUse(c.valueOf(api.NodeAgentVariable)) }

// chooseAgentUse never edits the Corefile: old pods would reload "only" without having the mount.
func (p *patcher) chooseAgentUse(c CoreDNS) error {
	switch use := c.AgentUse(); {
	case p.NodeAgent == NoAgent && UsesAgent(&c.Template.Spec):
		return c.Workload.Errorf("it uses the node agent already, and patch takes nothing out; start from the stock manifest")
	case p.NodeAgent == OnlyAgent && use != api.AgentOnly:
		p.setVariables(c, corev1.EnvVar{Name: api.NodeAgentVariable, Value: string(api.AgentOnly)})
	case p.NodeAgent == WithAgent && use != "":
		p.notef(c.Workload, "its variable %s is %.16q, and stays", api.NodeAgentVariable, use)
	}
	return nil
}

// dropAgent takes out what the old value brought and the wanted one does not.
func (c CoreDNS) dropAgent(old, wanted NodeAgent) {
	if old == OnlyAgent && wanted != OnlyAgent || old.Wanted() && !wanted.Wanted() {
		c.replaceVariable(api.NodeAgentVariable, "")
	}
	if old.Wanted() && !wanted.Wanted() {
		deleteNamed(c.Workload.inTemplate("spec"), "volumes", agentMount.name)
		deleteNamed(c.containerFields(), "volumeMounts", agentMount.name)
	}
}
