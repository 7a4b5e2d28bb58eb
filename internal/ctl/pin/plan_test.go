package pin

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/check"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	_ "example.com/coredns-upstreams/test/fixedseed"
)

const (
	three    = "192.0.2.1 192.0.2.2 192.0.2.3"
	nodePath = "/run/systemd/resolve/resolv.conf"
)

func addresses(text string) (addrs []netip.Addr) {
	for word := range strings.FieldsSeq(text) {
		addrs = append(addrs, netip.MustParseAddr(word))
	}
	return addrs
}

func given(nameservers string) Options {
	return Options{Resolvers: manifest.Resolvers{Nameservers: addresses(nameservers)}}
}

// site has the nodes a and b, with systemd-resolved, and a DaemonSet with that metadata and pod spec.
func site(t rapid.TB, metadata, pod string) *Inventory {
	var d appsv1.DaemonSet
	text := fmt.Sprintf("{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: x, namespace: apps, %s}, spec: {template: {spec: {%s}}}}", metadata, pod)
	if err := yaml.UnmarshalStrict([]byte(text), &d); err != nil {
		t.Fatal(err)
	}
	d.Spec.Template.Spec.DNSPolicy = cmp.Or(d.Spec.Template.Spec.DNSPolicy, corev1.DNSClusterFirst)
	inv := &Inventory{
		Everywhere:   []cluster.Workload{{Kind: cluster.KindDaemonSet, ObjectMeta: d.ObjectMeta, Template: d.Spec.Template, Object: &d}},
		Snapshot:     snapshot.Snapshot{Warnings: map[types.UID]string{}},
		KubeletFiles: map[string]string{"a": nodePath, "b": nodePath},
		release: func(*cluster.Workload) (release, error) {
			return release{}, errors.New("missing permission to list secrets")
		},
	}
	for _, name := range []string{"a", "b"} {
		ready := corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}}
		inv.Nodes = append(inv.Nodes, corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: ready})
	}
	return inv
}

// run starts the DaemonSet's pod on a node. Kubelet warns unless kept is empty.
func (inv *Inventory) run(node, kept string) *Inventory {
	pod := corev1.Pod{Spec: inv.Everywhere[0].Template.Spec, Status: corev1.PodStatus{Phase: corev1.PodRunning}, ObjectMeta: metav1.ObjectMeta{
		Namespace: "apps", UID: types.UID(node), OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "x", Controller: new(true)}},
	}}
	pod.Spec.NodeName = node
	if inv.Pods = append(inv.Pods, pod); kept != "" {
		inv.Warnings[pod.UID] = "Nameserver limits were exceeded, the applied nameserver line is: " + kept
	}
	return inv
}

// replica is the only one, and reads a node's stub and its real file. It has no route to IPv6.
func (inv *Inventory) replica(node, nameservers, search string) *Inventory {
	var zone state.Zone
	for _, addr := range addresses(nameservers) {
		if addr.Is6() {
			zone.Candidates = append(zone.Candidates, state.Candidate{Address: netip.AddrPortFrom(addr, 53).String(), State: api.Down, Reason: api.NoRoute})
		}
	}
	inv.Replicas = []snapshot.Replica{{Pod: &corev1.Pod{Spec: corev1.PodSpec{NodeName: node}}, State: state.State{Zones: []state.Zone{zone}, Files: []state.File{
		{Path: "/host" + nodePath, Nameservers: strings.Fields(nameservers), Search: strings.Fields(search)},
		{Path: "/host/etc/resolv.conf", Nameservers: []string{"127.0.0.53"}, Search: strings.Fields(search)},
		{Path: "/etc/resolv.conf", Nameservers: []string{"192.0.2.99"}},
	}}}}
	return inv
}

// carryOut does to the workload what a Pinner would, and ends its old pods.
func (inv *Inventory) carryOut(t rapid.TB, plan Plan, err error) Item {
	if err != nil || len(plan.Items) != 1 || !plan.Items[0].Changes() {
		t.Fatalf("got %+v, %v", plan, err)
	}
	item, w := plan.Items[0], &inv.Everywhere[0]
	w.Template.Spec, inv.Pods = *item.wanted, nil
	delete(w.Annotations, recordAnnotation)
	if item.record != nil {
		metav1.SetMetaDataAnnotation(&w.ObjectMeta, recordAnnotation, *item.record.text())
	}
	return item
}

