package check

import (
	"slices"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

// Cure is a command that ends many findings at once.
type Cure int

// The cures.
const (
	ByItsOwnFix Cure = iota
	ByInstall
	ByPins
)

// Start is the one command that fixes the most.
type Start struct {
	Fix
	// Findings counts those that it ends.
	Findings int `json:"findings"`
}

// StartOf breaks a tie in favour of the more harmful finding.
func StartOf(of *snapshot.Snapshot, findings []Finding) *Start {
	s := facts{of, findings}
	if len(findings) == 0 {
		return nil
	}
	byCommand, byCure := map[string]int{}, map[Cure]int{}
	// A command that runs on a node ends only that node's findings.
	place := func(f Finding) string { return f.Fixes[0].Description + "\n" + f.Fixes[0].Command }
	for _, f := range findings {
		byCommand[place(f)]++
		byCure[f.Cure]++
	}
	var best Start
	for _, f := range findings {
		candidate := Start{Fix{f.Problem + " " + f.Fixes[0].Description, f.Fixes[0].Command}, byCommand[place(f)]}
		if f.Cure == ByPins {
			candidate = Start{Fix{"Pin the workloads; their pods restart", s.Target.Upstreamsctl("pin", "--all")}, byCure[ByPins]}
		}
		if install, can := s.installAll(findings, byCure); can && f.Cure == ByInstall {
			candidate = install
		}
		if candidate.Findings > best.Findings {
			best = candidate
		}
	}
	return &best
}

// installAll is not for a CoreDNS that would be well without upstreams, nor for one whose values Helm holds.
func (s facts) installAll(findings []Finding, byCure map[Cure]int) (Start, bool) {
	instance := s.DNS.Instances[0]
	owner, _ := instance.Owner()
	if owner == cluster.OwnerHelm || !slices.ContainsFunc(findings, func(f Finding) bool { return f.Cure == ByInstall && f.Check != Rollout }) {
		return Start{}, false
	}
	if s.found(ServicePort, ServiceEndpoints, Corefile) { // an install would fail its own checks
		return Start{}, true
	}
	if byCure[ByPins] == 0 {
		return Start{s.install(instance, "Install upstreams"), byCure[ByInstall]}, true
	}
	return Start{s.install(instance, "Install upstreams and pin the other workloads, whose pods restart", "--pin-all"), byCure[ByInstall] + byCure[ByPins]}, true
}
