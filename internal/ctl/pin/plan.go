package pin

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/policy"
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

// Options narrow a plan, or give a fixed list to pin.
type Options struct {
	Resolvers  manifest.Resolvers
	ClusterDNS []netip.Addr
	// Only names the workloads to act on. A pin that was made in another way is changed only if it is named.
	Only []Ref
	// Namespace, if set, is the only one to act in where Only names no workload.
	Namespace string
	// Install names the record of an install. New pins are marked with it, and only those so marked are taken out.
	Install string
	// UnderPolicy says that CoreDNS has a policy, or would have one after this dry run.
	UnderPolicy bool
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
	// Follows says that its pods get their node's own file. Nameservers are the fixed list that they get instead.
	Follows     bool     `json:"follows,omitempty"`
	Nameservers []string `json:"nameservers,omitempty"`
	// Warning is kubelet's message about its pods, on Nodes.
	Warning string   `json:"warning,omitempty"`
	Nodes   []string `json:"nodes,omitempty"`
	// Stale are the nameservers of its pin, if one of its nodes lists none of them.
	Stale []string `json:"stale,omitempty"`
	// Reason says why. Where it is left, any one Advice will do instead.
	Reason string   `json:"reason,omitempty"`
	Advice []Advice `json:"advice,omitempty"`

	workload *cluster.Workload
	wanted   *corev1.PodSpec
	record   *record // to save; nil removes it
	// fault says what is wrong with the pin that it has.
	fault string
	// byPolicy says that the workload stays as it is, and that the pods in restart are made anew.
	byPolicy bool
	restart  []*corev1.Pod
	// policy is set in the item about the policy itself.
	policy *policy.Policy
}

// Changes reports whether a Pinner acts on it.
func (i Item) Changes() bool { return slices.Contains([]Action{Pin, Refresh, Unpin, Forget}, i.Action) }

// Plan is the decision about every workload that warns or has a pin.
type Plan struct {
	Items []Item   `json:"workloads"`
	Notes []string `json:"notes"`

	dns cluster.DNS
}

type planner struct {
	*Inventory
	options Options
	// list is what the user has given, if anything.
	list  corev1.PodDNSConfig
	nodes []*node
	// byPolicy says that the policy for pins is in force, or will be.
	byPolicy bool
	notes    []string
}

func (inv *Inventory) plan(options Options, first func(*planner, []*subject) []Item, decide func(*planner, *subject) (Item, bool)) (plan Plan, err error) {
	p := &planner{Inventory: inv, options: options, nodes: inv.readNodes()}
	if p.list, p.notes, err = options.Resolvers.DNSConfig(p.clusterDNS()); err != nil {
		return plan, err
	}
	subjects := inv.subjects()
	for _, ref := range options.Only {
		if !slices.ContainsFunc(subjects, func(s *subject) bool { return s.Ref == ref }) {
			return Plan{}, fmt.Errorf("there is no %s in the namespace %s; the kinds are deployment, daemonset, statefulset and cronjob", ref.Object(), ref.Namespace)
		}
	}
	plan = Plan{Items: append([]Item{}, first(p, subjects)...), Notes: []string{}, dns: inv.DNS}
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

// PlanUnpins decides what unpin does. It fails if any record cannot be read.
func (inv *Inventory) PlanUnpins(options Options) (Plan, error) {
	var unreadable error
	plan, err := inv.plan(options, (*planner).decidePolicysEnd, func(p *planner, s *subject) (Item, bool) {
		if s.badRecord != nil {
			unreadable = errors.Join(unreadable, fmt.Errorf("%s: %w", s, s.badRecord))
		}
		if s.record == nil {
			return p.decideRestart(s, Item{Ref: s.Ref, workload: s.workload}, Unpin, s.admitted), len(s.admitted) > 0 && !p.byPolicy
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
	item, wanted := Item{Ref: s.Ref, Action: Forget, workload: s.workload}, s.spec
	switch holds := s.record.holds(dnsOf(s.spec)); {
	case s.installed():
		return item.leave("upstreams has been installed since, and needs the pin", Advice{"Uninstall first, and then unpin", p.Target.Upstreamsctl("uninstall", "--help"), ""})
	case !holds && !s.hasMount():
		item.Reason = "its dnsConfig has been changed since"
	case holds && s.pinned() && p.ownerOf(s).sets:
		item.Reason = "its owner sets the pin now"
	default:
		item.Action, wanted = Unpin, s.unpinned()
	}
	item.want(wanted)
	return item
}