func (inv *Inventory) pin(t rapid.TB, options Options) *Inventory {
	plan, err := inv.PlanPins(options)
	inv.carryOut(t, plan, err)
	return inv
}

// wantPlan takes parts of the plan's JSON, or "[]" for no item.
func wantPlan(t *testing.T, inv *Inventory, options Options, parts ...string) {
	t.Helper()
	plan, err := inv.PlanPins(options)
	text, _ := json.Marshal(plan)
	for _, part := range parts {
		if err != nil || !strings.Contains(string(text), part) {
			t.Errorf("got %s, %v\nwant %s", text, err, part)
		}
	}
}

const nothing = `"workloads":[]`

const follows = `"action":"pin","follows":true`

func TestAPinFollowsWhereEtcCanStandInForKubeletsFile(t *testing.T) {
	const four, own = three + " 192.0.2.4", "/etc/kubelet-resolv.conf"
	for name, c := range map[string]struct{ etc, search, kubelet, copied, want string }{
		"the stub":                    {etc: "127.0.0.53", want: follows},
		"the same servers":            {etc: four, want: follows},
		"the same first three":        {etc: three, search: ".", want: follows},
		"another order":               {etc: "192.0.2.2 192.0.2.1 192.0.2.3", want: "of b has other resolvers"},
		"dnsmasq":                     {etc: "127.0.0.1", want: "of b has other resolvers"},
		"no server":                   {want: "of b has other resolvers"},
		"other search domains":        {etc: four, search: "a.test", want: "of b has other search domains"},
		"kubelet reads it":            {etc: "127.0.0.1", kubelet: "/etc/resolv.conf", want: follows},
		"a copy of working servers":   {etc: "127.0.0.53", kubelet: own, copied: "192.0.2.2 192.0.2.4", want: follows},
		"a choice of other servers":   {etc: "127.0.0.53", kubelet: own, copied: "10.0.0.2", want: "of b has other resolvers"},
		"a file that no replica sees": {etc: "127.0.0.53", kubelet: "/unseen", want: "nothing shows that /etc/resolv.conf of b"},
	} {
		t.Run(name, func(t *testing.T) {
			inv := site(t, "", "hostNetwork: true").run("a", three).replica("b", four, "")
			inv.KubeletFiles["b"] = cmp.Or(c.kubelet, nodePath)
			files := &inv.Replicas[0].Files
			(*files)[1].Nameservers, (*files)[1].Search = strings.Fields(c.etc), strings.Fields(c.search)
			*files = append(*files, state.File{Path: "/host" + own, Nameservers: strings.Fields(c.copied)})
			wantPlan(t, inv, Options{}, c.want)
			wantPlan(t, inv, given("192.0.2.1"), `"action":"pin","nameservers":["192.0.2.1"]`)
		})
	}
}

func TestOnlyItsOwnNodesKeepAWorkloadFromAPin(t *testing.T) {
	for pod, want := range map[string]string{"hostNetwork: true": "b runs Windows", "hostNetwork: true, nodeName: a": follows} {
		inv := site(t, "", pod).run("a", three)
		inv.Nodes[1].Labels = map[string]string{corev1.LabelOSStable: "windows"}
		wantPlan(t, inv, Options{}, want)
	}
}

func TestKubeletsFileIsTheFirstCureForWhatIsLeft(t *testing.T) {
	wantPlan(t, site(t, "", "dnsPolicy: Default").run("a", three), Options{}, `"action":"leave"`, `off the host's network`, `"advice":[{"description":"On each node`)
	inv := site(t, "", "hostNetwork: true").run("a", three)
	wantPlan(t, inv, Options{}, `"notes":[]`)
	inv.warned(corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "etcd", Annotations: map[string]string{corev1.MirrorPodAnnotationKey: "x"}}}, three)
	wantPlan(t, inv, Options{}, follows, `"notes":["no pin helps apps/pod/etcd.`)
}

