package k3s

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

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
}

// statusRow is a finding with only its command, which is empty where no command of ours helps.
type statusRow struct {
	Problem string `json:"problem"`
	Fix     string `json:"fix"`
}

// statusInput is all that a status is made of. What comes from the cluster is empty if that is out of reach.
type statusInput struct {
	members
	hosts   Hosts // without those that apply no manifests for this cluster
	target  cluster.Target
	servers []*server
	applied nodefs.Sum
	noAddOn bool
	// labelProblems are judged while the shells are at hand.
	labelProblems []string
}

// ReadStatus reports what it cannot reach as findings, and goes on with the rest.
func ReadStatus(ctx context.Context, target cluster.Target, hosts Hosts, progress *install.Progress) (status Status, err error) {
	s, saved := statusInput{target: target}, stored.Hosts{}
	var found check.Report
	client, clusterErr := cluster.Connect(ctx, target)
	if clusterErr == nil {
		var snap *snapshot.Snapshot
		saved, clusterErr = savedHosts(ctx, client), s.askCluster(ctx, client)
		if snap, err = snapshot.ReadAll(ctx, client.Only(deploymentName)); err == nil {
			found = check.Installed(snap)
		}
		clusterErr = cmp.Or(clusterErr, err)
	}
	if hosts, err = hosts.recallHere(saved, progress); err != nil {
		return status, err
	}
	states, unread := s.readServers(ctx, hosts)
	status = Status{Servers: states, Applied: s.applied, Findings: []statusRow{}, Notes: found.Remarks()}
	for _, err := range append(unread, clusterErr) {
		if err != nil {
			status.Findings = append(status.Findings, statusRow{Problem: err.Error()})
		}
	}
	status.Findings = append(status.Findings, s.findings()...)
	for _, fault := range found.Faults() {
		status.Findings = append(status.Findings, statusRow{fault.Object + ": " + fault.Problem, fault.Fixes[0].Command})
	}
	return status, nil
}

// Print says each fix once, after the problems that it ends.
func (s Status) Print(w io.Writer) error {
	err := StateTable(s.Servers).Print(w)
	fmt.Fprintln(w)
	for i, row := range s.Findings {
		fmt.Fprintln(w, term.Paint(w, term.Red, "problem:"), printable.Text(row.Problem))
		if row.Fix != "" && (i+1 == len(s.Findings) || s.Findings[i+1].Fix != row.Fix) {
			fmt.Fprintln(w, "fix:", printable.Text(row.Fix))
		}
	}
	if len(s.Findings) == 0 {
		fmt.Fprintln(w, "The servers agree, k3s has applied their file, and its base is current.")
	}
	return err
}

