package k3s

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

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

// survey is all that a status is made of. What comes from the cluster is empty if that is out of reach.
type survey struct {
	fleet
	target  cluster.Target
	applied nodefs.Sum
	noAddOn bool
}

// ReadStatus reports what it cannot reach as findings, and goes on with the rest.
func ReadStatus(ctx context.Context, target cluster.Target, hosts Hosts, progress *install.Progress) (status Status, err error) {
	s, record := survey{target: target}, stored.Record{}
	defer s.close()
	var found check.Report
	client, clusterErr := cluster.Connect(ctx, target)
	if clusterErr == nil {
		record, _ = stored.Load(ctx, client) // the checks report a bad one
		snap, err := snapshot.ReadAll(ctx, client.Only(deploymentName))
		if err == nil {
			found = check.Installed(snap)
		}
		if err == nil && snap.ByPolicy() && !record.K3s {
			return Status{Servers: []ServerState{}, Findings: faultRows(found), Notes: found.Remarks(), byPolicy: true}, nil
		}
		clusterErr = cmp.Or(s.askCluster(ctx, client), err)
	}
	if hosts, err = hosts.recallHere(record.Hosts, progress); err != nil {
		return status, err
	}
	states, unread := s.readServers(ctx, hosts)
	status = Status{Servers: states, Applied: s.applied, Findings: []statusRow{}, Notes: found.Remarks()}
	for _, err := range append(unread, clusterErr) {
		if err != nil {
			status.Findings = append(status.Findings, statusRow{Problem: err.Error()})
		}
	}
	status.Findings = append(append(status.Findings, s.findings()...), faultRows(found)...)
	return status, nil
}

func faultRows(found check.Report) []statusRow {
	rows := []statusRow{}
	for _, fault := range found.Faults() {
		rows = append(rows, statusRow{fault.Object + ": " + fault.Problem, fault.Fixes[0].Command})
	}
	return rows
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
	s, again := survey{target: c.Target}, c.Target.Upstreamsctl("k3s", "status")
	defer s.close()
	hostname, _ := os.Hostname()
	hosts, err := Hosts{Servers: []nodefs.Host{{}}, Dir: DefaultDir, Unnamed: true}.recall(snap.Record.Hosts, hostname)
	if err = cmp.Or(err, s.askCluster(ctx, c)); err == nil {
		for i := range hosts.Servers {
			hosts.Servers[i].Batch = true
		}
		if _, unread := s.readServers(ctx, hosts); len(unread) > 0 {
			err = unread[0]
		} else if !slices.ContainsFunc(s.servers, func(one *server) bool { return !one.missing }) {
			err = fmt.Errorf("%s has no folder %s", hosts.Servers[0], hosts.Dir)
		}
	}
	if err != nil {
		report.Notes = []string{fmt.Sprintf("k3s's servers were not checked (%v); `%s` does that, on a server or with --ssh", err, again)}
		return report, ctx.Err()
	}
	for _, row := range s.findings() {
		report.Findings = append(report.Findings, check.Finding{
			Check: check.K3sServers, Object: "addon/" + addOnName, Problem: "On k3s's servers: " + row.Problem + ".",
			Cost:  "CoreDNS lacks k3s's changes, or loses the install when a server starts.",
			Fixes: []check.Fix{{Description: "Bring the servers in line", Command: cmp.Or(row.Fix, again)}},
		})
	}
	return report, nil
}

func (s *survey) askCluster(ctx context.Context, client *cluster.Client) (err error) {
	if s.members, err = readMembers(ctx, client); err != nil {
		return err
	}
	addOn, err := client.AddOn(ctx, addOnName)
	if s.applied = nodefs.Sum(addOn.Checksum); apierrors.IsNotFound(err) {
		s.noAddOn, err = true, nil
	}
	return err
}

