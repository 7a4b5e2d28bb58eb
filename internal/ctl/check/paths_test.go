package check

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestUDPIsBlockedOnlyWhereTCPGetsThrough(t *testing.T) {
	for path, want := range map[state.Path][]ID{{UDP: true, TCP: true}: nil, {}: nil, {UDP: true}: nil, {TCP: true}: {UDPBlocked}} {
		s := healthy(t)
		s.Replicas[0].Paths = []state.Path{path}
		wantFaults(t, s, want...)
	}
}

func TestAReplicaThatNothingReachesIsAWarning(t *testing.T) {
	s := healthy(t)
	s.Replicas = append(s.Replicas, s.Replicas[0])
	s.Replicas[0].Paths = []state.Path{{To: netip.MustParseAddrPort("10.42.0.9:53")}}
	wantReport(t, s, "get no reply from 10.42.0.9:53, over UDP or TCP")

	s.Policies = []networkingv1.NetworkPolicy{decode[networkingv1.NetworkPolicy](t, "{spec: {policyTypes: [Egress]}}")}
	wantReport(t, s)
	wantNotes(t, s, "it is not known that pods reach 10.42.0.9:53")
}

func TestABrokenServiceExplainsItsPaths(t *testing.T) {
	s := healthy(t)
	s.Replicas = append(s.Replicas, s.Replicas[0])
	s.Replicas[0].Paths, s.Endpoints = []state.Path{{}}, []discoveryv1.EndpointSlice{}
	wantReport(t, s, string(ServiceEndpoints))

	s = healthy(t)
	s.Replicas[0].Paths = []state.Path{{TCP: true}}
	s.DNS.Instances[0].Services[0].Spec.Ports[0].TargetPort = intstr.FromString("metrics")
	wantReport(t, s, string(ServicePort))
}

func TestANetworkPolicyWithoutUDPIsAWarning(t *testing.T) {
	const tcp = "{policyTypes: [Ingress], ingress: [{ports: [{port: 53, protocol: TCP}]}]}"
	with := func(port string) string {
		return tcp + "; {policyTypes: [Ingress], ingress: [{ports: [{protocol: UDP" + port + "}]}]}"
	}
	for specs, warns := range map[string]bool{
		tcp: true, "{policyTypes: [Ingress]}": true, with(", port: 54"): true, with(", port: dns-tcp"): true,
		with(""): false, with(", port: 53"): false, with(", port: dns"): false, with(", port: 1, endPort: 99"): false,
		"{policyTypes: [Egress]}": false, "{policyTypes: [Ingress], ingress: [{}]}": false,
		"{policyTypes: [Ingress], podSelector: {matchLabels: {app: other}}}": false,
	} {
		s := healthy(t)
		for spec := range strings.SplitSeq(specs, "; ") {
			s.Policies = append(s.Policies, networkingv1.NetworkPolicy{Spec: decode[networkingv1.NetworkPolicySpec](t, spec)})
		}
		if wantFaults(t, s); (len(Any(s).Findings) == 1) != warns {
			t.Errorf("%s: got %v", specs, Any(s).Findings)
		}
	}
}

// withCache adds a NodeLocal DNSCache, with each old text replaced by the next. Kubelet sends pods to 169.254.20.10.
func withCache(t *testing.T, s *snapshot.Snapshot, oldNew ...string) *snapshot.Snapshot {
	edit := strings.NewReplacer(oldNew...).Replace
	cache := decode[appsv1.DaemonSet](t, edit(`{status: {numberAvailable: 1}, spec: {template: {spec: {hostNetwork: true,
		containers: [{name: node-cache, args: [-localip, "169.254.20.10,10.96.0.10"], volumeMounts: [{name: config, mountPath: /etc/coredns}]}],
		volumes: [{name: config, configMap: {name: cache, items: [{key: Corefile, path: Corefile.base}]}}, {configMap: {name: kube-dns}}]}}}}`))
	s.DNS.Namespace.Workloads = []cluster.Workload{{Kind: cluster.KindDaemonSet, Template: cache.Spec.Template, Object: &cache}}
	s.DNS.Namespace.ConfigMaps = decode[[]corev1.ConfigMap](t, edit(`[{metadata: {name: kube-dns}, data: {upstreamNameservers: '[]'}}, {metadata: {name: cache}, data: {
		Corefile: "cluster.local:53 {\n bind LOCAL\n forward . __PILLAR__CLUSTER__DNS__\n}\n.:53 {\n bind LOCAL\n forward . __PILLAR__UPSTREAM__SERVERS__\n}\n"}}]`))
	s.DNS.NodeCaches = cluster.NodeCaches(s.DNS.Namespace, func() []netip.Addr { return []netip.Addr{netip.MustParseAddr("169.254.20.10")} })
	return s
}

