package check

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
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
		state.Candidate{Address: "192.0.2.9:53", Source: pinnedFile, State: api.Down, Reason: api.Timeout},
		state.Candidate{Address: "192.0.2.1:53", Source: pinnedFile, State: api.Skipped, Reason: "duplicate"},
		state.Candidate{Address: "[2001:db8::9]:53", Source: pinnedFile, State: api.Down, Reason: api.NoRoute})
	wantReport(t, s)
	wantNotes(t, s, "the pinned resolver 192.0.2.9:53 is down")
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

func TestAFewDisagreementsAreOnlyANote(t *testing.T) {
	s := withCandidates(t, state.Candidate{Address: "192.0.2.9:53", Source: nodeFile, State: api.Active, Disagreements: 10})
	wantReport(t, s)
	wantNotes(t, s, "192.0.2.9:53 has denied a few names")
	s = withCandidates(t, state.Candidate{Address: "192.0.2.9:53", Source: nodeFile, State: api.Active, Disagreements: 11})
	wantReport(t, s, "disagreeing-server")
	wantNotes(t, s)
}

func TestExcludingALoopKeepsWhatIsExcluded(t *testing.T) {
	wantReport(t, withCandidates(t,
		state.Candidate{Address: "192.0.2.8:53", Source: nodeFile, State: api.Skipped, Reason: "excluded"},
		state.Candidate{Address: "192.0.2.9:53", Source: nodeFile, State: api.Looping},
	), "--cluster-dns 192.0.2.8,192.0.2.9 $")
}

func TestTheCommandThatRemovesAServer(t *testing.T) {
	const search = "search example\n"
	for _, c := range []struct{ name, address, before, after string }{
		{"plain", "192.0.2.1:53", "nameserver 192.0.2.1\nnameserver 192.0.2.10\n", "nameserver 192.0.2.10\n"},
		{"CRLF", "192.0.2.1:53", "nameserver 192.0.2.1\r\nnameserver 192.0.2.10\r\n", "nameserver 192.0.2.10\r\n"},
		{"capitals and a comment", "[2001:db8::a]:53", " nameserver\t2001:DB8::A#old\nnameserver 192.0.2.10", "nameserver 192.0.2.10\n"},
		{"the only one", "192.0.2.1:53", "nameserver 192.0.2.1\n", "nameserver ADDRESS\n"},
	} {
		file := filepath.Join(t.TempDir(), "it's resolv.conf")
		if err := os.WriteFile(file, []byte(search+c.before), 0o600); err != nil {
			t.Fatal(err)
		}
		zone := state.Zone{Candidates: []state.Candidate{{Address: c.address}}}
		if strings.Contains(c.before, "192.0.2.10") {
			zone.Candidates = append(zone.Candidates, state.Candidate{Address: "192.0.2.10:53"})
		}
		said, err := exec.Command("sh", "-c", removeFromNode("a", file, zone, zone.Candidates[0], "").Command).CombinedOutput()
		if got, _ := os.ReadFile(file); err != nil || string(got) != search+c.after {
			t.Errorf("%s: got %q, %v %s", c.name, got, err, said)
		}
	}
}

func TestAPinThatIsDownIsANoteWhileTheNodeListsIt(t *testing.T) {
	s := withCandidates(t, state.Candidate{Address: "192.0.2.9:53", Source: nodeFile, State: api.Down, Reason: api.Timeout})
	pinned := &s.Replicas[0].Pod.Spec.DNSConfig.Nameservers
	*pinned = []string{"2001:db8::1", "192.0.2.9"}
	wantNotes(t, s, "every pinned resolver is down")
	*pinned = append(*pinned, "192.0.2.1")
	wantNotes(t, s)
}