// readServers also tells of each that it cannot read, or that is of another cluster.
func (s *survey) readServers(ctx context.Context, hosts Hosts) (states []ServerState, unread []error) {
	s.dir = hosts.Dir
	for _, host := range hosts.Servers {
		if err := s.addServer(ctx, host, false); err != nil {
			s.unread, unread = append(s.unread, host.SSH), append(unread, err)
			states = append(states, ServerState{Server: host.String(), State: stateUnknown})
		} else {
			states = append(states, s.servers[len(s.servers)-1].state())
		}
	}
	if len(s.nodes) == 0 {
		return states, unread
	}
	_, foreign := s.sortOut()
	s.agents = nil // the printed fix names only servers
	return states, append(unread, foreign...)
}

func (s *survey) findings() (findings []statusRow) {
	if len(s.servers) == 0 {
		return nil
	}
	if disabled, ok := errors.AsType[disabledError](checkEnabled(s.servers, s.nodes)); ok {
		finding := statusRow{Problem: disabled.Error()}
		if disabled.installed && disabled.other == nil {
			finding.Fix = s.command("uninstall")
		}
		return []statusRow{finding}
	}
	if s.noAddOn {
		findings = append(findings, statusRow{Problem: errNoAddOn.Error()})
	}
	installed := newest(s.servers)
	problems, flags := s.folderProblems(installed), []string{}
	_, _, err := chooseBase(s.servers, nil, false)
	if change, ok := errors.AsType[baseChange](err); ok {
		problems, flags = append(problems, change.problem), append(flags, "--accept-base")
	} else if err != nil {
		problems = append(problems, err.Error())
	}
	if slices.ContainsFunc(s.servers, func(one *server) bool { return one.ours.edited() }) {
		flags = append(flags, "--overwrite-edits")
	}
	if installed == nil {
		flags = append(flags, "--image", "IMAGE")
	} else {
		for _, n := range s.holders(installed.Spec.NodeLabel) {
			if node := nodeOf(s.nodes, n.Machine); node != nil {
				problems = append(problems, n.labelProblems(node, installed.Spec.NodeLabel)...)
			}
		}
	}
	// One command fixes them all, so no finding's fix stumbles over another finding.
	fix := s.command("install", flags...)
	for _, problem := range problems {
		findings = append(findings, statusRow{problem, fix})
	}
	return findings
}

func (s *survey) folderProblems(installed *Generated) (problems []string) {
	for _, name := range s.leftOut() {
		problems = append(problems, fmt.Sprintf("the cluster's server %s was not given; without our files it undoes the install whenever it starts", name))
	}
	if !slices.ContainsFunc(s.servers, func(one *server) bool { return one.ours != nil }) {
		return append(problems, "upstreams is not installed")
	}
	for _, one := range s.servers {
		switch {
		case one.ours.edited():
			problems = append(problems, fmt.Sprintf("%s on %s was edited by hand; put what should last in an --overlay", ourName, one))
		case one.ours == nil || one.skipSum == "":
			problems = append(problems, fmt.Sprintf("%s lacks our files, so it undoes the install whenever it starts", one))
		case !one.ours.whole():
			problems = append(problems, fmt.Sprintf("%s holds the step %s: an install or an uninstall was interrupted, or is running", one, one.ours.Step))
		case one.ourSum != installed.sum():
			problems = append(problems, fmt.Sprintf("%s holds another %s than the newest, and applies it whenever it starts", one, ourName))
		}
	}
	if s.applied != "" && !slices.ContainsFunc(s.servers, func(one *server) bool { return one.ourSum == s.applied }) {
		problems = append(problems, "the file that k3s applied last is not ours")
	}
	return problems
}

func (s *survey) command(verb string, flags ...string) string {
	words, others := []string{"k3s", verb}, s.leftOut()
	for _, one := range s.servers {
		if one.SSH != "" || len(others) > 0 { // this machine is then one of several, all reached by ssh
			words = append(words, "--ssh", cmp.Or(one.SSH, one.Machine.Hostname))
		}
	}
	for _, name := range slices.Concat(s.unread, others) {
		words = append(words, "--ssh", name)
	}
	if s.servers[0].Sudo {
		words = append(words, "--sudo")
	}
	if s.dir != DefaultDir {
		words = append(words, "--manifests-dir", s.dir)
	}
	return s.target.Upstreamsctl(append(words, flags...)...)
}