func TestAPinGoesWhenItHidesWhatItsWorkloadAsksFor(t *testing.T) {
	for _, change := range []func(*corev1.PodSpec){
		func(pod *corev1.PodSpec) { pod.HostNetwork = false },
		func(pod *corev1.PodSpec) { pod.DNSPolicy = corev1.DNSClusterFirstWithHostNet },
		func(pod *corev1.PodSpec) { pod.DNSConfig.Nameservers = []string{"192.0.2.9"} },
		func(pod *corev1.PodSpec) { pod.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 53}} },
	} {
		inv := site(t, "", "hostNetwork: true, containers: [{name: a}]").run("a", three).pin(t, Options{})
		change(&inv.Everywhere[0].Template.Spec)
		wantFinding(t, inv, "It still has a pin")
		plan, err := inv.PlanPins(Options{})
		item := inv.carryOut(t, plan, err)
		if item.Action != Unpin || item.Follows || len(item.wanted.Containers[0].VolumeMounts) > 0 || slices.Contains(item.Nameservers, manifest.Placeholder) {
			t.Errorf("got %+v", item)
		}
		wantPlan(t, inv, Options{}, nothing)
	}
}

// wantFinding wants one, with pin --all as its cure.
func wantFinding(t *testing.T, inv *Inventory, problem string) {
	t.Helper()
	report, err := inv.findings()
	if err != nil || len(report.Findings) != 1 || !strings.Contains(report.Findings[0].Problem, problem) || report.Findings[0].Cure != check.ByPins {
		t.Errorf("got %+v, %v\nwant %s", report, err, problem)
	}
}

func TestAPinThatFollowsIsKeptUpToDate(t *testing.T) {
	inv := site(t, "", "hostNetwork: true, containers: [{name: a}]").run("a", three).pin(t, Options{})
	wantPlan(t, inv.replica("b", "10.0.0.2", "far.test"), Options{}, `"action":"keep"`)
	inv.KubeletFiles = nil // doubt ends no pin
	wantPlan(t, inv, Options{}, `"action":"keep"`)
	pod := &inv.Everywhere[0].Template.Spec
	pod.Containers = append(pod.Containers, corev1.Container{Name: "b"})
	wantFinding(t, inv, "A container has been added")
	if inv.pin(t, Options{}); len(pod.Containers[1].VolumeMounts) != 1 {
		t.Errorf("got %+v", pod)
	}
}

func TestEarlierPinsAreConverted(t *testing.T) {
	earlier := func(pod, more string) *Inventory {
		const list = `{"nameservers":["192.0.2.1"],"searches":["node.test"]}`
		return site(t, `annotations: {coredns-upstreams/pin: '{"format":1,"before":{"dnsPolicy":"Default"},"pinned":`+list+more+`}'}`, pod+"dnsPolicy: None, dnsConfig: "+list)
	}
	const host, refreshed = "hostNetwork: true, ", `"action":"refresh","follows":true`
	inv := earlier(host, `,"nodes":["a"],"install":"ours"`)
	wantFinding(t, inv, "a node on another site")
	wantPlan(t, inv, Options{}, refreshed)
	plan, err := inv.pin(t, Options{}).PlanUnpins(Options{Install: "ours"})
	if got := inv.carryOut(t, plan, err).wanted; !equality.Semantic.DeepEqual(got, &corev1.PodSpec{HostNetwork: true, DNSPolicy: corev1.DNSDefault}) {
		t.Errorf("got %+v", got)
	}

	chosen, offHost := earlier(host, `,"chosen":true`), earlier("", "")
	wantPlan(t, chosen.replica("a", three, ""), Options{}, `"action":"keep"`)
	wantPlan(t, chosen, Options{Only: []Ref{{"apps", "daemonset", "x"}}}, refreshed)
	wantPlan(t, chosen.replica("b", "10.0.0.2", ""), Options{}, refreshed)
	wantPlan(t, offHost.replica("a", three, ""), Options{}, `"action":"keep"`)
	wantPlan(t, offHost.replica("b", "10.0.0.2", ""), Options{}, `"action":"unpin"`)
	wantFinding(t, offHost, "pins 192.0.2.1, which b does not list")
}

