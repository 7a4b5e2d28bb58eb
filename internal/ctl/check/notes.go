package check

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/ctl/term"
	"example.com/coredns-upstreams/internal/resolvers"
)

// unchecked tells what could not be seen, and what the replicas say that they lack.
func (s facts) unchecked() (notes []string) {
	for _, r := range s.Replicas {
		switch {
		case r.Err != nil && r.Running() && r.RunsUpstreams():
			notes = append(notes, fmt.Sprintf("the servers of pod %s were not checked: %v", r.Pod.Name, r.Err))
		case r.FailedReloads > 0:
			notes = append(notes, fmt.Sprintf("pod %s has refused a changed Corefile; unless that is fixed by now, no new pod can start: %s", r.Pod.Name, s.kubectl("logs", "pod/"+r.Pod.Name)))
		}
		for _, lack := range r.Notes() {
			notes = append(notes, fmt.Sprintf("%s: %s", r.Instance.Live, lack))
		}
	}
	if silent := s.silentPaths(); len(silent) > 0 {
		notes = append(notes, "it is not known that pods reach "+term.Some(silent)+": CoreDNS's own pods got no reply from there")
	}
	for _, i := range s.DNS.Instances {
		if own := i.Live.Template; i.Policy != nil && i.SeesNodeFiles() && own.Spec.DNSPolicy == corev1.DNSNone && own.Annotations[manifest.FormatAnnotation] == "" {
			notes = append(notes, fmt.Sprintf("%s has a dnsConfig of its own, which is only a last resort; to have its servers lead, name them in the Corefile's forward", i.Live))
		}
	}
	if err := s.DNS.Policies.Forbidden; err != nil && s.ByPolicy() {
		notes = append(notes, fmt.Sprintf("the policy was not checked: %v", err))
	}
	answers := slices.Concat(s.Expected, s.Compared, s.Given)
	if i := slices.IndexFunc(answers, func(a snapshot.Answer) bool { return a.Err != nil && a.Replica.Running() }); i >= 0 {
		notes = append(notes, fmt.Sprintf("not all replicas could be asked for names: %v", answers[i].Err))
	}
	for _, err := range append(slices.Clone(s.Unread), s.BadRecord) {
		if err != nil {
			notes = append(notes, fmt.Sprintf("some checks were left out: %v", err))
		}
	}
	notes = append(notes, s.unreadSidecars()...)
	if !s.followsNodes() {
		for _, f := range s.cacheBypasses() {
			notes = append(notes, fmt.Sprintf("%s: %s Install with --node-cache to change that.", f.Object, f.Problem))
		}
	}
	return notes
}

// advice tells what may well be so on a healthy cluster.
func (s facts) advice() []string {
	notes := slices.Concat(s.serverNotes(), s.unsettledDifferences())
	switch {
	case s.DNS.Namespace.ConfigMap("kubeadm-config") == nil || !s.runsUpstreams() || s.ByPolicy():
	case s.installed():
		notes = append(notes, cluster.KubeadmNote)
	default: // uninstall undoes only what install has done
		notes = append(notes, "`kubeadm upgrade` refuses this image: go back to stock CoreDNS for it, in the way that you deploy CoreDNS")
	}
	return notes
}

func (s facts) serverNotes() (notes []string) {
	for r, zone := range s.Zones() {
		if slices.ContainsFunc(zone.Candidates, func(c state.Candidate) bool { return c.Reason == api.Reason(resolvers.Outranked) }) {
			notes = append(notes, "a resolver file of your own or of kubelet's ranks first, so the node's local resolver is not asked")
		}
		if pinIsDown(r, zone) && deadPin(r, zone) == nil {
			fix := s.pinOthers(r, zone, "", "If that lasts, pin others")
			notes = append(notes, fmt.Sprintf("every pinned resolver is down, so CoreDNS has no last resort. %s: %s", fix.Description, fix.Command))
		}
		for _, c := range zone.In(api.Down) {
			if onlyPinned(zone, c) && !r.Inherits() && c.Reason != api.NoRoute && deadPin(r, zone) == nil {
				notes = append(notes, fmt.Sprintf("the pinned resolver %s is down, so it is no last resort; to pin others, install again with --nameserver", c.Address))
			}
		}
		for _, c := range zone.In(api.Active) {
			switch where := fmt.Sprintf("on %s, the resolver %s", r.Pod.Spec.NodeName, c.Address); {
			case c.Disagreements > 0 && !snapshot.Disagrees(c):
				notes = append(notes, where+" has denied a few names that another resolved")
			case snapshot.Disagrees(c) && s.roleOf(r, c) == complement:
				notes = append(notes, where+" and another serve different names, one the public ones and one its own zones; keep both")
			}
		}
	}
	return notes
}
