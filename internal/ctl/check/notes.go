package check

import (
	"fmt"
	"slices"

	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/ctl/term"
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