func TestAPinOfAnotherMakeChangesOnlyByName(t *testing.T) {
	const dead = "dnsPolicy: None, dnsConfig: {nameservers: [192.0.2.8, 192.0.2.9]}"
	inv := site(t, "", "hostNetwork: true, "+dead).replica("a", three, "")
	wantPlan(t, inv, Options{}, `"action":"leave"`, `"stale":["192.0.2.8","192.0.2.9"]`, "pin --workload apps/daemonset/x")
	wantPlan(t, inv, Options{Only: []Ref{{"apps", "daemonset", "x"}}}, `"action":"refresh"`)
	wantPlan(t, inv.replica("a", "192.0.2.9", ""), Options{}, nothing)
	wantPlan(t, site(t, "", dead).replica("a", three, ""), Options{}, nothing)
	wantPlan(t, site(t, `annotations: {coredns-upstreams/skip-pin: "true"}`, "hostNetwork: true, "+dead).replica("a", three, ""), Options{}, nothing)
	if _, err := inv.PlanPins(Options{Only: []Ref{{"apps", "ds", "x"}}}); err == nil {
		t.Error("an unknown workload is no error")
	}
}

func TestANamespaceBoundsAPlan(t *testing.T) {
	inv := site(t, "", "hostNetwork: true").run("a", three)
	wantPlan(t, inv, Options{Namespace: "other"}, nothing, `"notes":["there is no workload in the namespace other"]`)
	wantPlan(t, inv, Options{Namespace: "other", Only: []Ref{{"apps", "daemonset", "x"}}}, `"action":"pin"`)
	inv.pin(t, Options{Namespace: "apps"})
	for namespace, want := range map[string]int{"other": 0, "apps": 1, "": 1} {
		if plan, err := inv.PlanUnpins(Options{Namespace: namespace}); err != nil || len(plan.Items) != want {
			t.Errorf("unpin in %q: got %+v, %v", namespace, plan, err)
		}
	}
}

func TestAPrintedPinCommandIsNotBoundToTheNamespaceOfCoreDNS(t *testing.T) {
	inv := site(t, "", "hostNetwork: true, dnsPolicy: None, dnsConfig: {nameservers: [192.0.2.9]}").replica("a", three, "")
	inv.Target.Namespace = "dns"
	wantPlan(t, inv, Options{}, "pin --workload apps/daemonset/x --coredns-namespace dns")
}

func packed(text string) string {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	return base64.RawStdEncoding.EncodeToString(out.Bytes())
}