// Examine is the servers' part of ReadStatus, for doctor. It logs in only where that needs no password.
func Examine(ctx context.Context, c *cluster.Client, snap *snapshot.Snapshot) (report check.Report, _ error) {
	instance := snap.DNS.Instances[0]
	if owner, _ := instance.Owner(); owner != cluster.OwnerK3s || !snap.Record.K3s && !instance.Patched() {
		return report, nil
	}
	s, again := statusInput{target: c.Target}, c.Target.Upstreamsctl("k3s", "status")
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

func (s *statusInput) askCluster(ctx context.Context, client *cluster.Client) (err error) {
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
func (s *statusInput) readServers(ctx context.Context, hosts Hosts) (states []ServerState, unread []error) {
	var servers []*server
	for _, host := range hosts.Servers {
		server, err := openServer(ctx, host, hosts.Dir, false)
		if err != nil {
			states, unread = append(states, ServerState{Server: host.String(), State: stateUnknown}), append(unread, err)
			continue
		}
		defer server.Close()
		servers, states = append(servers, server), append(states, server.state())
	}
	unread = append(unread, s.takeServers(hosts, servers)...)
	s.checkLabels()
	return states, unread
}

// takeServers keeps those that apply manifests for this cluster, and reports those of another.
func (s *statusInput) takeServers(hosts Hosts, servers []*server) (foreign []error) {
	s.hosts = hosts
	for _, one := range servers {
		err := s.checkMember(one.node, one.baseSum != "")
		switch {
		case err != nil && len(s.nodes) > 0:
			foreign = append(foreign, err)
		case !s.appliesNothing(one) || len(hosts.Servers) == 1:
			s.servers = append(s.servers, one)
			continue
		}
		s.hosts.Servers = slices.DeleteFunc(slices.Clone(s.hosts.Servers), func(host nodefs.Host) bool { return host == one.Host })
	}
	return foreign
}

func (s *statusInput) checkLabels() {
	installed := newest(s.servers)
	for _, one := range s.servers {
		node := nodeOf(s.nodes, one.machine)
		if installed == nil || node == nil || cluster.K3sOwnRuntimeFlag(node) != "" || !one.holdsArchive(s.hosts.Dir, installed.Spec.NodeLabel) {
			continue
		}
		if problem := one.labelProblem(node, installed.Spec.NodeLabel); problem != "" {
			s.labelProblems = append(s.labelProblems, problem)
		}
	}
}

func (s *statusInput) notGiven() []string {
	return s.leftOut(s.servers, len(s.hosts.Servers)-len(s.servers))
}

func (s *statusInput) findings() (findings []statusRow) {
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
	baseProblems, flags := s.baseProblems(installed)
	if slices.ContainsFunc(s.servers, func(one *server) bool { return one.ours.edited() }) {
		flags = append(flags, "--overwrite-edits")
	}
	if installed == nil {
		flags = append(flags, "--image", "IMAGE")
	}
	// One command fixes them all, so no finding's fix stumbles over another finding.
	fix := s.command("install", flags...)
	for _, problem := range slices.Concat(s.folderProblems(installed), baseProblems, s.labelProblems) {
		findings = append(findings, statusRow{problem, fix})
	}
	return findings
}

func (s *statusInput) folderProblems(installed *Generated) (problems []string) {
	for _, name := range s.notGiven() {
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

// baseProblems also gives the flags that an install now needs.
func (s *statusInput) baseProblems(installed *Generated) (problems, flags []string) {
	var versions []string
	for _, node := range s.nodes {
		if version := node.Status.NodeInfo.KubeletVersion; cluster.IsServer(node) && version != "" && !slices.Contains(versions, version) {
			versions = append(versions, version)
		}
	}
	base, err := commonBase(s.servers)
	mixed, isMixed := errors.AsType[mixedBases](err)
	switch {
	case len(versions) > 1:
		problems = append(problems, fmt.Sprintf("the servers run different versions (%s); finish the upgrade first", strings.Join(versions, ", ")))
	case isMixed:
		problems = append(problems, fmt.Sprintf("%s differs between %s and %s; upgrade or restart k3s until they agree first", baseName, mixed.one, mixed.other))
	case err != nil:
		return []string{err.Error()}, nil
	case installed != nil && base != "" && base != installed.Spec.Base:
		problems = append(problems, fmt.Sprintf("k3s has written another %s since the install (an upgrade, or a restart that wiped a hand edit); "+
			"without --accept-base the command shows the diff", baseName))
	default:
		return nil, nil
	}
	return problems, []string{"--accept-base"}
}

func (s *statusInput) command(verb string, flags ...string) string {
	words := []string{"upstreamsctl", "k3s", verb}
	add := func(flag, value string) {
		if value != "" {
			words = append(words, flag, nodefs.Quote(value))
		}
	}
	others := s.notGiven()
	for _, host := range s.hosts.Servers {
		if host.SSH == "" && len(others) > 0 { // this machine is then one of several, all reached by ssh
			host.SSH = s.servers[0].machine.Hostname
		}
		add("--ssh", host.SSH)
	}
	for _, name := range others {
		add("--ssh", name)
	}
	if s.hosts.Servers[0].Sudo {
		words = append(words, "--sudo")
	}
	if s.hosts.Dir != DefaultDir {
		add("--manifests-dir", s.hosts.Dir)
	}
	add("--kubeconfig", s.target.Kubeconfig)
	add("--context", s.target.Context)
	return strings.Join(append(words, flags...), " ")
}
