package pin

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/policy"
)

// installAnnotation, on the policy, names the install whose uninstall deletes it. One that patch has printed lacks it.
const installAnnotation = "coredns-upstreams/pins-of"

// pinPolicy is nil where there is none.
func (inv *Inventory) pinPolicy() *policy.Policy {
	all := slices.Concat(inv.DNS.Policies.Set, inv.DNS.Policies.Unbound)
	if found := all.Where(func(p policy.Policy) bool { return p.Role() == policy.Pins }); len(found) > 0 {
		return &found[0]
	}
	return nil
}

func policyItem(action Action, p policy.Policy, reason string) []Item {
	return []Item{{Ref: Ref{Kind: "mutatingadmissionpolicy", Name: p.Name}, Action: action, Reason: reason, Follows: action != Unpin, policy: &p}}
}

// decidePolicy says whether the policy pins the pods. It does not know a pod's node, so every node must be fit.
func (p *planner) decidePolicy(subjects []*subject) []Item {
	have, bound := p.pinPolicy(), p.DNS.Policies.Where(func(p policy.Policy) bool { return p.Role() == policy.Pins })
	if p.byPolicy = len(bound) > 0; p.narrowed() || p.options.Resolvers.Given() || p.Unlisted != nil || have == nil && !p.ByPolicy() && !p.options.UnderPolicy {
		return nil
	}
	why := whyUnfit(p.nodes, p.byPolicy)
	if p.byPolicy = why == ""; !p.byPolicy && have == nil {
		p.notes = append(p.notes, "no policy can pin all pods, since "+why)
		return nil
	} else if !p.byPolicy {
		items := policyItem(Unpin, *have, why)
		items[0].fault = "it gives pods their node's /etc/resolv.conf, although " + why
		return items
	}
	var skipped []manifest.Ref
	for _, s := range subjects {
		if s.skipped() {
			skipped = append(skipped, manifest.Ref{Kind: string(s.workload.Kind), Namespace: s.Namespace, Name: s.Name})
		}
	}
	wanted := policy.ForPins(skipped...)
	if len(bound) > 0 && equality.Semantic.DeepEqual(have.Spec, wanted.Spec) {
		return policyItem(Keep, wanted, "")
	}
	wanted.Annotations[installAnnotation] = p.DNS.RecordName
	return policyItem(Pin, wanted, "it pins pods as they are created")
}

// decidePolicysEnd is for unpin and uninstall. It lets them go on where they have deleted it, and restarted only some pods.
func (p *planner) decidePolicysEnd([]*subject) []Item {
	have := p.pinPolicy()
	if have == nil {
		return nil
	}
	if p.byPolicy = p.narrowed() || p.options.Install != "" && have.Annotations[installAnnotation] != p.DNS.RecordName; p.byPolicy {
		p.notes = append(p.notes, fmt.Sprintf("the policy %s stays, and pins every workload without the annotation %s=true; `%s` deletes it",
			have.Name, manifest.SkipAnnotation, p.Target.Upstreamsctl("unpin")))
		return nil
	}
	return policyItem(Unpin, *have, "")
}

// decideRestart has pods made anew, with or without the policy's pin.
func (p *planner) decideRestart(s *subject, item Item, action Action, pods []*corev1.Pod) Item {
	item.Follows = action == Pin
	switch unmergeable := policy.CheckMergeable(s.spec); {
	case len(pods) == 0:
		item.Action = Keep
		return item
	case s.workload == nil:
		return item.leave("nothing that pin knows would make its pods anew",
			Advice{"Make them anew when it suits you; the policy then pins them", p.Target.Kubectl(s.Namespace, "describe", s.Object()), ""})
	case unmergeable != nil && action == Pin:
		return item.leave(unmergeable.Error(), Advice{"Take one of the two out, here and in whatever deploys it", p.Target.Kubectl(s.Namespace, "edit", s.Object()), ""})
	case s.workload.Kind == cluster.KindCronJob || s.workload.Held() != "":
		return item.leave("the policy changes only new pods", p.renewPods(s))
	}
	item.Action, item.Reason, item.wanted = action, "by the policy; its pods restart", manifest.Following(s.spec)
	// On a node that is out of touch, a pod would never end. On a cordoned one, it might not come back.
	item.restart = slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(p.nodes, func(n *node) bool {
			return n.Name == pod.Spec.NodeName && (!cluster.NodeReady(n.Node) || n.Spec.Unschedulable && s.workload.Kind != cluster.KindDaemonSet)
		})
	})
	if len(item.restart) < len(pods) {
		p.notes = append(p.notes, fmt.Sprintf("%s keeps its pods on nodes that are cordoned or not ready", item.Ref))
	}
	item.byPolicy = true
	return item
}
