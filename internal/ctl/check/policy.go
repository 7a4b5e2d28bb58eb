package check

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/version"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/policy"
)

// checkPolicy compares each pod with the policy in force.
func checkPolicy(s facts) (findings []Finding) {
	for _, r := range s.Replicas {
		have, want := r.Pod.Annotations[policy.MarkAnnotation], r.Instance.Policy.Mark()
		finding := Finding{Object: r.Instance.Live.String(), Fixes: []Fix{s.applyPolicy(r.Instance)}, Fault: true}
		switch known := s.DNS.Policies.Forbidden == nil; {
		case have == "" && (want != "" || !known && s.DNS.PolicyRecord != nil):
			finding.Problem = fmt.Sprintf("Pod %s was admitted without the policy, and runs %s.", r.Pod.Name, r.Instance.Image())
			finding.Cost = "It does not follow the nodes' resolvers."
		case known && want == "" && (have != "" || s.DNS.PolicyRecord != nil):
			finding.Problem = "The policy that gives its pods upstreams is gone, or its binding is."
			finding.Cost = "Each new pod is stock CoreDNS."
			finding.Fixes = []Fix{s.install(r.Instance, "Put it back"), {"Go back to stock CoreDNS now", s.Target.Upstreamsctl("uninstall")}}
		case known && have != want:
			finding.Problem = fmt.Sprintf("Pod %s comes from another version of the policy, or from a part of it.", r.Pod.Name)
			finding.Cost = "The policy's settings do not hold for it."
		default:
			continue
		}
		findings = append(findings, finding)
	}
	instance := s.DNS.Instances[0]
	if instance.Policy != nil && instance.Policy.Annotations[policy.InstallAnnotation] != "" && s.DNS.PolicyRecord == nil {
		findings = append(findings, Finding{
			Object:  instance.Live.String(),
			Problem: "The ConfigMap in which its install was saved is gone.",
			Cost:    "The next install drops each flag that it is not given, and no saved name is checked.",
			Fixes:   []Fix{s.install(instance, "Install again, with all your flags")},
		})
	}
	if s.DNS.PolicyRecord != nil && s.DNS.Record != nil {
		findings = append(findings, Finding{
			Object:  instance.Live.String(),
			Problem: "The earlier install is still beneath the policy.",
			Cost:    "Upgrades of the cluster still conflict with it.",
			Fixes:   []Fix{s.install(instance, "Take it out")},
		})
	}
	return findings
}

func (s facts) applyPolicy(instance cluster.Instance) Fix {
	if s.DNS.PolicyRecord == nil {
		return Fix{"Replace the pods", s.kubectl("rollout", "restart", instance.Live.String())}
	}
	return s.install(instance, "Replace such pods")
}

// checkNewer goes by the tag of the image that the policy has replaced.
func checkNewer(s facts) (findings []Finding) {
	for _, r := range s.Replicas {
		replaced := r.Pod.Annotations[policy.ReplacedAnnotation]
		theirs, errTheirs := version.ParseGeneric(manifest.TagOf(replaced))
		ours, errOurs := version.ParseGeneric(r.CoreDNSVersion)
		if errTheirs == nil && errOurs == nil && cluster.IsStockImage(replaced) && theirs.GreaterThan(ours) {
			findings = append(findings, Finding{
				Object:  r.Instance.Live.String(),
				Problem: fmt.Sprintf("Its owner ships CoreDNS %s, and the policy replaces that with %s, which is CoreDNS %s.", theirs, r.Instance.Image(), ours),
				Cost:    "You lack that release's fixes, and a Corefile that uses its new options does not start.",
				Fixes:   []Fix{s.install(r.Instance, "Upgrade to an image that is as new", "--image", "IMAGE")},
			})
		}
	}
	return findings
}
