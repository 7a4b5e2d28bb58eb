package check

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

// test/e2e plants each finding on a real cluster. These are the cases that one node cannot show.

const (
	ourImage = "registry.example/coredns-upstreams:v1"
	nodeFile = "/host/run/systemd/resolve/resolv.conf"

	deploymentHead = "kind: Deployment\nmetadata:\n  name: coredns\n  namespace: kube-system\n"
	ownedByK3s     = "annotations: {objectset.rio.cattle.io/owner-gvk: 'k3s.cattle.io/v1, Kind=Addon'}"
)

// healthy is the patched k3s example, with each old text replaced by the next, and one replica.
func healthy(t *testing.T, oldNew ...string) *snapshot.Snapshot {
	t.Helper()
	data, err := os.ReadFile("../../../deploy/k3s/coredns.yaml")
	if err != nil {
		t.Fatal(err)
	}
	stream, err := manifest.Parse("example", []byte(strings.NewReplacer(oldNew...).Replace(string(data))))
	if err != nil {
		t.Fatal(err)
	}
	found, err := manifest.Find(stream)
	if err != nil {
		t.Fatal(err)
	}
	var d appsv1.Deployment
	if err := found[0].Workload.Decode(&d); err != nil {
		t.Fatal(err)
	}
	d.Status.UpdatedReplicas = *cmp.Or(d.Spec.Replicas, new(int32(1)))
	instance := cluster.Instance{CoreDNS: found[0], Live: cluster.Workload{
		Kind: cluster.KindDeployment, ObjectMeta: d.ObjectMeta, Selector: d.Spec.Selector, Template: d.Spec.Template, Object: &d,
	}}
	pod := &corev1.Pod{ObjectMeta: d.Spec.Template.ObjectMeta, Spec: d.Spec.Template.Spec, Status: corev1.PodStatus{Phase: corev1.PodRunning}}
	pod.Name, pod.UID, pod.Spec.NodeName = "coredns-1", "uid", "a"
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	zone := state.Zone{
		Name:    ".",
		Sources: []state.Source{{Path: "/host/etc/resolv.conf", State: "stale"}, {Path: nodeFile, State: "read"}},
		Candidates: []state.Candidate{
			{Address: "192.0.2.1:53", Source: nodeFile, State: api.Active},
			{Address: "[2001:db8::1]:53", Source: nodeFile, State: api.Down, Reason: api.NoRoute},
			{Address: "127.0.0.53:53", Source: "/host/etc/resolv.conf", State: api.Skipped, Reason: "loopback"},
		},
	}
	replica := snapshot.NewReplica(instance, pod)
	replica.Version, replica.Zones = "v1", []state.Zone{zone}
	return &snapshot.Snapshot{
		Target:   cluster.Target{Namespace: "kube-system"},
		DNS:      cluster.DNS{Instances: []cluster.Instance{instance}, Namespace: cluster.Contents{Services: found[0].Services}},
		Replicas: []snapshot.Replica{replica},
		Endpoints: []discoveryv1.EndpointSlice{{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{discoveryv1.LabelServiceName: "kube-dns"}},
			Endpoints:  []discoveryv1.Endpoint{{}},
		}},
	}
}

