package status

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/check"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

// replicaWith is a replica on a node with the agent, whose file's server is in a state.
func replicaWith(t *testing.T, number int, version, is, reason string) snapshot.Replica {
	t.Helper()
	told, err := state.Parse(fmt.Appendf(nil, `coredns_upstreams_build_info{version=%q} 1
coredns_upstreams_candidate{zone=".",address="127.0.0.53:53",source="/host/run/coredns-upstreams/agent.sock",state="active",reason=""} 1
coredns_upstreams_candidate{zone=".",address="192.0.2.1:53",source="/a",state=%q,reason=%q} 1
coredns_upstreams_candidate{zone=".",address="192.0.2.1:53",source="/b",state="skipped",reason="duplicate"} 1
coredns_upstreams_disagreements_total{zone=".",address="192.0.2.1:53"} %d
coredns_upstreams_source{zone=".",path="/a",state="read"} 1
coredns_upstreams_source{zone=".",path="/b",state="read"} 1
coredns_upstreams_source{zone=".",path="/c%[4]d",state="missing"} 1
`, version, is, reason, number))
	if err != nil {
		t.Fatal(err)
	}
	pod := readyPod(fmt.Sprint("p", number), fmt.Sprint("n", number))
	return snapshot.Replica{Pod: pod, State: told}
}

func TestStatusShowsReplicasThatAgreeOnce(t *testing.T) {
	var replicas []snapshot.Replica
	for number := range 5 {
		replicas = append(replicas, replicaWith(t, number, "v2", "standby", "later-source"))
	}
	var found check.Report
	brief := func() string {
		var out strings.Builder
		if err := newReport(replicas, found).Print(&out); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	const want = `Upstreams works on 5 of 5 replicas.
Version: v2

5 replicas on n0, n1, n2 and 2 more, zone ".": 1 active
SERVER         STATE    REASON        SOURCE
127.0.0.53:53  active                 the node's local resolver, through the agent
192.0.2.1:53   standby  later-source  /a
`
	if got := brief(); got != want {
		t.Errorf("got\n%s", got)
	}
	replicas[4] = replicaWith(t, 4, "v1", "down", "timeout")
	found.Findings = []check.Finding{{Object: "node/n4", Problem: "It is so.", Fixes: []check.Fix{{Description: "Do this", Command: "true"}}}}
	for _, text := range []string{"5 of 5 replicas. Something needs attention", "Version: v2, v1\n", "4 replicas on", "p4 on n4, zone"} {
		if got := brief(); !strings.Contains(got, text) {
			t.Errorf("want %q in\n%s", text, got)
		}
	}
	found.Findings[0].Fault = true
	if got := brief(); !strings.Contains(got, "5 of 5 replicas. Cluster DNS has a problem") || !strings.HasSuffix(got, "problem: node/n4: It is so. Do this: true\n") {
		t.Errorf("got\n%s", got)
	}
	replicas[1].Pod.Status.Conditions = nil
	replicas[0] = snapshot.Replica{Pod: replicas[0].Pod, Err: errors.New("no answer")}
	if got := brief(); !strings.HasPrefix(got, "Upstreams works on 3 of 5 replicas. Cluster DNS has a problem") || !strings.Contains(got, "p1 on n1: it is not ready\n") || !strings.Contains(got, "p0 on n0: no answer\n") {
		t.Errorf("got\n%s", got)
	}
}