func TestOwners(t *testing.T) {
	declared := func(pod string) string {
		return `{"apiVersion":"apps/v1","kind":"DaemonSet","metadata":{"name":"x"},"spec":{"template":{"spec":{` + pod + `}}}}`
	}
	managed := func(manager, operation, field string) string {
		return fmt.Sprintf(`managedFields: [{manager: %s, operation: %s, fieldsV1: {"f:spec": {"f:template": {"f:spec": {"f:containers": {}, "f:%s": {}}}}}}]`, manager, operation, field)
	}
	const (
		sets     = `"dnsPolicy":"ClusterFirst"`
		helm     = "annotations: {meta.helm.sh/release-name: r, meta.helm.sh/release-namespace: ns}, "
		argo     = "annotations: {argocd.argoproj.io/tracking-id: 'mon:apps/DaemonSet:apps/x', "
		applied  = argo + "kubectl.kubernetes.io/last-applied-configuration: '%s'}"
		exporter = "helm.sh/chart: prometheus-node-exporter-4.56.1"
		fluxHelm = "helm.toolkit.fluxcd.io/name: r, helm.toolkit.fluxcd.io/namespace: f"
		addOn    = "labels: {addonmanager.kubernetes.io/mode: Reconcile}, "
		pinned   = `"action":"pin"`
	)
	for metadata, want := range map[string]string{
		managed("some-client", "Update", "dnsPolicy"):                         pinned,
		managed("kubectl", "Apply", "dnsPolicy"):                              "the field manager kubectl sets",
		helm + managed("helm", "Apply", "hostNetwork"):                        pinned,
		helm + managed("helm", "Update", "dnsPolicy"):                         "may set its dnsPolicy (missing permission to list secrets)",
		helm + managed("helm", "Apply", "dnsConfig"):                          "--version VERSION -n ns --reuse-values --post-renderer coredns-upstreams --post-renderer-args=pin",
		helm + "labels: {" + exporter + "}":                                   "--set-json",
		helm + "labels: {helm.sh/chart: prometheus-node-exporter-4.49.9}":     "--post-renderer",
		helm + "labels: {" + fluxHelm + ", " + exporter + "}":                 `values in Flux's HelmRelease f/r","yaml":"dnsConfig:`,
		helm + "labels: {" + fluxHelm + "}":                                   `settings of Flux's HelmRelease f/r","yaml":"dnsConfig:`,
		fmt.Sprintf(applied, declared("")):                                    pinned,
		fmt.Sprintf(applied, declared(sets)):                                  "Argo CD's Application mon sets",
		fmt.Sprintf(applied, declared(sets)) + ", labels: {" + exporter + "}": "values in Argo CD's Application mon",
		argo + "argocd.argoproj.io/sync-options: Replace=true}":               "replaces it at each sync",
		argo + "}": "may set its dnsPolicy",
		"annotations: {objectset.rio.cattle.io/applied: '" + packed(declared("")) + "'}":     pinned,
		"annotations: {objectset.rio.cattle.io/applied: '" + packed(declared(sets)) + "'}":   "the add-on sets",
		"ownerReferences: [{apiVersion: a.example/v1, kind: Installation, name: i, uid: u}]": "the Installation i manages it",
		addOn: pinned, // kubespray
		addOn + helm + managed("helm", "Apply", "dnsPolicy"):    "the Helm release r sets", // RKE2
		addOn + "annotations: {components.gke.io/layer: addon}": "GKE's add-on manager manages it",
		"labels: {app.kubernetes.io/managed-by: Helm}":          pinned,
	} {
		wantPlan(t, site(t, metadata, "hostNetwork: true").run("a", three), Options{}, want)
	}

	list := given("192.0.2.7 192.0.2.8")
	list.Resolvers.Search, list.Resolvers.Options = []string{"a.test"}, []string{"ndots:2"}
	wantPlan(t, site(t, helm, "hostNetwork: true").run("a", three), list, "args=--nameserver=192.0.2.7,192.0.2.8", "args=--search=a.test", "args=--option=ndots:2")

	undone := site(t, managed("stubborn", "Update", "dnsPolicy"), "hostNetwork: true, dnsPolicy: Default").run("a", three).pin(t, Options{})
	undone.Everywhere[0].Template.Spec.DNSPolicy = corev1.DNSDefault
	wantPlan(t, undone.run("a", three), Options{}, "the field manager stubborn sets")
}

func TestFormat1OfTheRecord(t *testing.T) {
	const saved = `{"format":1,"before":{"dnsPolicy":"Default","dnsConfig":{"searches":["own.test"]}},"pinned":{"nameservers":["192.0.2.1"],"searches":["own.test"]}}`
	unpin := func(record, pod string) (Plan, error) {
		return site(t, "annotations: {coredns-upstreams/pin: '"+record+"'}", pod).PlanUnpins(Options{})
	}
	const config = "dnsConfig: {nameservers: [192.0.2.1], searches: [own.test]}"
	for pod, want := range map[string]string{
		"dnsPolicy: None, " + config:                             `unpin {"dnsPolicy":"Default","dnsConfig":{"searches":["own.test"]}}`,
		"dnsPolicy: ClusterFirstWithHostNet, " + config:          `unpin {"dnsPolicy":"ClusterFirstWithHostNet","dnsConfig":{"searches":["own.test"]}}`,
		"dnsPolicy: None, dnsConfig: {nameservers: [192.0.2.7]}": `forget {"dnsPolicy":"None","dnsConfig":{"nameservers":["192.0.2.7"]}}`,
	} {
		plan, err := unpin(saved, pod)
		if err != nil {
			t.Fatal(err)
		}
		if text, _ := json.Marshal(podDNS{plan.Items[0].wanted.DNSPolicy, plan.Items[0].wanted.DNSConfig}); string(plan.Items[0].Action)+" "+string(text) != want {
			t.Errorf("%s: got %s %s", pod, plan.Items[0].Action, text)
		}
	}
	for record, want := range map[string]string{`{"format":3,"before":7}`: "use a newer one", `{`: "damaged", `{}`: "damaged"} {
		if _, err := unpin(record, config); err == nil || !strings.Contains(err.Error(), "apps/daemonset/x") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", record, err)
		}
	}
}

