package k3s

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/nodefs"
)

// Status is how the servers, their bases and the cluster compare.
type Status struct {
	Servers []ServerState `json:"servers"`
	// Applied is the checksum of the file that k3s applied last.
	Applied  nodefs.Sum `json:"appliedSHA256"`
	Findings []Finding  `json:"findings"`
}

// Finding is something that is wrong, or will go wrong.
type Finding struct {
	Problem string `json:"problem"`
	// Fix is a command, and empty where no command of ours helps.
	Fix string `json:"fix"`
}

// statusInput is all that a status is made of. What comes from the cluster is empty if that is out of reach.
type statusInput struct {
	members
	hosts   Hosts // without those that apply no manifests for this cluster
	target  cluster.Target
	servers []*server
	applied nodefs.Sum
	noAddOn bool
	// labelProblems and overrideProblems are judged while the shells and the cluster are at hand.
	labelProblems, overrideProblems []string
}

// ReadStatus reports what it cannot reach as findings, and goes on with the rest.
func ReadStatus(ctx context.Context, target cluster.Target, hosts Hosts, progress *install.Progress) (Status, error) {
	status, s := Status{Findings: []Finding{}}, statusInput{target: target}
	var (
		saved      install.SavedHosts
		clusterErr error
		asking     sync.WaitGroup
	)
	asking.Go(func() { saved, clusterErr = s.askCluster(ctx) })
	if hosts.Unnamed {
		asking.Wait()
		var err error
		if hosts, err = hosts.recallHere(saved, progress); err != nil {
			return status, err
		}
	}
	var servers []*server
	for _, host := range hosts.Servers {
		server, err := openServer(ctx, host, hosts.Dir, false)
		if err != nil {
			status.Servers = append(status.Servers, ServerState{Server: host.String(), State: stateUnknown})
			status.Findings = append(status.Findings, Finding{Problem: err.Error()})
			continue
		}
		defer server.Close()
		servers, status.Servers = append(servers, server), append(status.Servers, server.state())
	}
	asking.Wait()
	if clusterErr != nil {
		status.Findings = append(status.Findings, Finding{Problem: clusterErr.Error()})
	}
	status.Findings = append(status.Findings, s.takeServers(hosts, servers)...)
	s.checkLabels()
	status.Applied, status.Findings = s.applied, append(status.Findings, s.findings()...)
	return status, nil
}

func (s *statusInput) askCluster(ctx context.Context) (saved install.SavedHosts, err error) {
	client, err := cluster.Connect(ctx, s.target)
	if err != nil {
		return saved, err
	}
	saved = savedHosts(ctx, client)
	if s.members, err = readMembers(ctx, client); err != nil {
		return saved, err
	}
	if dns, err := client.Only(deploymentName).CoreDNS(ctx); err == nil { // `verify` is what reports a missing CoreDNS
		for _, shadow := range dns.Instances[0].Shadows(true) {
			s.overrideProblems = append(s.overrideProblems, shadow.String())
		}
	}
	addOn, err := client.AddOn(ctx, addOnName)
	if s.applied = nodefs.Sum(addOn.Checksum); apierrors.IsNotFound(err) {
		s.noAddOn, err = true, nil
	}
	return saved, err
}

// takeServers keeps those that apply manifests for this cluster, and reports those of another.
func (s *statusInput) takeServers(hosts Hosts, servers []*server) (findings []Finding) {
	s.hosts = hosts
	for _, one := range servers {
		err := s.checkMember(one.node, one.baseSum != "")
		switch {
		case err != nil && len(s.nodes) > 0:
			findings = append(findings, Finding{Problem: err.Error()})
		case !s.appliesNothing(one) || len(hosts.Servers) == 1:
			s.servers = append(s.servers, one)
			continue
		}
		s.hosts.Servers = slices.DeleteFunc(slices.Clone(s.hosts.Servers), func(host nodefs.Host) bool { return host == one.Host })
	}
	return findings
}

func (s *statusInput) checkLabels() {
	installed := newest(s.servers)
	for _, one := range s.servers {
		node := nodeOf(s.nodes, one.machine)
		if installed == nil || node == nil || ownRuntimeFlag(node) != "" || !one.holdsArchive(s.hosts.Dir, installed.Spec.NodeLabel) {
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

func (s *statusInput) findings() (findings []Finding) {
	if len(s.servers) == 0 {
		return nil
	}
	if disabled, ok := errors.AsType[disabledError](checkEnabled(s.servers, s.nodes)); ok {
		finding := Finding{Problem: disabled.Error()}
		if disabled.installed && disabled.other == nil {
			finding.Fix = s.command("uninstall")
		}
		return []Finding{finding}
	}
	if s.noAddOn {
		findings = append(findings, Finding{Problem: errNoAddOn.Error()})
	}
	for _, problem := range s.overrideProblems {
		findings = append(findings, Finding{Problem: problem})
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
		findings = append(findings, Finding{problem, fix})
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
		if version := node.Status.NodeInfo.KubeletVersion; isServer(node) && version != "" && !slices.Contains(versions, version) {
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
