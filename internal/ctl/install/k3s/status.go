package k3s

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/ctl/check"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/nodefs"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/ctl/stored"
	"example.com/coredns-upstreams/internal/ctl/term"
	"example.com/coredns-upstreams/internal/printable"
)

// Status is how the servers, their bases and the cluster compare.
type Status struct {
	Servers []ServerState `json:"servers"`
	// Applied is the checksum of the file that k3s applied last.
	Applied nodefs.Sum `json:"appliedSHA256"`
	// Findings are all about the servers, and the faults of cluster DNS.
	Findings []statusRow `json:"findings"`
	Notes    []string    `json:"notes,omitempty"`

	byPolicy bool
}

// statusRow is a finding with only its command, which is empty where no command of ours helps.
type statusRow struct {
	Problem string `json:"problem"`
	Fix     string `json:"fix"`
}

// ReadStatus reports what it cannot reach as findings, and goes on with the rest.
func ReadStatus(ctx context.Context, target cluster.Target, hosts Hosts, progress *install.Progress) (Status, error) {
	var f fleet
	defer f.close()
	status, record := Status{Servers: []ServerState{}, Findings: []statusRow{}}, stored.Record{}
	client, clusterErr := cluster.Connect(ctx, target)
	if clusterErr == nil {
		record, _ = stored.Load(ctx, client) // the checks report a bad one
		snap, err := snapshot.ReadAll(ctx, client.Only(deploymentName))
		if err == nil {
			found := check.Installed(snap)
			for _, fault := range found.Faults() {
				status.Findings = append(status.Findings, statusRow{fault.Object + ": " + fault.Problem, fault.Fixes[0].Command})
			}
			status.Notes = found.Remarks()
			if status.byPolicy = snap.ByPolicy() && !record.K3s; status.byPolicy {
				return status, nil
			}
		}
		f.members, clusterErr = readMembers(ctx, client)
		clusterErr = cmp.Or(clusterErr, err)
	}
	hosts, err := hosts.recall(record.Hosts, progress)
	if err != nil {
		return status, err
	}
	states, failures := f.open(ctx, hosts, false)
	status.Servers, status.Applied = states, nodefs.Sum(f.addOn.Checksum)
	if len(failures) == 0 {
		status.Findings = append(status.Findings, f.findings(target)...)
	}
	for _, err := range append(failures, clusterErr) {
		if err != nil {
			status.Findings = append(status.Findings, statusRow{Problem: err.Error()})
		}
	}
	return status, nil
}

// Print says each fix once, after the problems that it ends.
func (s Status) Print(w io.Writer) (err error) {
	if s.byPolicy {
		fmt.Fprintln(w, "The install is through the policy, which needs nothing on the servers.")
	} else {
		err = StateTable(s.Servers).Print(w)
		fmt.Fprintln(w)
	}
	for i, row := range s.Findings {
		fmt.Fprintln(w, term.Paint(w, term.Red, "problem:"), printable.Text(row.Problem))
		if row.Fix != "" && (i+1 == len(s.Findings) || s.Findings[i+1].Fix != row.Fix) {
			fmt.Fprintln(w, "fix:", printable.Text(row.Fix))
		}
	}
	if len(s.Findings) == 0 && !s.byPolicy {
		fmt.Fprintln(w, "The servers agree, k3s has applied their file, and its base is current.")
	}
	return err
}

// Examine is the servers' part of ReadStatus, for doctor. It logs in only where that needs no password.
func Examine(ctx context.Context, c *cluster.Client, snap *snapshot.Snapshot) (report check.Report, _ error) {
	instance := snap.DNS.Instances[0]
	if owner, _ := instance.Owner(); owner != cluster.OwnerK3s || snap.ByPolicy() || !snap.Record.K3s && !instance.Patched() {
		return report, nil
	}
	var f fleet
	defer f.close()
	again := c.Target.Upstreamsctl("k3s", "status")
	if err := f.openUnasked(ctx, c, snap.Record.Hosts); err != nil {
		report.Notes = []string{fmt.Sprintf("k3s's servers were not checked (%v); `%s` does that, on a server or with --ssh", err, again)}
		return report, ctx.Err()
	}
	for _, row := range f.findings(c.Target) {
		report.Findings = append(report.Findings, check.Finding{
			Check: check.K3sServers, Object: "addon/" + addOnName, Problem: "On k3s's servers: " + row.Problem + ".",
			Cost:  "CoreDNS lacks k3s's changes, or loses the install when a server starts.",
			Fixes: []check.Fix{{Description: "Bring the servers in line", Command: cmp.Or(row.Fix, again)}},
		})
	}
	return report, nil
}

