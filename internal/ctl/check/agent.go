package check

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/shell"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/resolvers"
)

const routesLost = "Names that the node routes to a VPN or a local server fail or get their public address, and queries leave without its TLS."

func isLocalResolver(c state.Candidate) bool { return api.IsAgentSocket(c.Source) }

// checkAgent finds the replicas that have the agent's folder, and no agent in it.
func checkAgent(s facts) (findings []Finding) {
	for _, r := range s.Replicas {
		if !r.AgentMissing {
			continue
		}
		finding := Finding{Object: nodeOf(r), Cost: routesLost, Fixes: []Fix{s.installAgent(r, "Install it again")}}
		i := slices.IndexFunc(s.DNS.Namespace.Workloads, func(w cluster.Workload) bool { return manifest.IsAgent(&w.Template.Spec) })
		switch {
		case i < 0:
			finding.Object, finding.Problem = r.Instance.Live.String(), "It is set up for the node agent, but the agent's DaemonSet is missing."
		case slices.ContainsFunc(s.Nodes, func(n corev1.Node) bool {
			return n.Name == r.Pod.Spec.NodeName && !cluster.MayRunOn(&s.DNS.Namespace.Workloads[i].Template.Spec, &n)
		}):
			finding.Problem = fmt.Sprintf("CoreDNS runs here, but the selector, affinity or tolerations of %s keep the agent away.", s.DNS.Namespace.Workloads[i])
		default:
			finding.Problem, finding.Fixes = "CoreDNS sees no node agent here: its pod does not run, or SELinux keeps the two apart.", []Fix{s.describeAgent()}
		}
		findings = append(findings, finding)
	}
	return findings
}

// checkLocalResolver is checkDown and checkLooping for the server behind the agent, which no file of ours can drop.
func checkLocalResolver(s facts) (findings []Finding) {
	for r, zone := range s.Zones() {
		i := slices.IndexFunc(zone.Candidates, isLocalResolver)
		if i < 0 {
			continue
		}
		c, node := zone.Candidates[i], r.Pod.Spec.NodeName
		finding := Finding{Object: nodeOf(r), Cost: routesLost}
		switch c.State {
		case api.Down:
			finding.Problem = fmt.Sprintf("The node's local resolver, %s, is down through the agent: %s.", c.Address, c.Reason)
			finding.Fixes = []Fix{
				{"On " + node + ", see whether it answers, and start it if not", shell.Join("dig", "@"+cluster.AddressIn(c.Address).String(), "NAME")},
				s.describeAgent(),
			}
		case api.Looping:
			finding.Problem = fmt.Sprintf("The node's local resolver, %s, sends every name back to this cluster's DNS.", c.Address)
			finding.Fixes = []Fix{{
				"On " + node + ", send only the cluster's domain to cluster DNS. With systemd-resolved, for the link that names it",
				shell.Join("resolvectl", "domain", "LINK", "~DOMAIN") + " && " + shell.Join("resolvectl", "default-route", "LINK", "false"),
			}}
		default:
			continue
		}
		findings = append(findings, finding)
	}
	return findings
}

func (s facts) describeAgent() Fix {
	return Fix{"See what the agent's pod says", s.kubectl("describe", "pods", "-l", manifest.AgentSelector)}
}

// installAgent keeps "only", which the plain flag would end.
func (s facts) installAgent(r snapshot.Replica, description string) Fix {
	flag := "--node-agent"
	if r.Instance.AgentUse() == api.AgentOnly {
		flag += "=" + string(api.AgentOnly)
	}
	if owner, _ := r.Instance.Owner(); owner == cluster.OwnerHelm {
		description += " (apply the same command's output with -o agent first)"
	}
	return s.install(r.Instance, description, flag)
}

func mayGetAgent(r snapshot.Replica) bool {
	return r.Instance.SeesNodeFiles() && !manifest.UsesAgent(&r.Pod.Spec)
}

// loopbackResolver is the local resolver that the node's programs ask, and pods cannot reach.
func loopbackResolver(zone state.Zone) (address string, found bool) {
	for _, c := range zone.Candidates {
		if snapshot.IsNodesLoopback(c.Source, c.Reason) {
			return c.Address, true
		}
	}
	return "", false
}

// agentForStale is a fix for the one file of which the agent keeps a copy.
func (s facts) agentForStale(r snapshot.Replica, file state.Source) []Fix {
	if file.Path != manifest.HostRoot+resolvers.NodeFile || !mayGetAgent(r) {
		return nil
	}
	return []Fix{s.installAgent(r, "If it happens often, run the node agent, which follows the file however it is replaced")}
}

// agentForNoServer gives the fixes that come before a pin, where no server is active.
func (s facts) agentForNoServer(r snapshot.Replica, zone state.Zone) []Fix {
	if slices.ContainsFunc(zone.Candidates, func(c state.Candidate) bool { return c.Reason == api.Reason(resolvers.AgentOnly) }) {
		return []Fix{s.install(r.Instance, "Give the node a local resolver that works, or let queries go around it, without its TLS", "--node-agent")}
	}
	if address, found := loopbackResolver(zone); found && mayGetAgent(r) && len(zone.In(api.Down)) == 0 {
		return []Fix{s.installAgent(r, "Run the node agent, through which CoreDNS reaches "+address)}
	}
	return nil
}
