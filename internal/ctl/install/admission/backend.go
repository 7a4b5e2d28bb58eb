package admission

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/policy"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/ctl/stored"
)

// backend takes the step drain by the policy Surge, and the step image by the policy Pods.
type backend struct {
	*install.Installer
	dns    cluster.DNS // as last read, and admitted
	record stored.Record
	// earlier is the record of an install by another back end, if there is one.
	earlier *stored.Record
	// atStart is what a failed uninstall puts back.
	atStart policy.Set
	marks   []string // of the pods at the start
}

func (b *backend) open(ctx context.Context) error {
	s, err := snapshot.Read(ctx, b.Cluster, snapshot.Pods)
	if err = errors.Join(err, s.BadRecord); err != nil {
		return err
	}
	b.dns, b.record, b.earlier, b.marks = s.DNS, s.Record, nil, nil
	for _, r := range s.Ready() {
		b.marks = append(b.marks, r.Pod.Annotations[policy.MarkAnnotation])
	}
	if b.atStart = b.dns.Policies.Where(b.owns); b.dns.Record != nil {
		earlier, err := stored.Load(ctx, b.Cluster)
		if err != nil {
			return err
		}
		b.earlier = &earlier
	} else if owner, _ := b.dns.Instances[0].Owner(); owner == cluster.OwnerK3s && isPatched(b.dns.Instances[0].Live) {
		b.earlier = &stored.Record{K3s: true} // --no-wait leaves no record
	}
	if b.dns.PolicyRecord == nil { // an earlier install's options carry over
		b.record = stored.Record{Spec: s.Record.Spec}
		b.record.Options.NodeCache = b.record.Options.NodeCache || b.dns.HasCachePolicy() // the record may have been deleted
	}
	for _, instance := range b.dns.Instances {
		if p := instance.Policy; p != nil && p.Annotations[policy.InstallAnnotation] != b.id() {
			return fmt.Errorf("the policy %s comes from your own manifests: change or delete it there, and then run `%s`",
				p.Name, s.Target.Kubectl(s.Target.Namespace, "rollout", "restart", instance.Live.String()))
		}
	}
	return b.dns.Policies.Forbidden
}

func isPatched(w cluster.Workload) bool {
	return w.Template.Annotations[manifest.FormatAnnotation] != ""
}

func (b *backend) id() string { return b.Cluster.Namespace + "/" + b.Cluster.RecordName }

func (b *backend) owns(p policy.Policy) bool {
	return p.Annotations[policy.InstallAnnotation] == b.id() && stepOf[p.Role()] != ""
}

var stepOf = map[policy.Role]manifest.Step{policy.Surge: manifest.Drain, policy.Pods: manifest.Image}

func (b *backend) Read(ctx context.Context) (install.State, error) {
	err := b.open(ctx)
	state := install.State{Record: b.record, Reached: install.Stock, Furthest: manifest.Image}
	if !slices.ContainsFunc(b.dns.Instances, func(i cluster.Instance) bool { return i.Policy == nil }) {
		state.Reached, state.Whole = manifest.Image, true
	}
	return state, err
}

func (b *backend) Propose(p *install.Proposal) {
	p.DNS, p.ClusterDNS, p.Render = b.dns, b.dns.ClusterIPs(), b.render
	p.Installed = p.Installed && b.dns.PolicyRecord != nil || b.earlier != nil // without a record, all is found out anew
}

// render gives the objects as patch would leave them. They may hold an earlier install.
func (b *backend) render(spec stored.Spec) (manifest.Result, error) {
	spec.Options.ForPolicy = true
	objects, err := manifest.Drop(b.dns.Objects, install.Obsolete(b.record, spec), spec.Options)
	if err != nil {
		return manifest.Result{}, err
	}
	return manifest.Patch(objects, spec.Options, manifest.Image)
}

// wanted gives the policies of the plan that a move is part of.
func (b *backend) wanted(m install.Move) (policy.Set, error) {
	switch m.Action {
	case install.Apply:
	case install.RollBack:
		return b.record.Pending.Policies, nil
	case install.Restore:
		return b.atStart, nil
	default:
		return nil, nil
	}
	result, err := b.render(m.Spec)
	if err == nil {
		err = install.CheckRunsUpstreams(result)
	}
	if err != nil {
		return nil, err
	}
	b.Progress.Note(result.Notes...)
	policies, err := policy.For(result.Stream)
	for _, p := range policies {
		p.Annotations[policy.InstallAnnotation] = b.id()
	}
	return policies, err
}

func (b *backend) Preview(ctx context.Context, goal install.Move) (install.Preview, error) {
	wanted, err := b.wanted(goal)
	for _, instance := range b.dns.Instances {
		w := instance.Live
		if now, errPods := b.readPods(ctx, w); goal.Action != install.RollBack && len(now.without([]string{wanted.For(policy.Pods, w.Namespace, w.Name).Mark()})) > 0 {
			err = errors.Join(err, errPods, now.checkRoom())
		}
	}
	if goal.Action == install.Remove && err == nil {
		if b.earlier == nil && slices.ContainsFunc(b.dns.Instances, func(i cluster.Instance) bool { return i.Applied(manifest.Plugin) }) {
			return install.Preview{}, errors.New("the Corefile uses upstreams, on which stock CoreDNS does not start; change it first")
		}
		if err = install.CheckImports(b.dns); err == nil {
			b.NoteLosses(ctx, b.dns, b.record.Saved().Options)
		}
	}
	return install.Preview{Diff: install.PolicyDiff(b.dns.Policies.Version, b.atStart, wanted)}, err
}

func (b *backend) Apply(ctx context.Context, m install.Move) error {
	if m.Saves() {
		return b.save(ctx, m)
	}
	wanted, err := b.wanted(m)
	if err == nil {
		err = b.putPolicies(ctx, m, wanted)
	}
	for _, instance := range b.dns.Instances {
		switch w := instance.Live; {
		case err != nil:
		case m.Step == manifest.Image:
			err = b.replacePods(ctx, m, w, wanted.For(policy.Pods, w.Namespace, w.Name).Mark())
		case wanted.For(policy.Surge, w.Namespace, w.Name) == nil:
			err = b.restoreStrategy(ctx, w)
		}
	}
	return err
}

func (b *backend) save(ctx context.Context, m install.Move) error {
	begins := b.record.Pending == nil
	b.record.Policy = true
	if b.record = m.Save(b.record); begins && b.record.Pending != nil {
		b.record.Pending.Policies, b.record.Pending.Marks = b.atStart, slices.Compact(slices.Sorted(slices.Values(b.marks)))
		if b.dns.PolicyRecord == nil {
			b.record.Spec = stored.Spec{} // it was the earlier install's
		}
	}
	return stored.Save(ctx, b.Cluster.OfPolicy(), b.record)
}

// putPolicies makes those of the move's step as wanted, and removes what a killed command has left of its trial.
func (b *backend) putPolicies(ctx context.Context, m install.Move, wanted policy.Set) error {
	own := func(p policy.Policy) bool {
		isTrial := p.Role() == policy.Trial && strings.HasPrefix(p.Annotations[policy.InstallAnnotation]+"/", b.id()+"/")
		return isTrial || b.owns(p) && stepOf[p.Role()] == m.Step
	}
	var trial func(policy.Policy) error
	if m.Action == install.Apply { // the way back leads to policies that have served
		trial = func(p policy.Policy) error { return b.try(ctx, p, m.Spec) }
	}
	if err := b.deleteTrialPods(ctx); err != nil {
		return err
	}
	return b.PutPolicies(ctx, wanted.Where(own), own, trial)
}
