package check

import (
	"testing"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

const agentSocket = manifest.HostRoot + api.AgentSocket

// withAgent has a replica that asks its node's local resolver. The variables are its pod's.
func withAgent(t *testing.T, variables string) (s *snapshot.Snapshot, local *state.Candidate) {
	s = healthy(t, "        volumeMounts:\n", "        volumeMounts:\n        - {name: upstreams-agent, mountPath: /host/run/coredns-upstreams}\n",
		"        env:\n", "        env:\n"+variables)
	r := &s.Replicas[0]
	r.Zones[0].Candidates = []state.Candidate{
		{Address: "127.0.0.53:53", Source: agentSocket, State: api.Active},
		{Address: "192.0.2.1:53", Source: nodeFile, State: api.Standby, Reason: api.LaterSource},
		{Address: "127.0.0.53:53", Source: manifest.HostRoot + api.AgentCopy, State: api.Skipped, Reason: "loopback"},
	}
	return s, &r.Zones[0].Candidates[0]
}

func TestALocalResolverInTroubleIsOneFinding(t *testing.T) {
	s, local := withAgent(t, "")
	wantReport(t, s)
	wantNotes(t, s)
	files := &s.Replicas[0].Zones[0].Candidates[1]
	files.State, files.Reason = api.Active, ""
	local.State, local.Reason = api.Down, api.Unreachable
	wantReport(t, s, "local-resolver node/a: The node's local resolver, 127.0.0.53:53, is down through the agent: unreachable. $ dig @127.0.0.53 NAME")
	local.State, local.Reason = api.Looping, ""
	wantReport(t, s, "back to this cluster's DNS. $ resolvectl status")
	local.State, local.Reason = api.Skipped, "outranked"
	wantReport(t, s)
}

func TestAMissingAgentIsExplained(t *testing.T) {
	s, _ := withAgent(t, "        - {name: UPSTREAMS_NODE_AGENT, value: only}\n")
	r := &s.Replicas[0]
	r.AgentMissing = true
	r.Zones[0].Candidates = []state.Candidate{{Address: "192.0.2.1:53", Source: nodeFile, State: api.Skipped, Reason: "agent-only"}}
	const noServer = "skipped: agent-only). $ upstreamsctl install --image " + ourImage + " --node-agent $"
	wantReport(t, s, "keeps the two apart. $ upstreamsctl install --image "+ourImage+" --node-agent=only", noServer)
	wantFaults(t, s, "node-agent", NoActiveServer)
}

func TestTheAgentIsRecommended(t *testing.T) {
	s := healthy(t)
	zone := &s.Replicas[0].Zones[0]
	wantReport(t, s)
	wantNotes(t, s) // most stubs route nothing
	zone.Candidates = zone.Candidates[len(zone.Candidates)-1:]
	wantReport(t, s, "loopback). $ upstreamsctl install --image "+ourImage+" --node-agent $")
	zone.Candidates = []state.Candidate{{Address: "192.0.2.1:53", Source: "/host/etc/resolv.conf", State: api.Active}}
	wantReport(t, s, "stale-file node/a: CoreDNS still uses servers from an old copy of /host/etc/resolv.conf")
	wantNotes(t, s)
}
