package install

import (
	"cmp"
	"errors"
	"slices"

	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/stored"
)

// Stock is where CoreDNS stands before the first step.
const Stock manifest.Step = "stock"

// levels are the states that are safe. So is a mix of two neighbours, and no other.
var levels = append([]manifest.Step{Stock}, manifest.Steps...)

// Rank orders the steps, from Stock on.
func Rank(step manifest.Step) int { return slices.Index(levels, step) }

// Later gives the later of two steps.
func Later(a, b manifest.Step) manifest.Step { return levels[max(Rank(a), Rank(b))] }

// State is what a back end has read.
type State struct {
	stored.Record
	// Reached is Stock, Image or Plugin: what the cluster's objects have.
	Reached manifest.Step
	// Whole says that they are set to run upstreams.
	Whole bool
	// Directive says that the Corefile has upstreams in its text, as the installs of c5d8c5e and before left it.
	Directive bool
	// Furthest is the last step of which a server, an object or a pod may hold a part.
	Furthest manifest.Step
	// Drains is false when the step drain may have something to do although later steps are in place.
	Drains bool
	// NoCluster is set when there is only a disk to write to.
	NoCluster bool
}

// last is the step with which an install ends. An install changes only the pod, unless the Corefile has a
// directive that must follow the flags, or an overlay.
func (s State) last(wanted stored.Spec) manifest.Step {
	if s.Directive || s.Reached == manifest.Plugin || wanted.Options.OverlaysConfigMap() {
		return manifest.Plugin
	}
	return manifest.Image
}

// Action is what a Move does.
type Action int

// The actions up to Restore change CoreDNS, and those from Begin on change the Record.
const (
	Apply        Action = iota // put the step of the spec in place
	RollBack                   // take out what the pending install did in this step and later ones
	Remove                     // take out what every install did in this step and later ones
	Restore                    // put back what this command's Remove took out
	Check                      // run the checks that follow the step
	CheckServing               // see that stock CoreDNS answers
	StartAgent                 // the node agent runs wherever the spec lets CoreDNS
	TryCaches                  // the sidecar resolves the names on every node that is to get it
	FitCaches                  // NodeLocal DNSCache has the sidecar of the spec, or none
	Begin                      // the spec is pending
	Commit                     // the pending spec is installed
	Abandon                    // nothing is pending
	Forget                     // nothing is installed
)

// Move is one part of a plan. Making it again is harmless.
type Move struct {
	Action Action
	Step   manifest.Step
	// Level is the last step in place afterwards, for a back end that writes whole states.
	Level manifest.Step
	Spec  stored.Spec
	// Last marks the step with which an install ends, and its check.
	Last bool
	// Obsolete is what earlier specs had and Spec has not. It stays until the last step, since a directive may name it.
	Obsolete manifest.Options
	// Upgrade, in Begin, RollBack and Abandon, says that a whole install was in place.
	Upgrade bool
}

// PlanInstall leads to the wanted spec from any state, and so also resumes. The cluster says where to
// begin, not the store: another tool, or a new server, may have undone a finished install.
func PlanInstall(s State, wanted stored.Spec) []Move {
	obsolete, last := Obsolete(s.Record, wanted), s.last(wanted)
	apply := func(step manifest.Step) Move {
		return Move{Action: Apply, Step: step, Level: Later(step, s.Reached), Last: step == last, Spec: wanted, Obsolete: obsolete}
	}
	if s.NoCluster {
		return []Move{apply(last)}
	}
	moves := []Move{{Action: Begin, Spec: wanted, Obsolete: obsolete, Upgrade: s.Whole}}
	if s.Reached == Stock || !s.Drains {
		moves = append(moves, apply(manifest.Drain))
	}
	if wanted.Options.NodeAgent.Wanted() {
		moves = append(moves, Move{Action: StartAgent})
	}
	if wanted.Options.NodeCache { // after the agent, through which the sidecars may have their names
		moves = append(moves, Move{Action: TryCaches, Spec: wanted})
	}
	for _, step := range levels[Rank(manifest.Image) : Rank(last)+1] {
		moves = append(moves, apply(step), Move{Action: Check, Step: step, Last: step == last, Spec: wanted})
	}
	return slices.Concat(moves, s.fitCaches(Move{Spec: wanted, Last: true}), []Move{{Action: Commit}})
}

// PlanRollBack leads to what was there before the pending install, whichever command began that.
func PlanRollBack(s State) ([]Move, error) {
	if s.Pending == nil {
		return nil, errors.New("no install is unfinished, so there is nothing to roll back; to remove upstreams, uninstall it")
	}
	moves := down(s, RollBack)
	caches := Move{Spec: s.Spec, Level: Stock} // no policy stays, but an earlier install may
	upgrade := s.Pending.Upgrade && s.Whole    // or else the install before it was undone meanwhile
	if upgrade {
		caches.Level = s.Reached
		for i := range moves {
			moves[i].Level, moves[i].Upgrade = s.Reached, true
		}
	}
	return slices.Concat(s.fitCaches(caches), moves, []Move{{Action: Abandon, Upgrade: upgrade}}), nil
}

// PlanUninstall leads to stock CoreDNS from any state. The step drain goes last: until the stock image
// is seen to serve, it is what keeps our pods.
func PlanUninstall(s State) []Move {
	moves := down(s, Remove)
	if len(moves) > 0 {
		moves = slices.Insert(moves, len(moves)-1, Move{Action: CheckServing})
	}
	return slices.Concat(s.fitCaches(Move{}), moves, []Move{{Action: Forget}})
}

// PlanRestore leads back to the state s from an uninstall that has begun the given moves, and failed.
func PlanRestore(s State, begun []Move) (moves []Move) {
	for _, m := range slices.Backward(begun) {
		switch {
		case m.Action == Remove && m.Step == manifest.Drain: // the stock image serves
			return nil
		case m.Action == FitCaches:
			moves = append(moves, Move{Action: FitCaches, Spec: s.Saved()})
		case m.Action == Remove && Rank(m.Step) <= Rank(s.Reached):
			moves = append(moves, Move{Action: Restore, Step: m.Step, Level: m.Step})
		}
	}
	return moves
}

// fitCaches is a part of a plan only if some spec has had the flag. The caches get their sidecars after CoreDNS
// has passed its checks, and lose them first.
func (s State) fitCaches(m Move) []Move {
	pending := s.Pending != nil && (s.Pending.Options.NodeCache || s.Pending.Obsolete.NodeCache)
	if s.NoCluster || !m.Spec.Options.NodeCache && !s.Options.NodeCache && !pending {
		return nil
	}
	m.Action = FitCaches
	return []Move{m}
}

// down takes out each step of which something may be left, the last first.
func down(s State, action Action) (moves []Move) {
	for rank := Rank(Later(s.Furthest, s.Reached)); rank > 0; rank-- {
		if levels[rank] == manifest.Plugin && s.Reached == Stock { // a stop at the step image would bring our image back
			continue
		}
		moves = append(moves, Move{Action: action, Step: levels[rank], Level: levels[rank-1]})
	}
	return moves
}

var actionNames = map[Action]string{Check: "check", CheckServing: "verify", TryCaches: "trial", FitCaches: "caches", StartAgent: "agent"}

func (m Move) String() string {
	if m.Action == Check && m.Last {
		return "verify"
	}
	return cmp.Or(actionNames[m.Action], string(m.Step))
}

// Saves reports whether the move changes only the Record.
func (m Move) Saves() bool { return m.Action >= Begin }
