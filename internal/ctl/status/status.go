// Package status shows which resolvers each CoreDNS replica uses, and which release it runs.
package status

import (
	"context"
	"slices"

	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/check"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

// Report is the replicas, and the verdict on them.
type Report struct {
	Replicas []Replica `json:"replicas"`
	// Sidecars are those of NodeLocal DNSCache.
	Sidecars []Replica `json:"sidecars,omitempty"`
	check.Report
	// All has Print show each replica by itself, with every file and server.
	All bool `json:"-"`
}

// Replica is what one tells of its servers.
type Replica struct {
	Pod   string       `json:"pod"`
	Node  string       `json:"node"`
	Error string       `json:"error,omitempty"` // why it serves no zone
	Zones []state.Zone `json:"zones"`

	ReplacesForward bool     `json:"replacesForward,omitempty"`
	Notes           []string `json:"notes,omitempty"`

	version string
	working bool
}

// Run changes nothing.
func Run(ctx context.Context, c *cluster.Client) (Report, error) {
	if err := c.Require(ctx, c.CoreDNSPermissions()...); err != nil {
		return Report{}, err
	}
	s, err := snapshot.ReadAll(ctx, c)
	if err != nil {
		return Report{}, err
	}
	report := newReport(s.Replicas, check.Installed(s))
	report.Sidecars = newReport(s.Sidecars, check.Report{}).Replicas
	return report, nil
}

func newReport(replicas []snapshot.Replica, found check.Report) Report {
	report := Report{Replicas: []Replica{}, Report: found}
	for _, r := range replicas {
		replica := Replica{
			Pod: r.Pod.Name, Node: r.Pod.Spec.NodeName, Zones: append([]state.Zone{}, r.Zones...),
			ReplacesForward: r.ReplacesForward, Notes: r.Notes(), version: r.Version, working: r.Working(),
		}
		switch {
		case r.Err != nil:
			replica.Error = r.Err.Error()
		case !cluster.PodReady(r.Pod):
			replica.Error = "it is not ready"
		case len(r.Zones) == 0:
			replica.Error = "it does not run upstreams"
		}
		report.Replicas = append(report.Replicas, replica)
	}
	return report
}

// Failed also counts a replica that is not seen to work.
func (r Report) Failed() bool {
	return len(r.Faults()) > 0 || len(working(r.Replicas)) < len(r.Replicas)
}

func working(replicas []Replica) []Replica {
	return slices.DeleteFunc(slices.Clone(replicas), func(r Replica) bool { return !r.working })
}
