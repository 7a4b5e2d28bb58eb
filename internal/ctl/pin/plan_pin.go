package pin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
)

// PlanPins decides what pin does.
func (inv *Inventory) PlanPins(options Options) (Plan, error) {
	plan, err := inv.plan(options, (*planner).decidePolicy, (*planner).decidePin)
	// Pins restart pods, and still leave warnings on a node with static pods or the like.
	i := slices.IndexFunc(plan.Items, func(item Item) bool {
		return isLeft(item) && item.Warning != "" && strings.HasSuffix(item.Advice[0].Command, shortFile) && !isCoreDNS(inv.DNS, item.Ref)
	})
	if i >= 0 && slices.ContainsFunc(plan.Items, func(item Item) bool { return item.Action == Pin }) {
		cure := inv.KubeletCure(plan.Items[i].Nodes)
		plan.Notes = slices.Insert(plan.Notes, 0, fmt.Sprintf("no pin helps %s. A shorter file for kubelet ends all of a node's warnings, and restarts no pod. %s: %s",
			plan.Items[i].Ref, cure.Description, cure.Command))
	}
	return plan, err
}

func (p *planner) decidePin(s *subject) (Item, bool) {
	if s.outgrewPin() {
		return p.takeOut(s, Item{}, "it no longer inherits its node's resolvers"), true
	}
	item := Item{Ref: s.Ref, Nodes: s.warnedNodes(), workload: s.workload}
	if len(s.admitted) > 0 && p.pinPolicy() != nil && (!p.byPolicy || s.skipped() && !p.narrowed()) {
		return p.decideRestart(s, item, Unpin, s.admitted), true
	}
	for _, pod := range s.warned {
		if len(cluster.AppliedNameservers(item.Warning)) == 0 {
			item.Warning = p.warning(pod)
		}
	}
	if servers, node := p.stale(s); servers != nil {
		item.Stale, item.fault = servers, fmt.Sprintf("its dnsConfig pins %s, which %s does not list", strings.Join(servers, " "), node)
	}
	if !p.named() && item.Warning == "" && item.Stale == nil && s.badRecord == nil && (!s.ours() || s.installed()) && !p.willWarn(s) {
		return item, false
	}
	if s.skipped() {
		item.Action, item.Reason, item.Advice = Skip, "it has the annotation "+manifest.SkipAnnotation, []Advice{p.kubeletCure(s)}
		return item, true
	}
	if reason, advice := p.beyondPins(s, item.Warning); reason != "" {
		return item.leave(reason, advice...), true
	}
	if !p.options.Resolvers.Given() {
		return p.decideFollowing(s, item), true
	}
	wanted, err := manifest.WithList(s.unpinned(), p.list)
	if err != nil {
		return item.leave(err.Error(), p.kubeletCure(s)), true
	}
	return p.decideChange(s, item, wanted), true
}

func (p *planner) named() bool { return len(p.options.Only) > 0 }

func (p *planner) narrowed() bool { return p.named() || p.options.Namespace != "" }

// decideFollowing keeps a fixed list of ours that is not stale, if the user gave it or nothing can replace it.
func (p *planner) decideFollowing(s *subject, item Item) Item {
	pod := s.unpinned()
	if pod.DNSPolicy == corev1.DNSNone && pod.DNSConfig != nil && len(pod.DNSConfig.Searches)+len(pod.DNSConfig.Options) == 0 {
		pod = manifest.WithDNS(pod, corev1.DNSDefault, nil) // a pin that was made in another way
	}
	why := cmp.Or(manifest.CannotFollow(pod), whyUnfit(p.nodesOf(s), manifest.Follows(s.spec)))
	if p.byPolicy && !s.pinned() && len(s.warned) > 0 { // it judges pods, to which a webhook may have added
		why = cmp.Or(why, manifest.CannotFollow(&s.warned[0].Spec))
	}
	switch {
	case s.ours() && !s.hasMount() && item.Stale == nil && (why != "" || s.record.Chosen && !p.named()):
		item.Reason = cmp.Or(why, "you gave this list")
		return p.decideChange(s, item, s.spec)
	case s.ours() && why != "":
		return p.takeOut(s, item, why)
	case why != "" && s.pinned():
		return item.leave(why, p.chooseYourself(s.String()))
	case why != "":
		return item.leave(why, p.kubeletCure(s), p.chooseYourself("NAMESPACE/KIND/NAME")) // many share this advice
	case p.byPolicy && !s.pinned() && s.record == nil:
		return p.decideRestart(s, item, Pin, s.warned)
	}
	wanted := manifest.Following(pod)
	if s.hasOldList() {
		item.fault = cmp.Or(item.fault, "its pin is a fixed list, which a node on another site gets too")
	} else if s.pinned() && manifest.Follows(s.spec) {
		if wanted = manifest.Following(s.spec); !equality.Semantic.DeepEqual(wanted, s.spec) {
			item.fault = "a container has been added since the pin, and lacks the node's /etc/resolv.conf"
		}
	}
	item.Reason = item.fault
	return p.decideChange(s, item, wanted)
}

