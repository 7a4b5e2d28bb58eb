package check

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/policy"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/ctl/term"
)

// checkSidecars finds those that give no answers. A node that is out of touch tells nothing of its own.
func checkSidecars(s facts) (findings []Finding) {
	for _, r := range s.Replicas {
		finding := Finding{Object: nodeOf(r), Cost: "Every outside name fails there.", Fault: true}
		describe := Fix{"See what its pod says", s.kubectl("describe", "pod/"+r.Pod.Name)}
		switch {
		case manifest.SlotOf(&r.Pod.Spec) == 0, !r.Trouble.Broken && s.isOutOfTouch(r.Pod.Spec.NodeName):
			continue
		case !cluster.PodReady(r.Pod):
			finding.Problem, finding.Cost = fmt.Sprintf("NodeLocal DNSCache does not work (%s).", whyUnready(r)), "Pods there may resolve no name."
			finding.Fixes = []Fix{describe, s.install(s.DNS.Instances[0], "If the cache cannot have a sidecar any more, as when it binds every address", "--node-cache=false")}
		case errors.Is(r.Err, snapshot.ErrSilent): // or the way from the API server is slow
			finding.Problem, finding.Fault = "The sidecar of NodeLocal DNSCache does not answer.", false
			finding.Cost, finding.Fixes = "If it hangs, every outside name fails there until kubelet restarts it.", []Fix{describe}
		case slices.ContainsFunc(r.Zones, hasNoServer):
			finding.Problem, finding.Fault = "The sidecar of NodeLocal DNSCache has no working resolver.", !s.Record.Options.Resolvers.None
			finding.Fixes = []Fix{{"Give the node one, in a file that every user may read. To see those that it lists", s.Target.Upstreamsctl("status", "--all")}}
		default:
			continue
		}
		findings = append(findings, finding)
	}
	return findings
}

func (s facts) isOutOfTouch(name string) bool {
	return slices.ContainsFunc(s.Nodes, func(node corev1.Node) bool { return node.Name == name && !cluster.NodeReady(&node) })
}

// checkSidecarsInPlace finds the caches that have lost the install's sidecar, or will with their next pods.
func checkSidecarsInPlace(s facts) (findings []Finding) {
	if !s.Record.Options.NodeCache || s.Record.Pending != nil {
		return nil
	}
	for _, cache := range s.DNS.NodeCaches {
		w, policies := cache.Workload, s.DNS.Policies
		finding := Finding{Object: w.String(), Cost: "Outside names do not follow the nodes' resolvers.", Fixes: []Fix{s.install(s.DNS.Instances[0], "Install again")}}
		switch lacking := slices.DeleteFunc(slices.Clone(s.WithoutSidecar[w.Name]), s.isOutOfTouch); {
		case s.DNS.PolicyRecord != nil && policies.Forbidden == nil && policies.For(policy.Pods, w.Namespace, w.Name) == nil:
			finding.Problem = "No policy gives its new pods the sidecar."
		case len(lacking) > 0:
			finding.Problem = "It runs without the sidecar on " + term.Some(lacking) + "."
		default:
			continue
		}
		findings = append(findings, finding)
	}
	return findings
}

// withSidecars runs a check of a node's resolvers on the sidecars too. They may be hundreds, so they share one finding.
func withSidecars(run func(facts) []Finding) func(facts) []Finding {
	return func(s facts) []Finding {
		own := run(s)
		s.Snapshot = new(*s.Snapshot)
		s.Replicas = s.Sidecars
		found := slices.DeleteFunc(run(s), func(f Finding) bool {
			return slices.ContainsFunc(own, func(known Finding) bool { return known.Object == f.Object && known.Problem == f.Problem })
		})
		if len(found) == 0 {
			return own
		}
		first := found[max(0, slices.IndexFunc(found, func(f Finding) bool { return f.Fault }))]
		var others []string
		for _, f := range found {
			if f.Object != first.Object && !slices.Contains(others, f.Object) {
				others = append(others, f.Object)
			}
		}
		if len(others) > 0 {
			first.Problem += " It is much the same on " + term.Some(others) + "."
		}
		return append(own, first)
	}
}

func (s facts) unreadSidecars() []string {
	unread := slices.DeleteFunc(slices.Clone(s.Sidecars), func(r snapshot.Replica) bool { return r.Err == nil || !cluster.PodReady(r.Pod) })
	if len(unread) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%d of %d sidecars were not checked, such as that on %s: %v", len(unread), len(s.Sidecars), unread[0].Pod.Spec.NodeName, unread[0].Err)}
}
