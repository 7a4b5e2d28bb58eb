package check

import (
	"fmt"
	"slices"
	"strings"
)

// Finding is one thing that is wrong.
type Finding struct {
	Check   ID     `json:"check"`
	Object  string `json:"object"`
	Problem string `json:"problem"`
	Cost    string `json:"cost"`
	Fixes   []Fix  `json:"fixes"` // any one will do; the first is the usual one
	// Fault says that every command fails on it. The others are warnings, on which only doctor does.
	Fault bool `json:"fault"`
	Cure  Cure `json:"-"`
}

// Fix is one way to end a finding. In its command, a word in capitals is for the user to fill in.
type Fix struct {
	Description string `json:"description"`
	Command     string `json:"command"`
}

// String is the finding in one line, with its usual fix.
func (f Finding) String() string { return f.Object + ": " + f.Detail() }

// Detail is String without the object.
func (f Finding) Detail() string {
	return fmt.Sprintf("%s %s: %s", f.Problem, f.Fixes[0].Description, f.Fixes[0].Command)
}

// Report is what the checks have found.
type Report struct {
	Findings []Finding `json:"findings"`
	// Notes tell what was not checked, and what may well be so on a healthy cluster.
	Notes []string `json:"notes"`
}

// Faults are the findings on which every command fails.
func (r Report) Faults() []Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool { return !f.Fault })
}

// Remarks are the warnings in one line each, and the notes.
func (r Report) Remarks() (remarks []string) {
	for _, f := range r.Findings {
		if !f.Fault {
			remarks = append(remarks, f.String())
		}
	}
	return append(remarks, r.Notes...)
}

// Add takes in what was found beyond the snapshot. Where both know of a thing, it gains the other's fixes.
func (r *Report) Add(other Report) {
	own := len(r.Findings)
	for _, f := range other.Findings {
		if i := slices.IndexFunc(r.Findings[:own], func(known Finding) bool { return known.Check == f.Check && known.Object == f.Object }); i >= 0 {
			isInstall := func(fix Fix) bool { return strings.HasPrefix(fix.Command, "upstreamsctl install") } // ours suits the owner
			r.Findings[i].Fixes = append(r.Findings[i].Fixes, slices.DeleteFunc(f.Fixes, isInstall)...)
		} else {
			r.Findings = append(r.Findings, f)
		}
	}
	harm := func(f Finding) int { return slices.IndexFunc(checks, func(c check) bool { return c.id == f.Check }) }
	slices.SortStableFunc(r.Findings, func(a, b Finding) int { return harm(a) - harm(b) })
	r.note(other.Notes...)
}

func (r *Report) note(notes ...string) {
	for _, text := range notes {
		if !slices.Contains(r.Notes, text) {
			r.Notes = append(r.Notes, text)
		}
	}
}
