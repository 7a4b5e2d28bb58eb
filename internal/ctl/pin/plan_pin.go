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
	"example.com/coredns-upstreams/internal/ctl/shell"
)

// PlanPins decides what pin does.
func (inv *Inventory) PlanPins(options Options) (Plan, error) {
	p, err := inv.newPlanner(options)
	if err != nil {
		return Plan{}, err
	}
	p.decidePolicy()
	for _, s := range p.covered {
		if item := p.decidePin(s); item.Action != "" {
			p.Items = append(p.Items, item)
		}
	}
	// Pins restart pods, and still leave warnings on a node with static pods or the like.
	i := slices.IndexFunc(p.Items, func(item Item) bool {
		return item.Action == Leave && item.Warning != "" && strings.HasSuffix(item.Advice[0].Command, shortFile) && !isCoreDNS(inv.DNS, item.Ref)
	})
	if i >= 0 && slices.ContainsFunc(p.Items, func(item Item) bool { return item.Action == Pin }) {
		cure := p.Items[i].Advice[0]
		p.notef("no pin helps %s. A shorter file for kubelet ends all of a node's warnings, and restarts no pod. %s: %s", p.Items[i].Ref, cure.Description, cure.Command)
	}
	return p.Plan, nil
}

// examine says what is wrong with a subject, and decides nothing.
func (p *planner) examine(s *subject) Item {
	item := Item{Ref: s.Ref, workload: s.workload}
	for _, pod := range s.warned {
		item.Nodes = append(item.Nodes, pod.Spec.NodeName)
		if len(cluster.AppliedNameservers(item.Warning)) == 0 {
			item.Warning = p.warning(pod)
		}
	}
	item.Nodes = slices.Compact(slices.Sorted(slices.Values(item.Nodes)))
	if node := p.staleOn(s); node != "" {
		item.Stale = nameserversOf(s.spec)
		item.fault = fmt.Sprintf("its dnsConfig pins %s, which %s does not list", strings.Join(item.Stale, " "), node)
	}
	return item
}

// decidePin gives no action for a subject that needs no word.
func (p *planner) decidePin(s *subject) Item {
	item, inherits := p.examine(s), manifest.InheritsResolvers(s.spec)
	warned := item.Warning != ""
	// A CronJob has no pod between its runs.
	willWarn := s.Kind == "cronjob" && inherits && slices.ContainsFunc(p.nodesOf(s), (*node).overflows)
	switch {
	case s.outgrewPin() && s.state != installsPin && !s.skipped:
		return p.takeOut(s, item, "it no longer inherits its node's resolvers")
	case len(s.admitted) > 0 && p.pinPolicy() != nil && (!p.byPolicy || s.skipped && !p.options.narrowed()):
		return p.decideRestart(s, item, Unpin, s.admitted)
	case !p.options.named() && !warned && !willWarn && item.Stale == nil && s.badRecord == nil && !s.ours():
		return item
	case s.skipped:
		item.Action, item.Reason, item.Advice = Skip, "it has the annotation "+manifest.SkipAnnotation, []Advice{p.kubeletCure(item.Nodes)}
		return item
	case s.badRecord != nil:
		return item.leave(s.badRecord.Error(), p.byHand(s, "Read the annotation"))
	case warned && len(cluster.AppliedNameservers(item.Warning)) == 0:
		return item.leave("kubelet cuts off its search domains", p.byHand(s, "Shorten them, in its dnsConfig or in the file that kubelet reads"))
	case warned && s.warned[0].Annotations[corev1.MirrorPodAnnotationKey] != "":
		return item.leave("it is a static pod", p.kubeletCure(item.Nodes))
	case warned && !inherits && manifest.InheritsResolvers(&s.warned[0].Spec) && !s.ours():
		return item.leave("its pods are older than its template", p.renewPods(s))
	case s.state == installsPin:
		return item.leave("its pin belongs to the install of upstreams", p.run("Install again, in the same way as before, with --nameserver", "install", "--help"))
	case s.state == noPin && !inherits:
		return item.leave("it uses cluster DNS, not its node's resolvers", p.byHand(s, "Give it at most two nameservers of its own"))
	case !p.options.Resolvers.Given():
		return p.decideFollowing(s, item)
	}
	wanted, err := manifest.WithList(s.unpinned, p.list)
	if err != nil {
		return item.leave(err.Error(), p.kubeletCure(item.Nodes))
	}
	return p.decideChange(s, item, "", wanted)
}

