package doctor

import (
	"fmt"
	"slices"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/ctl/cluster"
)

// notes tell what was not checked, and what may well be so on a healthy cluster.
func notes(s *Snapshot) []string {
	notes := []string{}
	note := func(format string, args ...any) {
		if text := fmt.Sprintf(format, args...); !slices.Contains(notes, text) {
			notes = append(notes, text)
		}
	}
	for _, r := range s.Replicas {
		switch {
		case r.Trouble.Broken:
			note("pod %s is not running: %s", r.Pod.Name, r.Trouble.Reason)
		case r.Err != nil && s.runsUpstreams(r.Instance):
			note("the servers of pod %s were not checked: %v", r.Pod.Name, r.Err)
		case refusedReload(r):
			note("pod %s has refused a changed Corefile; unless that is fixed by now, no new pod can start: %s", r.Pod.Name, s.kubectl("logs", "pod/"+r.Pod.Name))
		}
		for _, lack := range r.Notes() {
			note("%s: %s", r.Instance.Live, lack)
		}
	}
	for _, text := range slices.Concat(s.serverNotes(), s.unsettledDifferences()) {
		note("%s", text)
	}
	if s.Unasked != nil {
		note("not all replicas could be asked what their resolvers answer: %v", s.Unasked)
	}
	if s.Unlisted != nil {
		note("pins were not checked: %v", s.Unlisted)
	}
	if !slices.ContainsFunc(s.DNS.Instances, s.followsNodes) {
		for _, finding := range s.cacheBypasses() {
			note("%s: %s Change that only after an install: where the nodes list the cache, CoreDNS would send its queries in a circle.", finding.Object, finding.Problem)
		}
	}
	if s.hasConfigMap("kubeadm-config") && slices.ContainsFunc(s.DNS.Instances, s.runsUpstreams) {
		if s.installed() {
			note("%s", cluster.KubeadmNote)
		} else { // uninstall undoes only what install has done
			note("`kubeadm upgrade` refuses this image: go back to stock CoreDNS for it, in the way that you deploy CoreDNS")
		}
	}
	notes = append(notes, s.agentAdvice()...)
	return notes
}

func (s *Snapshot) serverNotes() (notes []string) {
	for r, zone := range s.zones() {
		if pinIsDown(r, zone) && deadPin(r, zone) == nil {
			fix := s.pinOthers(r, zone, "", "If that lasts, pin others")
			notes = append(notes, fmt.Sprintf("every pinned resolver is down, so CoreDNS has no last resort. %s: %s", fix.Description, fix.Command))
		}
		for _, c := range zone.In(api.Down) {
			if onlyPinned(zone, c) && !inherits(r) && c.Reason != api.NoRoute && deadPin(r, zone) == nil {
				notes = append(notes, fmt.Sprintf("the pinned resolver %s is down, so it is no last resort; to pin others, install again with --nameserver", c.Address))
			}
		}
		for _, c := range zone.In(api.Active) {
			switch where := fmt.Sprintf("on %s, the resolver %s", r.Pod.Spec.NodeName, c.Address); {
			case c.Disagreements > 0 && !disagrees(c):
				notes = append(notes, where+" has denied a few names that another resolved")
			case disagrees(c) && s.roleOf(r, c) == complement:
				notes = append(notes, where+" and another serve different names, one the public ones and one its own zones; keep both")
			}
		}
	}
	return notes
}