func TestUnpinRestoresAfterAnyPins(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pod := rapid.SampledFrom([]string{"hostNetwork: true", "hostNetwork: true, dnsPolicy: Default", "dnsPolicy: Default"}).Draw(t, "policy") +
			rapid.SampledFrom([]string{"", ", dnsConfig: {}", ", dnsConfig: {nameservers: [10.0.0.2], searches: [a.test], options: [{name: ndots, value: '3'}]}"}).Draw(t, "config")
		inv := site(t, "", pod+", volumes: [{name: v}], initContainers: [{name: i}], containers: [{name: c, volumeMounts: [{name: v, mountPath: /v}]}]")
		before := inv.Everywhere[0].Template.Spec.DeepCopy()
		inv.run("a", three).pin(t, given("192.0.2.7"))
		for _, list := range rapid.SliceOfN(rapid.SampledFrom([]string{"", "192.0.2.1", three}), 0, 4).Draw(t, "lists") {
			options := given(list)
			options.Only = []Ref{{"apps", "daemonset", "x"}}
			if plan, err := inv.PlanPins(options); err != nil || plan.Items[0].Action != Keep {
				inv.carryOut(t, plan, err)
			}
			if pod := &inv.Everywhere[0].Template.Spec; manifest.Follows(pod) != (list == "" && manifest.CannotFollow(before) == "") {
				t.Fatalf("got %+v", pod)
			}
			if again, _ := inv.PlanPins(Options{}); again.Items[0].Action != Keep {
				t.Fatalf("a second run would %+v", again.Items[0])
			}
		}
		plan, err := inv.PlanUnpins(Options{})
		if got := inv.carryOut(t, plan, err).wanted; !equality.Semantic.DeepEqual(got, before) {
			t.Fatalf("got %+v, want %+v", got, before)
		}
	})
}

func TestKubeletsCureKeepsTheResolversThatWork(t *testing.T) {
	const dead = "nameserver 2001:db8::1\nnameserver 2001:db8::2\n"
	const head = "search corp.test\nnameserver 192.0.2.1\nnameserver\t192.0.2.2\n# nameserver 192.0.2.9\n"
	for text, want := range map[string]string{
		dead + head + "nameserver 192.0.2.3\nnameserver 192.0.2.4\noptions edns0": head + "nameserver 192.0.2.3\noptions edns0\n",
		dead + head: head + "nameserver 2001:db8::1\n",
		dead:        dead,
	} {
		folder := t.TempDir()
		file, copied := filepath.Join(folder, "it's $(here)"), filepath.Join(folder, "copy")
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		inv := (&Inventory{KubeletFiles: map[string]string{"a": file}}).replica("a", "2001:db8::1 2001:db8::2 "+three, "")
		command := strings.Replace(inv.kubeletCure([]string{"a"}).Command, shortFile, copied, 1)
		if got, err := exec.Command("sh", "-c", command+" && cat "+copied).Output(); err != nil || string(got) != want {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
	}
}

func TestParseRefTakesOnlyNames(t *testing.T) {
	for _, text := range []string{"", "daemonset/x", "a/b/c/d", "apps/daemonset/x y", "apps/daemonset/'x", "apps\x1b/daemonset/x", "apps/\x1b/x"} {
		if _, err := ParseRef(text); err == nil || strings.Contains(err.Error(), "\x1b") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