// decideFollowing keeps a fixed list of ours that is not stale, if the user gave it or nothing can replace it.
func (p *planner) decideFollowing(s *subject, item Item) Item {
	pod := s.unpinned
	if pod.DNSPolicy == corev1.DNSNone && pod.DNSConfig != nil && len(pod.DNSConfig.Searches)+len(pod.DNSConfig.Options) == 0 {
		pod = manifest.WithDNS(pod, corev1.DNSDefault, nil) // a pin that was made in another way
	}
	why := cmp.Or(manifest.CannotFollow(pod), whyUnfit(p.nodesOf(s), manifest.Follows(s.spec)))
	if p.byPolicy && s.state == noPin && len(s.warned) > 0 { // it judges pods, to which a webhook may have added
		why = cmp.Or(why, manifest.CannotFollow(&s.warned[0].Spec))
	}
	const choose = "Pin resolvers that all of its nodes reach, and that know the names it needs"
	switch {
	case s.state == ourList && item.Stale == nil && (why != "" || s.record.Chosen && !p.options.named()):
		return p.decideChange(s, item, cmp.Or(why, "you gave this list"), s.spec)
	case why != "" && s.ours():
		return p.takeOut(s, item, why)
	case why != "" && s.state == othersPin:
		return item.leave(why, p.run(choose, "pin", "--workload", s.String(), "--nameserver", "ADDRESS"))
	case why != "": // many share this advice
		return item.leave(why, p.kubeletCure(item.Nodes), p.run(choose, "pin", "--workload", "NAMESPACE/KIND/NAME", "--nameserver", "ADDRESS"))
	case p.byPolicy && s.state == noPin && s.record == nil:
		return p.decideRestart(s, item, Pin, s.warned)
	case s.state == ourList && !s.record.Chosen:
		item.fault = cmp.Or(item.fault, "its pin is a fixed list, which a node on another site gets too")
	case s.state != noPin && manifest.Follows(s.spec):
		if pod = s.spec; !equality.Semantic.DeepEqual(manifest.Following(pod), pod) {
			item.fault = "a container has been added since the pin, and lacks the node's /etc/resolv.conf"
		}
	}
	return p.decideChange(s, item, item.fault, manifest.Following(pod))
}

// takeOut unpins a workload whose pin does harm.
func (p *planner) takeOut(s *subject, item Item, why string) Item {
	item.Reason, item.fault = why, cmp.Or(item.fault, "it still has a pin, although "+why)
	return p.decideUnpin(s, item)
}

// decideChange says who gives the subject the wanted pin.
func (p *planner) decideChange(s *subject, item Item, reason string, wanted *corev1.PodSpec) Item {
	item = item.change(Keep, reason, wanted)
	switch has := equality.Semantic.DeepEqual(s.spec, wanted); {
	case has && item.Warning != "":
		return item.leave("its pods are older than its pin", p.renewPods(s))
	case has:
		return item
	case p.Unlisted != nil:
		return item.leave(p.Unlisted.Error(), p.run("As a user who may change it, pin it", "pin", "--workload", s.String()))
	case s.workload == nil:
		pinFile := Advice{Description: "Pin the manifest that it comes from, and make it anew", Command: "upstreamsctl " + shell.Join(p.pinArgs()...) + " FILE"}
		return item.leave("its pods cannot be changed in place", pinFile, p.kubeletCure(item.Nodes))
	}
	switch owner, objection := p.objection(s); {
	case objection != "":
		return item.leave(owner.title+" "+objection, p.ownersChange(s, owner, wanted), p.kubeletCure(item.Nodes))
	case s.state == othersPin && !p.options.named():
		return item.leave("its nameservers were set in another way; if they are meant, annotate it "+manifest.SkipAnnotation+"=true",
			p.run("If it is to have its node's resolvers, pin it anew; its pods restart", "pin", "--workload", s.String()))
	case isCoreDNS(p.DNS, s.Ref) && s.workload.MayStopAll():
		return item.leave("it is the cluster's DNS, and its rollout may stop every pod",
			p.run("Install upstreams, which pins it without a gap", "install", "--image", "IMAGE"))
	}
	if item.Action = Refresh; s.state == noPin {
		item.Action = Pin
	}
	before := podDNS{s.unpinned.DNSPolicy, s.unpinned.DNSConfig}
	item.record = &record{Format: recordFormat, Before: before, Pinned: *wanted.DNSConfig, Follows: item.Follows, Chosen: !item.Follows}
	if item.record.Install = p.options.Install; s.ours() {
		item.record.Install = s.record.Install
	}
	if held := s.workload.Held(); held != "" {
		p.notef("%s: its pods get the pin only when they are made anew, since %s", s, held)
	}
	if declared, _ := declares(s.workload.Annotations[corev1.LastAppliedConfigAnnotation], s); declared {
		p.notef("%s: its manifest sets dnsPolicy or dnsConfig, so the next kubectl apply undoes the pin; pin that file too", s)
	}
	return item
}

func isCoreDNS(dns cluster.DNS, ref Ref) bool {
	return slices.ContainsFunc(dns.Instances, func(i cluster.Instance) bool { return refOf(i.Live) == ref })
}
