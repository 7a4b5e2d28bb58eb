package check

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/ctl/term"
)

const costWithoutUDP = "Nearly every DNS query that goes that way fails, although checks over TCP pass."

// checkUDP has proof where one replica reaches another over TCP only. A NetworkPolicy is only a warning:
// not every network enforces it.
func checkUDP(s facts) (findings []Finding) {
	if blocked := s.pathsThat(state.Path{TCP: true}); len(blocked) > 0 && !s.found(ServicePort) {
		findings = append(findings, Finding{
			Object:  s.DNS.Instances[0].Live.String(),
			Problem: fmt.Sprintf("UDP is blocked on the way to %s: CoreDNS's own pods get replies from there only over TCP.", term.Some(blocked)),
			Cost:    costWithoutUDP,
			Fixes:   []Fix{{"Let UDP through, in the nodes' firewalls, the cloud's security groups and these", s.kubectl("get", "networkpolicies")}},
			Fault:   true,
		})
	}
	for _, r := range s.Replicas {
		if policy := s.policyWithoutUDP(r); policy != "" {
			findings = append(findings, Finding{
				Object:  policy,
				Problem: fmt.Sprintf("It guards the pods of %s, and no NetworkPolicy lets UDP in to their port %d.", r.Instance.Live, r.Port()),
				Cost:    costWithoutUDP,
				Fixes:   []Fix{{"Allow that port over UDP too", s.kubectl("edit", policy)}},
			})
		}
	}
	// Where nothing gets through, a policy may just keep CoreDNS itself from sending.
	if silent := s.silentPaths(); len(silent) > 0 && len(s.Policies) == 0 && len(s.Ready()) > 1 && !s.found(ServicePort, ServiceEndpoints) {
		findings = append(findings, Finding{
			Object:  s.DNS.Instances[0].Live.String(),
			Problem: fmt.Sprintf("CoreDNS's own pods get no reply from %s, over UDP or TCP.", term.Some(silent)),
			Cost:    "Unless a rule stops only those pods, every DNS query that goes that way fails.",
			Fixes:   []Fix{{"Let port 53 through, in the nodes' firewalls and the cloud's security groups. These are the pods", s.kubectl("get", "pods", "-o", "wide")}},
		})
	}
	return findings
}

// silentPaths are the replicas and Services that a replica has tried, and heard nothing from.
func (s facts) silentPaths() []string { return s.pathsThat(state.Path{}) }

// pathsThat lists the ends of the paths that carry the same protocols as like.
func (s facts) pathsThat(like state.Path) (ends []string) {
	for _, r := range s.Replicas {
		for _, path := range r.Paths {
			if path.TCP == like.TCP && path.UDP == like.UDP {
				ends = append(ends, path.To.String())
			}
		}
	}
	slices.Sort(ends)
	return slices.Compact(ends)
}

// policyWithoutUDP names one that isolates the replica, unless any lets somebody's UDP in.
func (s facts) policyWithoutUDP(r snapshot.Replica) (object string) {
	for _, policy := range s.Policies {
		selector, err := metav1.LabelSelectorAsSelector(&policy.Spec.PodSelector)
		if err != nil || !selector.Matches(labels.Set(r.Pod.Labels)) || !slices.Contains(policy.Spec.PolicyTypes, networkingv1.PolicyTypeIngress) {
			continue
		}
		for _, rule := range policy.Spec.Ingress {
			if len(rule.Ports) == 0 || slices.ContainsFunc(rule.Ports, func(port networkingv1.NetworkPolicyPort) bool { return admitsUDP(port, r) }) {
				return ""
			}
		}
		object = "networkpolicy/" + policy.Name
	}
	return object
}

func admitsUDP(allowed networkingv1.NetworkPolicyPort, r snapshot.Replica) bool {
	switch port := int32(r.Port()); {
	case allowed.Protocol == nil || *allowed.Protocol != corev1.ProtocolUDP:
		return false
	case allowed.Port == nil:
		return true
	case allowed.Port.Type == intstr.String:
		return slices.ContainsFunc(r.Pod.Spec.Containers[r.Instance.Container].Ports, func(p corev1.ContainerPort) bool {
			return p.Name == allowed.Port.StrVal && p.Protocol == corev1.ProtocolUDP
		})
	default:
		return allowed.Port.IntVal <= port && port <= *cmp.Or(allowed.EndPort, &allowed.Port.IntVal)
	}
}
