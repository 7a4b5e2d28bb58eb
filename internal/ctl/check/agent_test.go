package check

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/cluster"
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
	agent := manifest.NewAgent("kube-system", nil, []corev1.PodSpec{r.Pod.Spec})
	s.DNS.Namespace.Workloads = []cluster.Workload{{Kind: cluster.KindDaemonSet, ObjectMeta: agent.ObjectMeta, Template: agent.Spec.Template}}
	s.Nodes = []corev1.Node{{ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: map[string]string{corev1.LabelOSStable: "linux"}}}}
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
	wantReport(t, s, "back to this cluster's DNS. $ resolvectl domain LINK")
	if got := toExclude(s.Replicas[0].Zones[0]); got != "" {
		t.Errorf("it would exclude %s", got)
	}
	local.State, local.Reason = api.Skipped, "outranked"
	wantReport(t, s)
	wantNotes(t, s, "the node's local resolver is not asked")
}

func TestAMissingAgentIsExplained(t *testing.T) {
	s, _ := withAgent(t, "        - {name: UPSTREAMS_NODE_AGENT, value: only}\n")
	r := &s.Replicas[0]
	r.AgentMissing = true
	r.Zones[0].Candidates = []state.Candidate{{Address: "192.0.2.1:53", Source: nodeFile, State: api.Skipped, Reason: "agent-only"}}
	const noServer = "skipped: agent-only). $ upstreamsctl install --image " + ourImage + " --node-agent $"
	wantReport(t, s, "node-agent node/a: CoreDNS sees no node agent here", noServer)
	s.DNS.Namespace.Workloads[0].Template.Spec.NodeSelector["pool"] = "other"
	wantReport(t, s, "keep the agent away. $ upstreamsctl install --image "+ourImage+" --node-agent=only", noServer)
	s.DNS.Namespace.Workloads = nil
	wantReport(t, s, "node-agent deployment/coredns: It is set up for the node agent, but the agent's DaemonSet is missing.", noServer)
}

func TestTheAgentIsRecommended(t *testing.T) {
	s := healthy(t)
	zone := &s.Replicas[0].Zones[0]
	wantReport(t, s)
	wantNotes(t, s) // most stubs route nothing
	zone.Candidates = zone.Candidates[len(zone.Candidates)-1:]
	wantReport(t, s, "loopback). $ upstreamsctl install --image "+ourImage+" --node-agent $")
	zone.Candidates = []state.Candidate{{Address: "192.0.2.1:53", Source: "/host/etc/resolv.conf", State: api.Active}}
	wantReport(t, s, "deployment/coredns $ upstreamsctl install --image "+ourImage+" --node-agent $")
	wantNotes(t, s)
}
