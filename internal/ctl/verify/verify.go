// Package verify shows, check by check, that a cluster's CoreDNS runs upstreams and answers.
package verify

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/check"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/ctl/term"
)

// Check is one thing that must hold.
type Check string

// The checks. They appear in JSON, so they never change.
const (
	Spec      Check = "spec"
	Events    Check = "events"
	Internal  Check = "internal-name"
	External  Check = "external-name"
	Endpoints Check = "endpoints"
)

// checkOf says which check fails on a fault, where that is not Spec.
var checkOf = map[check.ID]Check{
	check.ServicePort: Endpoints, check.ServiceEndpoints: Endpoints, check.UDPBlocked: Endpoints,
	check.DNSConfigForming: Events, check.NoActiveServer: External,
}

// Result is the outcome of one check on one object.
type Result struct {
	Check  Check  `json:"check"`
	Object string `json:"object"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
}

// Report is the outcome of all checks.
type Report struct {
	Checks []Result `json:"checks"`
	// Notes are the warnings, and what was not tested.
	Notes []string `json:"notes"`
}

// Run asks for the names. Without any it asks for those that the install has saved, or else for the default.
func Run(ctx context.Context, c *cluster.Client, names []string) (Report, error) {
	if err := c.Require(ctx, snapshot.Permissions(c)...); err != nil {
		return Report{}, err
	}
	s, err := snapshot.Read(ctx, c, snapshot.Everything)
	switch saved := s.Record.Saved().VerifyNames; {
	case err != nil:
		return Report{}, err
	case names != nil:
	case s.BadRecord != nil:
		return Report{}, fmt.Errorf("%w\nWith --name, verify does not need it", s.BadRecord)
	case saved != nil:
		names = saved
	default:
		names = []string{snapshot.DefaultName}
	}
	s.AskExpected(ctx, c, names...)
	report := newReport(s, check.Installed(s))
	if len(names) == 0 {
		report.Notes = append(report.Notes, "no name outside the cluster resolved before the install, so none is asked; --name gives one")
	}
	return report, ctx.Err()
}

func newReport(s *snapshot.Snapshot, found check.Report) Report {
	report := Report{Notes: append(found.Remarks(), untested(s))}
	for _, fault := range found.Faults() {
		if fault.Check != check.FailingName { // each answer has a row
			report.Checks = append(report.Checks, Result{cmp.Or(checkOf[fault.Check], Spec), fault.Object, false, fault.Detail()})
		}
	}
	failed := slices.Clone(report.Checks)
	pass := func(check Check, object, detail string) {
		if !slices.ContainsFunc(failed, func(r Result) bool { return r.Check == check }) {
			report.Checks = append(report.Checks, Result{check, object, true, detail})
		}
	}
	for _, instance := range s.DNS.Instances {
		running := instance // a paused rollout leaves the template ahead of the pods
		if replicas := s.ReplicasOf(instance); len(replicas) > 0 {
			running = replicas[0].Instance
		}
		pass(Spec, instance.Live.String(), describe(running))
		for _, r := range s.ReplicasOf(instance) {
			if s.Warnings[r.Pod.UID] == "" {
				pass(Events, "pod/"+r.Pod.Name, "no DNSConfigForming")
			} else {
				pass(Events, "pod/"+r.Pod.Name, "DNSConfigForming, which does not end without the mounts")
			}
		}
		for _, service := range instance.Services {
			if cluster.ServesDNS(service) {
				pass(Endpoints, "service/"+service.Name, "ready for UDP and TCP")
			}
		}
	}
	for _, a := range s.Expected {
		report.Checks = append(report.Checks, resultOf(a, a.Name == s.InternalName()))
	}
	return report
}

func describe(instance cluster.Instance) string {
	if instance.Applied(manifest.Plugin) {
		return instance.Image()
	}
	return instance.Image() + "; forward runs as upstreams"
}

// resultOf wants proof, so it also fails where the replica could not be asked.
func resultOf(a snapshot.Answer, internal bool) Result {
	result := Result{External, "pod/" + a.Replica.Pod.Name, a.Failure() == "", a.Name + ": " + a.Failure()}
	if internal {
		result.Check = Internal
	}
	if i := slices.IndexFunc(a.Reply.Records, func(r api.Record) bool { return r.Type == "A" || r.Type == "AAAA" }); i >= 0 {
		result.Detail = a.Name + " is " + a.Reply.Records[i].Data
	}
	return result
}

func untested(s *snapshot.Snapshot) string {
	for _, r := range s.Replicas {
		if slices.ContainsFunc(r.Paths, func(path state.Path) bool { return path.UDP || path.TCP }) {
			return "UDP was tested only from CoreDNS's own pods, to each other and to their Service; the way from other pods was not tested"
		}
	}
	return "UDP was not tested, nor the way from other pods: the names were asked over TCP, through a port-forward"
}

// Failed reports whether any check has.
func (r Report) Failed() bool {
	return slices.ContainsFunc(r.Checks, func(result Result) bool { return !result.OK })
}

// Print shows a row for each result.
func (r Report) Print(w io.Writer) error {
	table := term.NewTable("RESULT", "CHECK", "OBJECT", "DETAIL")
	for _, result := range r.Checks {
		colour, verdict := term.Green, "ok"
		if !result.OK {
			colour, verdict = term.Red, "FAILED"
		}
		table.Row(colour, verdict, string(result.Check), result.Object, result.Detail)
	}
	return table.Print(w)
}
