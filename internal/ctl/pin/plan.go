package pin

import (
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

func (o Options) named() bool { return len(o.Only) > 0 }

func (o Options) narrowed() bool { return o.named() || o.Namespace != "" }

func (o Options) covers(ref Ref) bool {
	return slices.Contains(o.Only, ref) || !o.named() && (o.Namespace == "" || o.Namespace == ref.Namespace)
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

func (i Item) leave(reason string, advice ...Advice) Item {
	i.Action, i.Reason, i.Advice = Leave, reason, advice
	return i
}

func (i Item) change(action Action, reason string, pod *corev1.PodSpec) Item {
	i.Action, i.Reason, i.wanted = action, reason, pod
	if i.Follows = manifest.Follows(pod); !i.Follows {
		i.Nameservers = nameserversOf(pod)
	}
	return i
}

// Plan is the decision about every workload that warns or has a pin.
type Plan struct {
	Items []Item   `json:"workloads"`
	Notes []string `json:"notes"`

	dns cluster.DNS
}

// LeavesSome reports whether the user has something left to do.
func (p Plan) LeavesSome() bool {
	return slices.ContainsFunc(p.Items, func(item Item) bool { return item.Action == Leave })
}

type planner struct {
	*Inventory
	Plan
	options Options
	// list is what the user has given, if anything.
	list  corev1.PodDNSConfig
	nodes []*node
	// all are the subjects of the whole cluster, and covered those to act on.
	all, covered []*subject
	// byPolicy says that the policy for pins is in force, or will be.
	byPolicy bool
}

func (inv *Inventory) newPlanner(options Options) (*planner, error) {
	p := &planner{Inventory: inv, Plan: Plan{[]Item{}, []string{}, inv.DNS}, options: options, nodes: inv.readNodes(), all: inv.subjects()}
	p.covered = slices.DeleteFunc(slices.Clone(p.all), func(s *subject) bool { return !options.covers(s.Ref) })
	for _, ref := range options.Only {
		if !slices.ContainsFunc(p.covered, func(s *subject) bool { return s.Ref == ref }) {
			return nil, fmt.Errorf("there is no %s in the namespace %s; the kinds are deployment, daemonset, statefulset and cronjob", ref.Object(), ref.Namespace)
		}
	}
	if len(p.covered) == 0 && options.Namespace != "" {
		p.notef("there is no workload in the namespace %s", options.Namespace)
	}
	list, notes, err := options.Resolvers.DNSConfig(p.clusterDNS())
	p.list, p.Notes = list, append(p.Notes, notes...)
	return p, err
}

func (p *planner) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(p.Notes, note) {
		p.Notes = append(p.Notes, note)
	}
}

// PlanUnpins decides what unpin does. It fails if any record cannot be read.
func (inv *Inventory) PlanUnpins(options Options) (Plan, error) {
	p, err := inv.newPlanner(options)
	if err != nil {
		return Plan{}, err
	}
	p.decidePolicysEnd()
	for _, s := range p.covered {
		switch item := (Item{Ref: s.Ref, workload: s.workload}); {
		case s.badRecord != nil:
			return Plan{}, fmt.Errorf("%s: %w", s, s.badRecord)
		case s.record != nil && options.Install != "" && s.record.Install != options.Install:
			p.notef("the pins that pin or an older --pin-all has made stay; `%s` takes them out", p.Target.Upstreamsctl("unpin"))
		case s.record != nil:
			p.Items = append(p.Items, p.decideUnpin(s, item))
		case len(s.admitted) > 0 && !p.byPolicy:
			p.Items = append(p.Items, p.decideRestart(s, item, Unpin, s.admitted))
		}
	}
	return p.Plan, nil
}

func (p *planner) decideUnpin(s *subject, item Item) Item {
	if s.state == installsPin {
		return item.leave("upstreams has been installed since, and needs the pin", p.run("Uninstall first, and then unpin", "uninstall", "--help"))
	}
	if !s.record.holds(s.spec) && !s.record.hasMount(s.spec) {
		return item.change(Forget, "its dnsConfig has been changed since", s.spec)
	}
	if _, objection := p.objection(s); s.ours() && objection == setsDNS {
		return item.change(Forget, "its owner sets the pin now", s.spec)
	}
	return item.change(Unpin, item.Reason, s.unpinned)
}
