package pin

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/term"
)

// Action is what is done about a workload. Scripts match on it, so it never changes.
type Action string

// The actions.
const (
	Pin     Action = "pin"
	Refresh Action = "refresh"
	Keep    Action = "keep"  // its pin is up to date
	Skip    Action = "skip"  // it has the SkipAnnotation
	Leave   Action = "leave" // to the user, with advice
	Unpin   Action = "unpin"
	Forget  Action = "forget" // another has taken the pin over, and only the record goes
)

// Options narrow a plan, or say what to pin instead of the nodes' resolvers.
type Options struct {
	Resolvers manifest.Resolvers
	// WholeFile says that Resolvers are a node's file, with its search domains.
	WholeFile  bool
	ClusterDNS []netip.Addr
	// Only names the workloads to act on. A pin that was made in another way is changed only if it is named.
	Only []Ref
	// Namespace, if set, is the only one to act in where Only names no workload.
	Namespace string
	// Install names the record of an install. New pins are marked with it, and only those so marked are taken out.
	Install string
}

func (o Options) covers(ref Ref) bool {
	if len(o.Only) > 0 {
		return slices.Contains(o.Only, ref)
	}
	return o.Namespace == "" || o.Namespace == ref.Namespace
}

// Item is the decision about one workload.
type Item struct {
	Ref
	Action Action `json:"action"`
	// Nameservers are those that it gets, keeps or should get.
	Nameservers []string `json:"nameservers,omitempty"`
	// Warning is kubelet's message about its pods, on Nodes.
	Warning string   `json:"warning,omitempty"`
	Nodes   []string `json:"nodes,omitempty"`
	// Stale are the nameservers of its pin that the nodes no longer list.
	Stale []string `json:"stale,omitempty"`
	// Reason is why it is left, and any one Advice will do instead.
	Reason string   `json:"reason,omitempty"`
	Advice []Advice `json:"advice,omitempty"`

	workload *cluster.Workload
	wanted   podDNS
	record   *record // to save; nil removes it
}

// Changes reports whether a Pinner patches the workload.
func (i Item) Changes() bool { return slices.Contains([]Action{Pin, Refresh, Unpin, Forget}, i.Action) }

// Plan is the decision about every workload that warns or has a pin.
type Plan struct {
	Items []Item   `json:"workloads"`
	Notes []string `json:"notes"`
}

type planner struct {
	*Inventory
	options Options
	nodes   map[string]*nodeResolvers
	ready   map[string]bool
	// inherited are the nodes whose resolvers a running pod has. Where that raises no warning, the list is short.
	inherited map[string]bool
	notes     []string
}

func (inv *Inventory) plan(options Options, decide func(*planner, *subject) (Item, bool)) (Plan, error) {
	p := &planner{Inventory: inv, options: options, nodes: inv.nodeResolvers(), ready: map[string]bool{}, inherited: map[string]bool{}}
	for i := range inv.Pods {
		if pod := &inv.Pods[i]; pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil && manifest.InheritsResolvers(&pod.Spec) {
			p.inherited[pod.Spec.NodeName] = true
		}
	}
	for i, node := range inv.Nodes {
		p.ready[node.Name] = cluster.NodeReady(&inv.Nodes[i])
	}
	if _, _, err := options.Resolvers.DNSConfig(p.clusterDNS()); err != nil {
		return Plan{}, err
	}
	subjects := inv.subjects()
	for _, ref := range options.Only {
		if !slices.ContainsFunc(subjects, func(s *subject) bool { return s.Ref == ref }) {
			return Plan{}, fmt.Errorf("there is no %s in the namespace %s; the kinds are deployment, daemonset, statefulset and cronjob", ref.Object(), ref.Namespace)
		}
	}
	plan := Plan{Items: []Item{}, Notes: []string{}}
	subjects = slices.DeleteFunc(subjects, func(s *subject) bool { return !options.covers(s.Ref) })
	if len(subjects) == 0 && options.Namespace != "" {
		p.notes = append(p.notes, "there is no workload in the namespace "+options.Namespace)
	}
	for _, s := range subjects {
		if item, matters := decide(p, s); matters {
			plan.Items = append(plan.Items, item)
		}
	}
	slices.Sort(p.notes)
	plan.Notes = append(plan.Notes, slices.Compact(p.notes)...)
	return plan, nil
}

// PlanPins decides what pin does.
func (inv *Inventory) PlanPins(options Options) (Plan, error) {
	return inv.plan(options, (*planner).decidePin)
}

func (p *planner) decidePin(s *subject) (Item, bool) {
	if s.outgrewPin() {
		item := p.decideUnpin(s)
		item.Reason = cmp.Or(item.Reason, "it no longer inherits its node's resolvers")
		return item, true
	}
	item := Item{Ref: s.Ref, Nodes: s.warnedNodes(), workload: s.workload}
	for _, pod := range s.warned {
		if len(cluster.AppliedNameservers(item.Warning)) == 0 {
			item.Warning = p.warning(pod)
		}
	}
	named := len(p.options.Only) > 0
	if !s.installed() && !s.skipped() {
		item.Stale = texts(p.stale(s))
	}
	if !named && item.Warning == "" && item.Stale == nil && s.badRecord == nil && (!s.ours() || s.installed()) && !p.willWarn(s) {
		return item, false
	}
	if s.skipped() {
		item.Action, item.Reason, item.Advice = Skip, "it has the annotation "+SkipAnnotation, []Advice{p.kubeletCure(s)}
		return item, true
	}
	if reason, advice := p.beyondPins(s, item.Warning); reason != "" {
		return item.leave(reason, advice...), true
	}
	config, bare, err := p.choose(s)
	if s.ours() && !p.options.Resolvers.Given() && item.Stale == nil && (err != nil || s.record.Chosen) {
		if err != nil && !s.record.Chosen {
			p.notes = append(p.notes, fmt.Sprintf("%s keeps its pin, since %v; to refresh it, give --resolv-conf", s, err))
		}
		config, err = s.record.Pinned, nil
	}
	switch {
	case err != nil && s.pinned():
		return item.leave(err.Error(), p.chooseYourself(s)), true
	case err != nil:
		return item.leave(err.Error(), p.kubeletCure(s), p.chooseYourself(s)), true
	}
	if bare {
		p.notes = append(p.notes, noSearchDomains)
	}
	item.Nameservers, item.wanted = config.Nameservers, podDNS{corev1.DNSNone, &config}
	return p.decideChange(s, item), true
}