// takeOut unpins a workload whose pin does harm.
func (p *planner) takeOut(s *subject, found Item, why string) Item {
	item := p.decideUnpin(s)
	item.Stale, item.fault, item.Reason = found.Stale, cmp.Or(found.fault, "it still has a pin, although "+why), cmp.Or(item.Reason, why)
	return item
}

func (i Item) leave(reason string, advice ...Advice) Item {
	i.Action, i.Reason, i.Advice = Leave, reason, advice
	return i
}

// willWarn knows a CronJob between its runs.
func (p *planner) willWarn(s *subject) bool {
	return s.workload != nil && s.workload.Kind == cluster.KindCronJob && manifest.InheritsResolvers(s.spec) &&
		slices.ContainsFunc(p.nodesOf(s), (*node).overflows)
}

// beyondPins says why no pin would help, or is empty.
func (p *planner) beyondPins(s *subject, warning string) (reason string, advice []Advice) {
	inherits := manifest.InheritsResolvers(s.spec)
	switch warned := warning != ""; {
	case s.badRecord != nil:
		return s.badRecord.Error(), []Advice{{"Read the annotation", p.Target.Kubectl(s.Namespace, "get", s.Object(), "-o", "yaml"), ""}}
	case warned && len(cluster.AppliedNameservers(warning)) == 0:
		return "kubelet cuts off its search domains", []Advice{p.shortenSearch(s)}
	case warned && isStatic(s.warned[0]):
		return "it is a static pod", []Advice{p.kubeletCure(s)}
	case warned && s.workload != nil && !inherits && manifest.InheritsResolvers(&s.warned[0].Spec) && !s.ours():
		return "its pods are older than its template", []Advice{p.renewPods(s)}
	case s.installed():
		return "its pin belongs to the install of upstreams", []Advice{{"Install again, in the same way as before, with --nameserver", p.Target.Upstreamsctl("install", "--help"), ""}}
	case !inherits && !s.pinned() && len(dnsOf(s.spec).nameservers()) > 0:
		return "it has nameservers of its own, after the cluster's", []Advice{p.shortenOwn(s)}
	case !inherits && !s.pinned():
		return "it uses cluster DNS, not its node's resolvers", []Advice{{"See its dnsPolicy", p.Target.Kubectl(s.Namespace, "get", s.Object(), "-o", "yaml"), ""}}
	}
	return "", nil
}

func (i *Item) want(pod *corev1.PodSpec) {
	if i.wanted, i.Follows = pod, manifest.Follows(pod); !i.Follows {
		i.Nameservers = dnsOf(pod).nameservers()
	}
}

// decideChange says who gives the subject the wanted pin.
func (p *planner) decideChange(s *subject, item Item, wanted *corev1.PodSpec) Item {
	if item.want(wanted); equality.Semantic.DeepEqual(s.spec, wanted) {
		if item.Warning != "" {
			return item.leave("its pods are older than its pin", p.renewPods(s))
		}
		item.Action = Keep
		return item
	}
	switch {
	case s.workload == nil && p.Unlisted != nil && slices.Contains([]string{"deployment", "daemonset", "statefulset", "cronjob"}, s.Kind):
		return item.leave(p.Unlisted.Error(), Advice{"As a user who may change it, pin it", p.Target.Upstreamsctl("pin", "--workload", s.String()), ""})
	case s.workload == nil:
		return item.leave("its pods cannot be changed in place", p.pinManifest(), p.kubeletCure(s))
	}
	if owner := p.ownerOf(s); owner.objection != "" {
		return item.leave(owner.objection, p.ownersChange(s, owner, wanted)...)
	}
	switch {
	case s.pinned() && !s.ours() && !p.named():
		return item.leave("its nameservers were set in another way, and may be meant",
			Advice{"If it is to have its node's resolvers, pin it anew; its pods restart", p.Target.Upstreamsctl("pin", "--workload", s.String()), ""})
	case isCoreDNS(p.DNS, s.Ref) && s.workload.MayStopAll():
		return item.leave("it is the cluster's DNS, and its rollout may stop every pod",
			Advice{"Install upstreams, which pins it without a gap", p.Target.Upstreamsctl("install", "--image", "IMAGE"), ""})
	}
	if item.Action = Pin; s.pinned() {
		item.Action = Refresh
	}
	item.record = &record{Format: recordFormat, Before: dnsOf(s.unpinned()), Pinned: *wanted.DNSConfig, Follows: item.Follows, Chosen: !item.Follows}
	if item.record.Install = p.options.Install; s.ours() {
		item.record.Install = s.record.Install
	}
	if held := s.workload.Held(); held != "" {
		p.notes = append(p.notes, fmt.Sprintf("%s: its pods get the pin only when they are made anew, since %s", s, held))
	}
	if declared, _ := declares(s.workload.Annotations[corev1.LastAppliedConfigAnnotation], s); declared {
		p.notes = append(p.notes, fmt.Sprintf("%s: its manifest sets dnsPolicy or dnsConfig, so the next kubectl apply undoes the pin; pin that file too", s))
	}
	return item
}

func isCoreDNS(dns cluster.DNS, ref Ref) bool {
	return slices.ContainsFunc(dns.Instances, func(i cluster.Instance) bool { return refOf(i.Live) == ref })
}
