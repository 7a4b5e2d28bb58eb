package status

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/check"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

func readyPod(name, node string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{NodeName: node}}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	return pod
}

func TestStatusReport(t *testing.T) {
	told, err := state.Parse([]byte(`coredns_upstreams_candidate{zone=".",address="` + "\x1b" + `[2J",source="/a",state="skipped",reason="invalid"} 1
coredns_upstreams_candidate{zone=".",address="192.0.2.1:53",source="/a",state="active",reason=""} 1
coredns_upstreams_source{zone=".",path="/a",state="stale"} 1
coredns_upstreams_source{zone="corp.",path="/b",state="missing"} 1
`))
	if err != nil {
		t.Fatal(err)
	}
	replicas := []snapshot.Replica{{Pod: readyPod("a", "n"), State: told}, {Pod: readyPod("b", "n"), Err: errors.New("no answer")}}
	report := newReport(replicas, check.Report{})
	report.All = true
	var table, encoded strings.Builder
	if err := errors.Join(report.Print(&table), json.NewEncoder(&encoded).Encode(report)); err != nil {
		t.Fatal(err)
	}
	const wantTable = "Upstreams works on 0 of 2 replicas. Cluster DNS has a problem: run `upstreamsctl doctor`.\n" + `
a on n, zone ".": 1 active
SERVER        STATE    REASON   SOURCE
192.0.2.1:53  active            /a (stale)
\x1b[2J       skipped  invalid  /a (stale)

a on n, zone "corp.": no active server
SERVER  STATE  REASON  SOURCE
-                      /b (missing)

b on n: no answer
`
	if table.String() != wantTable || replicas[0].Working() {
		t.Errorf("working: %v\n%s", replicas[0].Working(), table.String())
	}
	const wantJSON = `{"replicas":[{"pod":"a","node":"n","zones":[{"zone":".","sources":[{"path":"/a","state":"stale"}],"candidates":[` +
		`{"address":"192.0.2.1:53","source":"/a","state":"active","reason":""},{"address":"\u001b[2J","source":"/a","state":"skipped","reason":"invalid"}]},` +
		`{"zone":"corp.","sources":[{"path":"/b","state":"missing"}],"candidates":[]}]},{"pod":"b","node":"n","error":"noanswer","zones":[]}],"findings":null,"notes":null}`
	if got := strings.Join(strings.Fields(encoded.String()), ""); got != wantJSON {
		t.Errorf("got %s", got)
	}
}

func TestStatusOfAPodThatReplacesForward(t *testing.T) {
	const replaces, own = "coredns_upstreams_replaced_forwards 1\n", `coredns_upstreams_source{zone=".",path="/etc/resolv.conf",state="read"} 1` + "\n"
	source := func(path, state string) string {
		return `coredns_upstreams_source{zone=".",path="` + path + `",state="` + state + `"} 1` + "\n"
	}
	for text, want := range map[string]string{
		own: "",
		replaces + own + source("/run/netconfig/resolv.conf", "missing"):                        snapshot.WithoutMounts,
		replaces + own + source("/host/run/netconfig/resolv.conf", "missing"):                   "",
		replaces + own + source("/mine", "read"):                                                "",
		replaces + `coredns_upstreams_kept_forward{place="f:2",zone=".",reason="why"} 1` + "\n": "f:2: forward . stays: why",
	} {
		told, err := state.Parse([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		report := newReport([]snapshot.Replica{{Pod: &corev1.Pod{}, State: told}}, check.Report{})
		if got := strings.Join(report.Replicas[0].Notes, "|"); got != want || report.Replicas[0].ReplacesForward != (text != own) {
			t.Errorf("%s: got the notes %q in %+v", text, got, report.Replicas[0])
		}
	}
}
