package check

import (
	"testing"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

func withCandidates(t *testing.T, candidates ...state.Candidate) *snapshot.Snapshot {
	s := healthy(t)
	zone := &s.Replicas[0].Zones[0]
	zone.Candidates = append(zone.Candidates, candidates...)
	return s
}

func TestServersThatTheNodeHasDroppedAreNoFinding(t *testing.T) {
	s := withCandidates(t,
		state.Candidate{Address: "192.0.2.8:53", Source: "/host/etc/resolv.conf", State: api.Down, Reason: api.Timeout},
		state.Candidate{Address: "192.0.2.9:53", Source: snapshot.OwnFile, State: api.Down, Reason: api.Timeout},
		state.Candidate{Address: "192.0.2.1:53", Source: snapshot.OwnFile, State: api.Skipped, Reason: "duplicate"},
		state.Candidate{Address: "[2001:db8::9]:53", Source: snapshot.OwnFile, State: api.Down, Reason: api.NoRoute})
	wantReport(t, s)
}

func TestAPodThatHasJustStartedHasNoActiveServerYet(t *testing.T) {
	s := healthy(t)
	first := &s.Replicas[0].Zones[0].Candidates[0]
	first.State, first.Reason = api.Standby, api.Unchecked
	wantReport(t, s)
	first.State, first.Reason = api.Down, api.Timeout
	wantFaults(t, s, NoActiveServer)
	s.Replicas[0].Pod.Spec.DNSConfig.Nameservers = []string{manifest.Nowhere.String()}
	wantReport(t, s, "no-active-server")
	wantFaults(t, s)
}

func TestDegradedServerIsAFindingAndASuspectOneIsNot(t *testing.T) {
	wantReport(t, withCandidates(t, state.Candidate{Address: "192.0.2.9:53", Source: nodeFile, State: api.Active, Reason: api.Slow}))
	wantReport(t, withCandidates(t, state.Candidate{Address: "192.0.2.9:53", Source: nodeFile, State: api.Active, Reason: api.Degraded}), "degraded-server")
}

func TestAFewDisagreementsAreNoFinding(t *testing.T) {
	s := withCandidates(t, state.Candidate{Address: "192.0.2.9:53", Source: nodeFile, State: api.Active, Disagreements: 10})
	wantReport(t, s)
	s = withCandidates(t, state.Candidate{Address: "192.0.2.9:53", Source: nodeFile, State: api.Active, Disagreements: 11})
	wantReport(t, s, "disagreeing-server")
	wantNotes(t, s)
}

func TestAServerIsTakenOutOfTheNodesOwnFile(t *testing.T) {
	looping := state.Candidate{Address: "192.0.2.9:53", Source: "/host/srv/$(a b)", State: api.Looping}
	wantReport(t, withCandidates(t, looping), "--cluster-dns ADDRESSES $ sudoedit '/srv/$(a b)'")
}