func (f *fleet) openUnasked(ctx context.Context, c *cluster.Client, saved stored.Hosts) (err error) {
	if f.members, err = readMembers(ctx, c); err != nil {
		return err
	}
	hosts, err := Hosts{Servers: []nodefs.Host{{Batch: true}}, Dir: DefaultDir, Unnamed: true}.recall(saved, install.NewProgress(io.Discard))
	if err != nil {
		return err
	}
	_, failures := f.open(ctx, hosts, false)
	if !slices.ContainsFunc(f.servers, func(s *server) bool { return !s.missing }) {
		failures = append(failures, fmt.Errorf("%s has no folder %s", hosts.Servers[0], hosts.Dir))
	}
	return cmp.Or(failures...)
}

// findings all have one fix, so that none stumbles over another.
func (f *fleet) findings(target cluster.Target) (findings []statusRow) {
	if err := f.checkManaged(); err != nil {
		return []statusRow{{Problem: err.Error()}}
	}
	_, _, baseErr := chooseBase(f.servers, nil, false)
	installed := newest(f.servers)
	problems := []error{f.checkAllGiven(), baseErr}
	for _, s := range f.servers {
		problems = append(problems, s.checkHolds(installed))
	}
	if applied := nodefs.Sum(f.addOn.Checksum); installed != nil && applied != "" && !slices.ContainsFunc(f.servers, func(s *server) bool { return s.ourSum == applied }) {
		problems = append(problems, errors.New("the file that k3s applied last is not ours"))
	}
	for _, err := range problems {
		if err != nil {
			withoutDiff, _, _ := strings.Cut(err.Error(), ":\n")
			findings = append(findings, statusRow{withoutDiff, target.Upstreamsctl(f.repair(installed)...)})
		}
	}
	return findings
}

func (s *server) checkHolds(installed *Generated) error {
	switch {
	case s.ours.edited():
		return fmt.Errorf("%s on %s was edited by hand; put what should last in an --overlay", ourName, s)
	case installed == nil:
		return fmt.Errorf("upstreams is not installed on %s", s)
	case s.ours == nil || s.skipSum == "":
		return fmt.Errorf("%s lacks our files, so it undoes the install whenever it starts", s)
	case !s.ours.whole():
		return fmt.Errorf("%s holds the step %s: an install or an uninstall was interrupted, or is running", s, s.ours.Step)
	case s.ourSum != installed.sum():
		return fmt.Errorf("%s holds another %s than the newest, and applies it whenever it starts", s, ourName)
	}
	return nil
}

// repair gives the words of the command that brings every server in line.
func (f *fleet) repair(installed *Generated) []string {
	words, others := []string{"k3s", "install"}, f.leftOut()
	for _, s := range f.servers {
		if s.SSH != "" || len(others) > 0 { // this machine is then one of several, all reached by ssh
			words = append(words, "--ssh", cmp.Or(s.SSH, s.Machine.Hostname))
		}
	}
	for _, name := range others {
		words = append(words, "--ssh", name)
	}
	if slices.ContainsFunc(f.servers, func(s *server) bool { return s.Sudo }) {
		words = append(words, "--sudo")
	}
	if f.dir != DefaultDir {
		words = append(words, "--manifests-dir", f.dir)
	}
	if slices.ContainsFunc(f.servers, func(s *server) bool { return s.ours.edited() }) {
		words = append(words, "--overwrite-edits")
	}
	if installed == nil {
		words = append(words, "--image", "IMAGE")
	} else if slices.ContainsFunc(f.servers, func(s *server) bool { return s.base != "" && s.base != installed.Spec.Base }) {
		words = append(words, "--accept-base")
	}
	return words
}
