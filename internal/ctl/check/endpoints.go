package check

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/ctl/term"
)

func checkEndpoints(s facts) (findings []Finding) {
	for _, instance := range s.DNS.Instances {
		services := slices.DeleteFunc(slices.Clone(instance.Services), func(service corev1.Service) bool { return !cluster.ServesDNS(service) })
		if len(services) == 0 {
			findings = append(findings, Finding{
				Object:  instance.Live.String(),
				Problem: "No Service with port 53 selects its pods.",
				Cost:    "No pod's query reaches it.",
				Fixes:   []Fix{{"Correct the selector of its Service, or apply the Service again. To see the selectors", s.kubectl("get", "services", "-o", "wide")}},
			})
		}
		for _, service := range services {
			if s.hasReadyEndpoint(instance, service) {
				findings = append(findings, s.nodesLeftOut(instance, service)...)
				continue
			}
			why, fixes := s.whyNoPodIsReady(instance)
			findings = append(findings, Finding{
				Object:  "service/" + service.Name,
				Problem: "It has no ready endpoint: " + why + ".",
				Cost:    "Every query to " + service.Spec.ClusterIP + " fails.",
				Fixes:   fixes,
			})
		}
	}
	return findings
}

// nodesLeftOut finds the nodes whose pods a Service sends only to a replica of their own, which they lack.
func (s facts) nodesLeftOut(instance cluster.Instance, service corev1.Service) []Finding {
	if policy := service.Spec.InternalTrafficPolicy; policy == nil || *policy != corev1.ServiceInternalTrafficPolicyLocal {
		return nil
	}
	served := map[string]bool{}
	for _, r := range s.Ready() {
		if slices.ContainsFunc(r.Instance.Services, func(own corev1.Service) bool { return own.Name == service.Name }) {
			served[r.Pod.Spec.NodeName] = true
		}
	}
	var without []string
	for _, node := range s.Nodes {
		if cluster.NodeReady(&node) && !served[node.Name] {
			without = append(without, node.Name)
		}
	}
	if len(without) == 0 {
		return nil
	}
	object := "service/" + service.Name
	return []Finding{{
		Object:  object,
		Problem: "Its internalTrafficPolicy is Local, and these nodes have no ready replica: " + term.Some(without) + ".",
		Cost:    "Every query to " + service.Spec.ClusterIP + " from a pod there fails.",
		Fixes:   []Fix{byKubectl(instance, "Let it use the replicas of all nodes", s.kubectl("patch", object, "-p", `{"spec":{"internalTrafficPolicy":"Cluster"}}`))},
	}}
}

// hasReadyEndpoint goes by the pods where the endpoints may not be read.
func (s facts) hasReadyEndpoint(instance cluster.Instance, service corev1.Service) bool {
	if s.Endpoints == nil {
		return slices.ContainsFunc(s.ReplicasOf(instance), func(r snapshot.Replica) bool { return cluster.PodReady(r.Pod) })
	}
	return slices.ContainsFunc(s.Endpoints, func(slice discoveryv1.EndpointSlice) bool { return cluster.ReadyFor(service, slice) })
}

func (s facts) whyNoPodIsReady(instance cluster.Instance) (string, []Fix) {
	workload, replicas := instance.Live.String(), s.ReplicasOf(instance)
	switch {
	case instance.Live.Kind == cluster.KindDeployment && instance.Live.Counts().Wanted == 0:
		return workload + " has 0 replicas", []Fix{{"Start some", s.kubectl("scale", workload, "--replicas", "2")}}
	case len(replicas) == 0:
		return workload + " has no pod", []Fix{{"See what keeps its pods from being made", s.kubectl("describe", workload)}}
	default:
		return fmt.Sprintf("pod %s is not ready (%s)", replicas[0].Pod.Name, whyUnready(replicas[0])), s.makeReady(replicas[0])
	}
}
