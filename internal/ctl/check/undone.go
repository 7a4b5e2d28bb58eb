package check

import (
	"fmt"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

// whyNoUpstreams is empty for a replica that runs it, and for one that does not run at all.
func whyNoUpstreams(r snapshot.Replica) string {
	switch {
	case !r.Running() || r.RunsUpstreams():
		return ""
	case r.Instance.Applied(manifest.Plugin):
		return "a pod has not loaded the Corefile's upstreams"
	case !r.Instance.CanRunUpstreams():
		return "the Corefile does not run upstreams, and has no forward that can be replaced"
	default:
		return fmt.Sprintf("the Corefile does not run upstreams, and the pods of %s do not replace its forward", r.Instance.Image())
	}
}

func checkRunsUpstreams(s facts) (findings []Finding) {
	for _, r := range s.Replicas {
		if why := whyNoUpstreams(r); why != "" && !s.wasInstalled(r.Instance) {
			findings = append(findings, Finding{
				Object:  r.Instance.Live.String(),
				Problem: "Upstreams is not installed: " + why + ".",
				Cost:    "CoreDNS does not follow the nodes' resolvers.",
				Fixes:   []Fix{s.install(r.Instance, "Install it")},
			})
		}
	}
	return findings
}

// checkInstall judges the pods, whatever their template says. A directive of the user's own may be meant as it is.
func checkInstall(s facts) (findings []Finding) {
	findings = checkPolicy(s)
	explained := slices.ContainsFunc(findings, func(f Finding) bool { return f.Fault })
	for _, r := range s.Replicas {
		if lost := lostParts(r); len(lost) > 0 && r.Running() && s.wasInstalled(r.Instance) && !explained {
			findings = append(findings, Finding{
				Object:  r.Instance.Live.String(),
				Problem: "The install is undone or unfinished: " + strings.Join(lost, "; ") + ".",
				Cost:    "CoreDNS does not follow the nodes' resolvers.",
				Fixes:   []Fix{s.install(r.Instance, "Install again")},
				Fault:   s.installed() || r.Instance.Patched() || !r.RunsUpstreams(),
			})
		}
	}
	for _, instance := range s.DNS.Instances {
		if held := instance.Live.Held(); held != "" && s.installed() && !s.hasPlugin(instance) && slices.ContainsFunc(s.ReplicasOf(instance), showsPlugin) {
			findings = append(findings, Finding{
				Object:  instance.Live.String(),
				Problem: fmt.Sprintf("Its next pods will run %s, which lacks upstreams. The old ones stay for now, since %s.", instance.Image(), held),
				Cost:    "The install is undone when the rollout goes on.",
				Fixes:   []Fix{s.install(instance, "Let the rollout go on, and install again")},
			})
		}
	}
	if s.Record.Pending == nil {
		return findings
	}
	instance := s.DNS.Instances[0]
	return []Finding{{
		Object:  instance.Live.String(),
		Problem: "An install has begun and not finished.",
		Cost:    "Its checks have not passed, so a name may have stopped resolving.",
		Fixes:   []Fix{s.install(instance, "Unless it is still running, finish it"), s.install(instance, "Go back to what ran before", "--rollback")},
		Fault:   true,
	}}
}

func lostParts(r snapshot.Replica) (lost []string) {
	if why := whyNoUpstreams(r); why != "" {
		lost = append(lost, why)
	}
	if r.Instance.WithoutMounts() {
		return lost
	}
	if !r.Instance.SeesNodeFiles() {
		lost = append(lost, "the pods do not mount the nodes' resolver files")
	}
	if r.Inherits() {
		lost = append(lost, "the pods inherit the node's resolvers instead of a pinned dnsConfig")
	}
	return lost
}
