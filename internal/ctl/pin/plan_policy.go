package pin

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/policy"
)

// installAnnotation, on the policy, names the install whose uninstall deletes it. One that patch has printed lacks it.
const installAnnotation = "coredns-upstreams/pins-of"

func isForPins(p policy.Policy) bool { return p.Role() == policy.Pins }

// pinPolicy is nil where there is none, bound or not.
func (inv *Inventory) pinPolicy() *policy.Policy {
	if found := slices.Concat(inv.DNS.Policies.Set, inv.DNS.Policies.Unbound).Where(isForPins); len(found) > 0 {
		return &found[0]
	}
	return nil
}

func (p *planner) addPolicy(action Action, of policy.Policy, reason, fault string) {
	ref := Ref{Kind: "mutatingadmissionpolicy", Name: of.Name}
	p.Items = append(p.Items, Item{Ref: ref, Action: action, Reason: reason, Follows: action != Unpin, fault: fault, policy: &of})
}

// decidePolicy says whether the policy pins the pods. It does not know a pod's node, so every node must be fit.
func (p *planner) decidePolicy() {
	have, bound := p.pinPolicy(), slices.ContainsFunc(p.DNS.Policies.Set, isForPins)
	if p.options.narrowed() || p.options.Resolvers.Given() || p.Unlisted != nil || have == nil && !p.ByPolicy() && !p.options.UnderPolicy {
		p.byPolicy = bound
		return
	}
	var skipped []manifest.Ref
	for _, s := range p.all {
		if s.skipped {
			skipped = append(skipped, manifest.Ref{Kind: string(s.workload.Kind), Namespace: s.Namespace, Name: s.Name})
		}
	}
	wanted, why := policy.ForPins(skipped...), whyUnfit(p.nodes, bound)
	wanted.Annotations[installAnnotation] = p.DNS.RecordName
	switch p.byPolicy = why == ""; {
	case why != "" && have == nil:
		p.notef("no policy can pin all pods, since %s", why)
	case why != "":
		p.addPolicy(Unpin, *have, why, "it gives pods their node's /etc/resolv.conf, although "+why)
	case have != nil && !bound:
		p.addPolicy(Pin, wanted, "its binding is gone", "its binding is gone, so it pins no new pod")
	case have != nil && equality.Semantic.DeepEqual(have.Spec, wanted.Spec):
		p.addPolicy(Keep, wanted, "", "")
	default:
		p.addPolicy(Pin, wanted, "it pins pods as they are created", "")
	}
}

// decidePolicysEnd is for unpin and uninstall. It lets them go on where they have deleted it, and restarted only some pods.
func (p *planner) decidePolicysEnd() {
	switch have := p.pinPolicy(); {
	case have == nil:
	case p.options.narrowed() || p.options.Install != "" && have.Annotations[installAnnotation] != p.DNS.RecordName:
		p.byPolicy = true
		p.notef("the policy %s stays, and pins every workload without the annotation %s=true; `%s` deletes it",
			have.Name, manifest.SkipAnnotation, p.Target.Upstreamsctl("unpin"))
	default:
		p.addPolicy(Unpin, *have, "", "")
	}
}

// decideRestart has pods made anew, with or without the policy's pin.
func (p *planner) decideRestart(s *subject, item Item, action Action, pods []*corev1.Pod) Item {
	item.Follows = action == Pin
	switch unmergeable := policy.CheckMergeable(s.spec); {
	case len(pods) == 0:
		item.Action = Keep
		return item
	case s.workload == nil || s.workload.Kind == cluster.KindCronJob || s.workload.Held() != "":
		return item.leave("the policy changes only new pods", p.renewPods(s))
	case unmergeable != nil && action == Pin:
		return item.leave(unmergeable.Error(), p.byHand(s, "Take one of the two out, here and in whatever deploys it"))
	}
	item.Action, item.Reason, item.wanted = action, "by the policy; its pods restart", manifest.Following(s.spec)
	// On a node that is out of touch, a pod would never end. On a cordoned one, it might not come back.
	item.restart = slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(p.nodes, func(n *node) bool {
			return n.Name == pod.Spec.NodeName && (!cluster.NodeReady(n.Node) || n.Spec.Unschedulable && s.workload.Kind != cluster.KindDaemonSet)
		})
	})
	if len(item.restart) < len(pods) {
		p.notef("%s keeps its pods on nodes that are cordoned or not ready", item.Ref)
	}
	item.byPolicy = true
	return item
}
