package check

import (
	"errors"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/ctl/stored"
)

// afterImageStep has the variable, the pin and the mounts, and a Corefile that says forward.
func afterImageStep(t *testing.T, oldNew ...string) *snapshot.Snapshot {
	s := healthy(t, slices.Concat(oldNew, []string{
		"upstreams . {", "forward . /etc/resolv.conf {", "  exclude ", "  except ", manifest.ChecksumAnnotation, "other",
	})...)
	s.Replicas[0].ReplacesForward = true
	return s
}

// imageAlone shows nothing of ours but its state.
func imageAlone(t *testing.T, image string) *snapshot.Snapshot {
	s := afterImageStep(t, ourImage, image, api.ReplaceForwardVariable, "OTHER", manifest.FormatAnnotation, "another",
		"mountPath: /host/", "mountPath: /other/", "dnsPolicy: None", "dnsPolicy: Default")
	s.Replicas[0].Zones = []state.Zone{{
		Name:       ".",
		Sources:    []state.Source{{Path: snapshot.OwnFile, State: "read"}, {Path: "/run/netconfig/resolv.conf", State: "missing"}},
		Candidates: []state.Candidate{{Address: "192.0.2.1:53", Source: snapshot.OwnFile, State: api.Active}},
	}}
	return s
}

func TestTheStepImageIsAWholeInstall(t *testing.T) {
	s := afterImageStep(t)
	s.DNS.Record = &corev1.ConfigMap{}
	wantReport(t, s)
	wantNotes(t, s)

	s.Replicas[0].State, s.Replicas[0].Err = state.State{}, errors.New("forbidden")
	wantReport(t, s)
	wantNotes(t, s, "were not checked: forbidden")
}

func TestPodsAreJudgedAndNotTheirTemplate(t *testing.T) {
	s := afterImageStep(t)
	s.DNS.Instances[0].Template = stock(t).DNS.Instances[0].Template
	wantFaults(t, s)

	s = afterImageStep(t, ourImage, "coredns/coredns:1")
	s.Replicas[0].State = state.State{}
	wantReport(t, s, "the pods of coredns/coredns:1 do not replace its forward.")
	wantFaults(t, s, InstallUndone)
	wantReport(t, afterImageStep(t, "mountPath: /host/", "mountPath: /other/"), "unfinished: the pods do not mount")
	wantReport(t, afterImageStep(t, "dnsPolicy: None", "dnsPolicy: Default"), "unfinished: the pods inherit")
}

func TestAPodThatCannotBeAskedIsJudgedByItsSpec(t *testing.T) {
	for image, want := range map[string][]ID{"m.example/coredns:1-auto": nil, "m.example/coredns:1": {NotInstalled}} {
		s := imageAlone(t, image)
		wantFaults(t, s)
		s.Replicas[0].State, s.Replicas[0].Err = state.State{}, errors.New("forbidden")
		wantFaults(t, s, want...)
	}
}

func TestStockCoreDNSIsNoFindingForTheDoctor(t *testing.T) {
	wantReport(t, stock(t))
	wantFaults(t, stock(t), NotInstalled)
}

func TestAForwardThatStaysIsANote(t *testing.T) {
	s := afterImageStep(t)
	s.Replicas[0].KeptForwards = []string{"Corefile:9: forward lab stays: why"}
	wantReport(t, s)
	wantNotes(t, s, "deployment/coredns: Corefile:9: forward lab stays: why")
}

func TestTheImageAloneGetsANoteAndARestartForANewList(t *testing.T) {
	s := imageAlone(t, "mirror.example/coredns:1")
	wantReport(t, s)
	wantNotes(t, s, "deployment/coredns: without the mounts")

	zone := &s.Replicas[0].Zones[0]
	zone.Candidates = append(zone.Candidates,
		state.Candidate{Address: "192.0.2.8:53", Source: snapshot.OwnFile, State: api.Looping},
		state.Candidate{Address: "192.0.2.9:53", Source: snapshot.OwnFile, State: api.Down, Reason: api.Timeout})
	const restart = "$ kubectl -n kube-system rollout restart deployment/coredns"
	wantReport(t, s,
		"--cluster-dns ADDRESSES "+restart,
		"is down: timeout. $ upstreamsctl lookup NAME "+restart)
	zone.Candidates = zone.Candidates[2:]
	wantReport(t, s, "no-active-server")
}

func TestAnInstallThatWasInterruptedIsAFinding(t *testing.T) {
	s := afterImageStep(t)
	s.DNS.Record, s.Record.Pending = &corev1.ConfigMap{}, &stored.Pending{}
	wantReport(t, s, "has begun and not finished. $ upstreamsctl install $ upstreamsctl install --rollback")
}

func TestAnInstallIsNotAdvisedOverManifestsWithoutAWarning(t *testing.T) {
	record := &corev1.ConfigMap{}
	patched, installed := afterImageStep(t), afterImageStep(t)
	synced := afterImageStep(t, deploymentHead, deploymentHead+"  annotations: {argocd.argoproj.io/tracking-id: dns}\n")
	installed.DNS.Record, synced.DNS.Record = record, record
	for s, warns := range map[*snapshot.Snapshot]bool{patched: true, synced: true, installed: false} {
		if fix := (facts{Snapshot: s}).install(s.DNS.Instances[0], "Install"); strings.Contains(fix.Description, cluster.SyncNote) != warns {
			t.Errorf("want a warning: %t, got %q", warns, fix.Description)
		}
	}
}
