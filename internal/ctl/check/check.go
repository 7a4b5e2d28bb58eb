// Package check judges a snapshot of the cluster. Each check is a pure function from it to findings, and the
// commands only choose among them and print.
package check

import (
	"slices"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

// ID names a kind of finding. Scripts match on it, so it never changes.
type ID string

// The checks that commands treat by name.
const (
	ServicePort      ID = "service-port"
	MissingImage     ID = "missing-image"
	ServiceEndpoints ID = "service-endpoints"
	UDPBlocked       ID = "udp-blocked"
	NoActiveServer   ID = "no-active-server"
	Corefile         ID = "corefile"
	UnreadyReplica   ID = "unready-replica"
	NotInstalled     ID = "not-installed"
	InstallUndone    ID = "install-undone"
	K3sServers       ID = "k3s-servers"
	Differing        ID = "differing-replicas"
	FailingName      ID = "failing-name"
	StalePin         ID = "stale-pin"
	LoopingServer    ID = "looping-server"
	DownServer       ID = "down-server"
	Disagreeing      ID = "disagreeing-server"
	NewerCoreDNS     ID = "newer-coredns"
	Rollout          ID = "rollout"
	NodeLocalBypass  ID = "node-local-bypass"
	DNSConfigForming ID = "dns-config-forming"
)

type check struct {
	id  ID
	run func(facts) []Finding
}

// checks are in order of harm.
var checks = []check{
	{ServicePort, faults(checkServicePorts)},
	{ServiceEndpoints, faults(checkEndpoints)},
	{UDPBlocked, checkUDP},
	{"node-agent", withSidecars(faults(checkAgent))},
	{"local-resolver", withSidecars(eachServer(judgeLocal))},
	{NoActiveServer, checkActive},
	{"node-cache", withSidecars(checkSidecars)},
	{"node-cache", faults(checkSidecarsInPlace)},
	{Corefile, faults(checkCorefile)},
	{MissingImage, checkImage},
	{UnreadyReplica, faults(checkReady)},
	{NotInstalled, faults(checkRunsUpstreams)},
	{InstallUndone, checkInstall},
	{K3sServers, func(facts) []Finding { return nil }}, // their disks are no part of a snapshot
	{"shadowed-upstreams", faults(checkShadowed)},
	{Differing, checkDiffering},
	{FailingName, faults(checkNames)},
	{"unreachable-resolvers", checkReachable},
	{StalePin, checkOwnPin},
	{LoopingServer, withSidecars(eachServer(judgeLooping))},
	{DownServer, withSidecars(eachServer(judgeDown))},
	{"degraded-server", withSidecars(eachServer(judgeDegraded))},
	{Disagreeing, eachServer(judgeDisagreeing)},
	{"stale-file", withSidecars(checkStale)},
	{"unreadable-file", withSidecars(checkUnreadable)},
	{NewerCoreDNS, checkNewer},
	{Rollout, checkRollout},
	{NodeLocalBypass, checkNodeLocal},
	{DNSConfigForming, checkForming},
}

func faults(run func(facts) []Finding) func(facts) []Finding {
	return func(s facts) []Finding {
		findings := run(s)
		for i := range findings {
			findings[i].Fault = true
		}
		return findings
	}
}

// Installed judges a cluster that is meant to run upstreams. It leaves out the check that needs Compared answers.
func Installed(s *snapshot.Snapshot) Report { return run(facts{Snapshot: s}, Disagreeing) }

// Any judges a cluster that may as well run stock CoreDNS.
func Any(s *snapshot.Snapshot) Report {
	report := run(facts{Snapshot: s}, NotInstalled)
	if s.DNS.Namespace.ConfigMap("kubeadm-config") != nil && slices.ContainsFunc(s.Replicas, snapshot.Replica.RunsUpstreams) && !s.ByPolicy() {
		report.note("`kubeadm upgrade` refuses this image: go back to stock CoreDNS before it, as in docs/kubeadm.md")
	}
	return report
}

func run(s facts, except ID) Report {
	report := Report{Findings: []Finding{}, Notes: []string{}}
	report.note(s.unchecked()...)
	// Replicas on one node, and workloads with one Corefile, find the same things.
	seen := map[[2]string]bool{}
	for _, one := range checks {
		s.earlier = report.Findings
		for _, finding := range one.run(s) {
			if key := [2]string{finding.Object, finding.Problem}; !seen[key] && one.id != except {
				seen[key], finding.Check = true, one.id
				report.Findings = append(report.Findings, finding)
			}
		}
	}
	return report
}

// facts is a snapshot, with what several checks ask of it.
type facts struct {
	*snapshot.Snapshot
	earlier []Finding // of the checks that have run
}

// found reports whether an earlier check has a finding, which may explain a later one.
func (s facts) found(ids ...ID) bool {
	return slices.ContainsFunc(s.earlier, func(f Finding) bool { return slices.Contains(ids, f.Check) })
}

// installed reports whether install has begun here, and uninstall has not finished.
func (s facts) installed() bool { return s.DNS.Record != nil || s.DNS.PolicyRecord != nil }

// wasInstalled also knows the signs of patch, and of a directive of the user's own.
func (s facts) wasInstalled(instance cluster.Instance) bool {
	return s.installed() || s.ByPolicy() || instance.Patched() || instance.Applied(manifest.Plugin)
}

// followsNodes leaves out the image alone, which has no resolver but those that kubelet gave it.
func (s facts) followsNodes() bool {
	return slices.ContainsFunc(s.Replicas, func(r snapshot.Replica) bool { return r.RunsUpstreams() && r.Instance.SeesNodeFiles() })
}