func (i Item) leave(reason string, advice ...Advice) Item {
	i.Action, i.Reason, i.Advice = Leave, reason, advice
	return i
}

// willWarn knows a CronJob between its runs.
func (p *planner) willWarn(s *subject) bool {
	return s.workload != nil && s.workload.Kind == cluster.KindCronJob && manifest.InheritsResolvers(s.spec) &&
		slices.ContainsFunc(p.nodesOf(s), func(name string) bool { return p.nodes[name].overflows })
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

// decideChange says who gives the subject the wanted pin.
func (p *planner) decideChange(s *subject, item Item) Item {
	config := *item.wanted.Config
	if equality.Semantic.DeepEqual(dnsOf(s.spec), item.wanted) {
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
		return item.leave("its pods cannot be changed in place", p.pinManifest(config), p.kubeletCure(s))
	}
	if owner := p.ownerOf(s); owner.objection != "" {
		return item.leave(owner.objection, p.ownersChange(s, owner, config)...)
	}
	switch {
	case s.pinned() && !s.ours() && len(p.options.Only) == 0:
		return item.leave("its nameservers were set in another way, and may be meant",
			Advice{"If it is to have the nodes' resolvers, pin it anew; its pods restart", p.Target.Upstreamsctl("pin", "--workload", s.String()), ""})
	case p.IsCoreDNS(s.Ref) && s.workload.MayStopAll():
		return item.leave("it is the cluster's DNS, and its rollout may stop every pod",
			Advice{"Install upstreams, which pins it without a gap", p.Target.Upstreamsctl("install", "--image", "IMAGE"), ""})
	}
	if item.Action = Pin; s.pinned() {
		item.Action = Refresh
		if seen := p.nodesOf(s); !p.options.Resolvers.Given() && len(seen) < len(p.Nodes) {
			p.notes = append(p.notes, "a pinned pod raises no warning, so refreshed pins rest on the resolvers of "+term.Some(seen)+" alone")
		}
	}
	item.record = &record{Format: recordFormat, Before: s.before(), Pinned: config, Chosen: p.options.Resolvers.Given() && !p.options.WholeFile}
	if item.record.Install = p.options.Install; s.ours() {
		item.record.Install = s.record.Install
	}
	if s.followsNodes() {
		item.record.Nodes = s.record.Nodes
	}
	item.record.Nodes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(item.record.Nodes, p.nodesOf(s)))))
	if len(item.record.Nodes) > mostNodes {
		item.record.Nodes = nil
	}
	if held := s.workload.Held(); held != "" {
		p.notes = append(p.notes, fmt.Sprintf("%s: its pods get the pin only when they are made anew, since %s", s, held))
	}
	if declared, _ := declares(s.workload.Annotations[corev1.LastAppliedConfigAnnotation], s); declared {
		p.notes = append(p.notes, fmt.Sprintf("%s: its manifest sets dnsPolicy or dnsConfig, so the next kubectl apply undoes the pin; pin that file too", s))
	}
	return item
}

// IsCoreDNS reports whether a workload is behind cluster DNS.
func (inv *Inventory) IsCoreDNS(ref Ref) bool {
	return slices.ContainsFunc(inv.DNS.Instances, func(i cluster.Instance) bool { return refOf(i.Live) == ref })
}

// PlanUnpins decides what unpin does. It fails if any record cannot be read.
func (inv *Inventory) PlanUnpins(options Options) (Plan, error) {
	var unreadable error
	plan, err := inv.plan(options, func(p *planner, s *subject) (Item, bool) {
		if s.badRecord != nil {
			unreadable = errors.Join(unreadable, fmt.Errorf("%s: %w", s, s.badRecord))
		}
		if s.record == nil {
			return Item{}, false
		}
		if options.Install != "" && s.record.Install != options.Install {
			p.notes = append(p.notes, fmt.Sprintf("the pins that pin or an older --pin-all has made stay; `%s` takes them out", p.Target.Upstreamsctl("unpin")))
			return Item{}, false
		}
		return p.decideUnpin(s), true
	})
	return plan, errors.Join(err, unreadable)
}

func (p *planner) decideUnpin(s *subject) Item {
	now := dnsOf(s.spec)
	item := Item{Ref: s.Ref, Action: Forget, workload: s.workload, wanted: now}
	switch {
	case s.installed():
		return item.leave("upstreams has been installed since, and needs the pin", Advice{"Uninstall first, and then unpin", p.Target.Upstreamsctl("uninstall", "--help"), ""})
	case !s.record.holds(now):
		item.Reason = "its dnsConfig has been changed since"
	case s.pinned() && p.ownerOf(s).sets:
		item.Reason = "its owner sets the pin now"
	default:
		item.Action, item.wanted = Unpin, s.before()
	}
	item.Nameservers = item.wanted.nameservers()
	return item
}
