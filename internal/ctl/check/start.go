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

// Start is the command to begin with.
type Start struct {
	Fix
	// Findings counts those that it ends.
	Findings int `json:"findings"`
}

// StartOf gives the fix of the most harmful finding, or a command that ends others with it.
func StartOf(of *snapshot.Snapshot, findings []Finding) *Start {
	if len(findings) == 0 {
		return nil
	}
	byFix, byCure := map[Fix]int{}, map[Cure]int{}
	for _, f := range findings {
		byFix[f.Fixes[0]]++
		byCure[f.Cure]++
	}
	s, instance, first := facts{Snapshot: of}, of.DNS.Instances[0], findings[0]
	owner, _ := instance.Owner()
	// An install is not for a CoreDNS that would be well without upstreams, nor for one whose values Helm holds.
	install := first.Cure != ByItsOwnFix && owner != cluster.OwnerHelm &&
		slices.ContainsFunc(findings, func(f Finding) bool { return f.Cure == ByInstall && f.Check != Rollout })
	switch {
	case install && byCure[ByPins] > 0:
		return &Start{s.install(instance, "Install upstreams and pin the other workloads, whose pods restart", "--pin-all"), byCure[ByInstall] + byCure[ByPins]}
	case install:
		return &Start{s.install(instance, "Install upstreams"), byCure[ByInstall]}
	case first.Cure == ByPins:
		return &Start{Fix{"Pin the workloads; their pods restart", s.Target.Upstreamsctl("pin", "--all")}, byCure[ByPins]}
	default:
		return &Start{Fix{first.Problem + " " + first.Fixes[0].Description, first.Fixes[0].Command}, byFix[first.Fixes[0]]}
	}
}
