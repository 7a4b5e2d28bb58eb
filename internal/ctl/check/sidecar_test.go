package check

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

// withSidecarsOn is an install with --node-cache, and a working sidecar on each node.
func withSidecarsOn(t *testing.T, nodes ...string) *snapshot.Snapshot {
	s := withCache(t, healthy(t))
	s.DNS.Record, s.Record.Options.NodeCache = &corev1.ConfigMap{}, true
	for _, node := range nodes {
		pod := s.Replicas[0].Pod.DeepCopy()
		pod.Spec.NodeName, pod.Spec.InitContainers = node, []corev1.Container{{Name: "upstreams", Args: []string{"-sidecar=1"}}}
		sidecar := snapshot.NewSidecar(s.DNS.Instances[0], s.DNS.NodeCaches[0].Workload, pod)
		sidecar.State = s.Replicas[0].State
		s.Sidecars = append(s.Sidecars, sidecar)
	}
	return s
}

func TestASidecarThatGivesNoAnswersIsFound(t *testing.T) {
	wantReport(t, withSidecarsOn(t, "a", "b"))

	s := withSidecarsOn(t, "a", "b")
	s.Sidecars[1].Pod.Status = corev1.PodStatus{Phase: corev1.PodPending}
	wantReport(t, s, "node-cache node/b: NodeLocal DNSCache does not work (Pending).")
	s.Nodes = []corev1.Node{{ObjectMeta: metav1.ObjectMeta{Name: "b"}}}
	wantReport(t, s) // the node is out of touch

	s = withSidecarsOn(t, "a", "b")
	s.Sidecars[0].State, s.Sidecars[0].Err = state.State{}, snapshot.ErrSilent
	wantReport(t, s, "node-cache node/a: The sidecar of NodeLocal DNSCache does not answer.")
	wantFaults(t, s)
	s.Sidecars[1].Zones = []state.Zone{{Name: "."}}
	if faults := Installed(s).Faults(); len(faults) != 1 || faults[0].Object != "node/b" {
		t.Errorf("a warning has hidden the fault: %v", faults)
	}
}

func TestACacheThatHasLostItsSidecarIsAFault(t *testing.T) {
	s := withSidecarsOn(t, "a")
	s.WithoutSidecar = map[string][]string{"": {"b"}}
	wantReport(t, s, "node-cache daemonset/: It runs without the sidecar on b. $ upstreamsctl install", "node-local-bypass")
	if len(Installed(s).Faults()) != 1 {
		t.Errorf("got %v", Installed(s).Findings)
	}
}