// wantReport takes a part of each finding that there should be, as "check object: problem $ command...".
func wantReport(t *testing.T, s *snapshot.Snapshot, want ...string) {
	t.Helper()
	var got []string
	for _, f := range Any(s).Findings {
		parts := []string{string(f.Check) + " " + f.Object + ": " + f.Problem}
		for _, fix := range f.Fixes {
			parts = append(parts, fix.Command)
		}
		if got = append(got, strings.Join(parts, " $ ")); f.Cost == "" || len(f.Fixes) == 0 {
			t.Errorf("no cost or no fix: %+v", f)
		}
	}
	if !slices.EqualFunc(got, want, strings.Contains) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func wantNotes(t *testing.T, s *snapshot.Snapshot, want ...string) {
	t.Helper()
	if got := Any(s).Notes; !slices.EqualFunc(got, want, strings.Contains) {
		t.Errorf("got the notes %q, want %q", got, want)
	}
}

// stock has nothing of ours.
func stock(t *testing.T) *snapshot.Snapshot {
	s := imageAlone(t, "coredns/coredns:1")
	r := &s.Replicas[0]
	r.State, r.Pod.Spec.DNSConfig, r.Pod.Status.PodIPs = state.State{}, nil, []corev1.PodIP{{IP: "10.42.0.5"}}
	return s
}

// wantFaults takes the check of each fault on which status, verify and k3s status fail.
func wantFaults(t *testing.T, s *snapshot.Snapshot, want ...ID) {
	t.Helper()
	if got := Installed(s).Faults(); !slices.EqualFunc(got, want, func(f Finding, id ID) bool { return f.Check == id }) {
		t.Errorf("got the faults %v, want %v", got, want)
	}
}

func TestOneResolverIPv6WithoutARouteAndAStaleStubAreHealthy(t *testing.T) {
	wantReport(t, healthy(t))
}

func TestRolloutCountsReplicas(t *testing.T) {
	wantReport(t, healthy(t, "maxUnavailable: 0", "maxUnavailable: 1", "revisionHistoryLimit: 0", "replicas: 2"))
	wantReport(t, healthy(t, "maxUnavailable: 0", "maxUnavailable: 99%"))
	wantReport(t, healthy(t, "rollingUpdate:\n      maxUnavailable: 0", "type: Recreate", "revisionHistoryLimit: 0", "replicas: 3"), "(it has 3)")
	wantReport(t, healthy(t, "maxUnavailable: 0", "maxUnavailable: 1", "containerPort: 53,", "containerPort: 53, hostPort: 53,"), "edit deployment/coredns")
}

func TestCorefileAndImage(t *testing.T) {
	wantReport(t, healthy(t, ourImage, "mirror.example/coredns:ours")) // its pod has shown the plugin
	wantReport(t, healthy(t, "        loop\n", "        loop {\n"), "corefile configmap/coredns: Corefile line 1: this { is never closed")

	s := healthy(t, ourImage, "mirror.example/dns:1")
	s.Replicas[0].State, s.Replicas[0].Err = state.State{}, errors.New("forbidden")
	wantReport(t, s)
	delete(s.Replicas[0].Pod.Annotations, manifest.ChecksumAnnotation)
	s.Replicas[0].Trouble.Reason = "exits: Corefile:9 - Error during parsing: Unknown directive 'upstreams'"
	wantReport(t, s, "mirror.example/dns:1 lacks. $ kubectl -n kube-system set image deployment/coredns coredns=IMAGE")
	s.Replicas[0].Trouble.Reason = "exits: Corefile:9 - Error during parsing: Unknown directive 'cahce'"
	wantReport(t, s, "Unknown directive 'cahce'")
}

func TestAMisspeltDirectiveIsFoundWhileThePodsStillRun(t *testing.T) {
	s := healthy(t, "cache 30", "cahce 30")
	wantReport(t, s)
	s.Replicas[0].FailedReloads = 1
	wantReport(t, s, `knows no directive "cahce"`)
	s.Replicas[0].Plugins = []string{"cahce"}
	wantReport(t, s)
	wantNotes(t, s, "coredns-1 has refused a changed Corefile")
}

func TestAPodShowsThePluginBeforeTheCorefileUsesIt(t *testing.T) {
	s := healthy(t, ourImage, "mirror.example/coredns:ours")
	s.Replicas[0].Zones = nil
	wantReport(t, s, "a pod has not loaded the Corefile's upstreams")
}

func TestAPortIsMendedToWhereCoreDNSListens(t *testing.T) {
	for _, number := range []string{"53", "1053"} {
		s := healthy(t, "containerPort: 53,", "containerPort: "+number+",")
		s.DNS.Namespace.Services[0].Spec.Ports[0].TargetPort = intstr.FromString("metrics")
		wantReport(t, s, `"path":"/spec/ports/0/targetPort","value":`+number+"}")
	}
}

func TestK3sGetsAMissingImageThroughItsOwnFolder(t *testing.T) {
	s := healthy(t, ourImage, "localhost/coredns-upstreams:v1", deploymentHead, deploymentHead+"  "+ownedByK3s+"\n")
	s.Nodes = []corev1.Node{{ObjectMeta: metav1.ObjectMeta{Name: "b", Labels: map[string]string{"kubernetes.io/os": "linux"}}}}
	wantReport(t, s, "not on b. $ upstreamsctl k3s install --ssh SERVER --image-archive FOLDER --agent AGENT $")
}

func TestFixesSuitTheOwner(t *testing.T) {
	for metadata, want := range map[string]string{
		"labels: {app.kubernetes.io/managed-by: Helm}":           "$ helm template RELEASE CHART -f VALUES | upstreamsctl patch -o helm-values",
		"annotations: {none: here}":                              "$ upstreamsctl install --context 'my lab'",
		ownedByK3s:                                               "$ upstreamsctl k3s install --ssh SERVER --context 'my lab'",
		"annotations: {meta.helm.sh/release-name: dns}":          "$ helm get manifest dns -n kube-system --kube-context 'my lab' | upstreamsctl patch -o helm-values --image IMAGE",
		"annotations: {meta.helm.sh/release-name: rke2-coredns}": "| upstreamsctl patch -o rke2 --image IMAGE",
	} {
		s := healthy(t, ourImage, "coredns/coredns:1", "upstreams . {", "forward . /etc/resolv.conf {",
			deploymentHead+"  labels:\n    k8s-app: kube-dns\n", deploymentHead+"  "+metadata+"\n")
		s.Replicas[0].State, s.Target.Context = state.State{}, "my lab"
		s.DNS.Record = &corev1.ConfigMap{}
		wantReport(t, s, want)
	}
}

func TestOnlyNodesThatMayRunThePodNeedALocalImage(t *testing.T) {
	const local = "localhost/coredns-upstreams:v1"
	s := healthy(t, ourImage, local, "      serviceAccountName: coredns\n",
		"      affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: edge, operator: DoesNotExist}]}]}}}\n")
	taint := func(key string) func(*corev1.Node) {
		return func(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}} }
	}
	for _, node := range []struct {
		name string
		set  func(*corev1.Node)
	}{
		{"a", func(*corev1.Node) {}}, // runs the pod
		{"has-it", func(n *corev1.Node) { n.Status.Images = []corev1.ContainerImage{{Names: []string{local}}} }},
		{"long-list", func(n *corev1.Node) { n.Status.Images = make([]corev1.ContainerImage, listedImages) }},
		{"windows", func(n *corev1.Node) { n.Labels["kubernetes.io/os"] = "windows" }},
		{"edge", func(n *corev1.Node) { n.Labels["edge"] = "" }},
		{"gpu", taint("gpu")},
		{"server", taint("node-role.kubernetes.io/control-plane")},
		{"cordoned", taint(corev1.TaintNodeUnschedulable)},
	} {
		n := corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.name, Labels: map[string]string{"kubernetes.io/os": "linux"}}}
		node.set(&n)
		s.Nodes = append(s.Nodes, n)
	}
	wantReport(t, s, "it is not on server, cordoned. $ ctr -n k8s.io images import ARCHIVE")
}