func TestANodeLocalCacheIsAFindingOnlyWhereItGoesPastCoreDNS(t *testing.T) {
	toCoreDNS := fmt.Sprintf("[%q]", healthy(t).DNS.ClusterIPs()[0])
	wantReport(t, withCache(t, healthy(t)), "--node-cache")
	patched := withCache(t, healthy(t))
	patched.Sidecars = patched.Replicas
	wantReport(t, patched)
	patched.WithoutSidecar = map[string][]string{"": {"node9"}}
	wantReport(t, patched, "node-local-bypass")
	for _, bindsAll := range [][]string{{"LOCAL", "0.0.0.0"}, {"bind LOCAL", "errors"}, {"hostNetwork: true", "hostNetwork: false"}} {
		wantReport(t, withCache(t, healthy(t), bindsAll...), "names to /etc/resolv.conf, past CoreDNS. $ kubectl -n kube-system edit configmap/cache")
	}
	wantReport(t, withCache(t, healthy(t), "'[]'", `'["192.0.2.9"]'`), "names to 192.0.2.9, past CoreDNS")
	wantReport(t, withCache(t, healthy(t), "'[]'", "'"+toCoreDNS+"'"))
	wantReport(t, withCache(t, healthy(t), "'[]'", "'"+toCoreDNS+"'", "{configMap: {name: kube-dns}}", "{}"), "node-local-bypass")
	wantReport(t, withCache(t, healthy(t), "numberAvailable: 1", ""))
	clusterDNS := healthy(t).DNS.ClusterIPs()[0].String()
	wantReport(t, withCache(t, healthy(t), "volumes:", "dnsPolicy: None, dnsConfig: {nameservers: ["+clusterDNS+"]}, volumes:"))
	wantReport(t, withCache(t, healthy(t), "__PILLAR__UPSTREAM__SERVERS__", "192.0.2.9 "+clusterDNS), "node-local-bypass")
	wantReport(t, withCache(t, healthy(t), "__PILLAR__UPSTREAM__SERVERS__", clusterDNS+` 192.0.2.9 {\n policy sequential\n }`))
	wantReport(t, withCache(t, healthy(t), "169.254.20.10,", ""))

	wantReport(t, withCache(t, stock(t)))
	wantNotes(t, withCache(t, stock(t)), "Install with --node-cache")
}

func TestAServerWithoutTheArchiveIsAFault(t *testing.T) {
	const label, cure = cluster.ImageLabelPrefix + "v1", "$ upstreamsctl k3s install --ssh SERVER --image-archive FOLDER"
	s := healthy(t, "      nodeSelector:\n", "      nodeSelector:\n        "+label+": 'true'\n", deploymentHead, deploymentHead+"  "+ownedByK3s+"\n")
	s.Nodes = decode[[]corev1.Node](t, strings.ReplaceAll(`[{metadata: {name: a, labels: {SERVER, `+label+`: "true"}}},
		{metadata: {name: agent, labels: {kubernetes.io/os: linux}}},
		{metadata: {name: docker, labels: {SERVER}, annotations: {k3s.io/node-args: '["--docker"]'}}},
		{metadata: {name: rebuilt, labels: {SERVER}}}]`, "SERVER", "kubernetes.io/os: linux, node-role.kubernetes.io/control-plane: 'true'"))
	wantReport(t, s, "these servers lack: rebuilt. "+cure)
	wantFaults(t, s, MissingImage)

	r := &s.Replicas[0]
	s.Nodes, s.Endpoints = s.Nodes[1:], []discoveryv1.EndpointSlice{}
	r.Pod.Spec.NodeName, r.Pod.Status, r.Trouble.Reason, r.Err = "", corev1.PodStatus{Phase: corev1.PodPending}, "no node takes it", errors.New("not running")
	wantReport(t, s, "(Pending: no node takes it). "+cure, "lack: rebuilt", "(Pending: no node takes it). "+cure)
}

func TestARolloutThatMakesNoPodIsAFault(t *testing.T) {
	s := healthy(t)
	s.DNS.Instances[0].Live.Object.(*appsv1.Deployment).Status.UpdatedReplicas = 0
	wantFaults(t, s, UnreadyReplica)
}

func TestALocalServiceNeedsAReplicaOnEachNode(t *testing.T) {
	s := healthy(t)
	s.Nodes = decode[[]corev1.Node](t, `[{metadata: {name: a}, status: {conditions: [{type: Ready, status: "True"}]}},
		{metadata: {name: b}, status: {conditions: [{type: Ready, status: "True"}]}}, {metadata: {name: off}}]`)
	wantFaults(t, s)
	s.DNS.Instances[0].Services[0].Spec.InternalTrafficPolicy = new(corev1.ServiceInternalTrafficPolicyLocal)
	wantFaults(t, s, ServiceEndpoints)
	wantReport(t, s, "have no ready replica: b.")

	// Another workload's replica counts only if the same Service selects it.
	other := healthy(t, "name: kube-dns", "name: second").Replicas[0]
	other.Instance.Live.Name, other.Pod.Spec.NodeName = "second", "b"
	s.Replicas = append(s.Replicas, other)
	wantReport(t, s, "have no ready replica: b.")
	s.Replicas[1].Instance.Services = s.DNS.Instances[0].Services
	wantReport(t, s)
}

func TestAPausedRolloutToStockIsAWarning(t *testing.T) {
	s, next := healthy(t), healthy(t, ourImage, "coredns/coredns:1.15.0").DNS.Instances[0]
	next.Live.Object.(*appsv1.Deployment).Spec.Paused = true
	s.DNS.Instances[0], s.DNS.Record = next, &corev1.ConfigMap{}
	if report := Any(s); !slices.ContainsFunc(report.Findings, func(f Finding) bool { return f.Check == InstallUndone && strings.Contains(f.Problem, "next pods") }) {
		t.Errorf("got %+v", report.Findings)
	}
}
