package check

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

// checkReady also finds a rollout that has not even made its pod.
func checkReady(s facts) (findings []Finding) {
	const cost = "CoreDNS has fewer replicas than it should, or none that can be replaced: DNS may end when the other pods stop."
	for _, instance := range s.DNS.Instances {
		unready := slices.DeleteFunc(s.ReplicasOf(instance), func(r snapshot.Replica) bool { return cluster.PodReady(r.Pod) })
		for _, r := range unready {
			findings = append(findings, Finding{Object: "pod/" + r.Pod.Name, Problem: fmt.Sprintf("It is not ready (%s).", whyUnready(r)), Cost: cost, Fixes: s.makeReady(r)})
		}
		if counts := instance.Live.Counts(); len(unready) == 0 && counts.Updated < counts.Wanted && instance.Live.Held() == "" {
			findings = append(findings, Finding{
				Object:  instance.Live.String(),
				Problem: fmt.Sprintf("Only %d of its %d pods are made from its present template.", counts.Updated, counts.Wanted),
				Cost:    cost,
				Fixes:   []Fix{{"Unless its rollout has just begun, see what keeps its pods from being made", s.kubectl("describe", instance.Live.String())}},
			})
		}
	}
	return findings
}

func whyUnready(r snapshot.Replica) string {
	return strings.TrimSuffix(string(r.Pod.Status.Phase)+": "+r.Trouble.Reason, ": ")
}

func (s facts) makeReady(r snapshot.Replica) []Fix {
	label := r.Instance.ImageLabel()
	if label != "" && r.Pod.Spec.NodeName == "" && !slices.ContainsFunc(s.Nodes, func(node corev1.Node) bool { return node.Labels[label] != "" && cluster.NodeReady(&node) }) {
		return []Fix{s.copyArchives(r.Instance, "No node that is ready has its image. Copy the archives to the servers")}
	}
	return []Fix{{"Unless it has just been made, fix what keeps the pod from being ready", s.kubectl("describe", "pod/"+r.Pod.Name)}}
}
