package check

import (
	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

const routesLost = "Names that the node routes to a VPN or a local server fail or get their public address, and queries leave without its TLS."

// checkAgent finds the replicas that have the agent's folder, and no agent in it.
func checkAgent(s facts) (findings []Finding) {
	for _, r := range s.Replicas {
		if r.AgentMissing {
			findings = append(findings, Finding{
				Object:  nodeOf(r),
				Problem: "CoreDNS sees no node agent here: its DaemonSet is missing, its pod does not run on this node, or SELinux keeps the two apart.",
				Cost:    routesLost,
				Fixes:   []Fix{s.installAgent(r, "Install it again"), s.describeAgent()},
			})
		}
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