func TestAPinnedServerThatIsDownIsPinnedAnew(t *testing.T) {
	s := healthy(t)
	zone := &s.Replicas[0].Zones[0]
	zone.Candidates[0].Source = snapshot.OwnFile
	zone.Candidates = append(zone.Candidates, state.Candidate{Address: "192.0.2.9:53", Source: snapshot.OwnFile, State: api.Down, Reason: "timeout"})
	s.Replicas = append(s.Replicas, s.Replicas[0])
	wantReport(t, s, "(from /etc/resolv.conf) is down: timeout. $ upstreamsctl lookup NAME $ upstreamsctl install --image "+ourImage+" --nameserver ADDRESS")
}

func TestNotesSayWhatWasNotChecked(t *testing.T) {
	s := healthy(t)
	s.Replicas[0].Zones, s.Replicas[0].Err = nil, errors.New("forbidden")
	s.DNS.Namespace.ConfigMaps = []corev1.ConfigMap{{ObjectMeta: metav1.ObjectMeta{Name: "kubeadm-config"}}}
	wantNotes(t, s, "coredns-1 were not checked: forbidden", "kubeadm upgrade")
}

func TestTheFixesOfLookupSuitTheInstall(t *testing.T) {
	byPolicy := afterImageStep(t, deploymentHead, deploymentHead+"  "+ownedByK3s+"\n")
	byK3s := afterImageStep(t, deploymentHead, deploymentHead+"  "+ownedByK3s+"\n")
	byPolicy.DNS.PolicyRecord, byK3s.DNS.Record = &corev1.ConfigMap{}, &corev1.ConfigMap{}
	for s, want := range map[*snapshot.Snapshot]string{
		byPolicy:          "Add it: `upstreamsctl install --node-agent`.",
		byK3s:             "`upstreamsctl k3s install --ssh SERVER --node-agent`",
		afterImageStep(t): cluster.SyncNote,
	} {
		if got := Installer(s)("Add it", "--node-agent"); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAServiceThatSelectsNoCoreDNS(t *testing.T) {
	s := healthy(t)
	s.DNS.Instances[0].Services = nil
	wantFaults(t, s, ServiceEndpoints)
}
