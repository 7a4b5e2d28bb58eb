//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/ctl/check"
	"example.com/coredns-upstreams/test/e2e/harness"
)

// onePerNode is in the manner of RKE2, whose pods cannot share a node.
func onePerNode(replicas string) string {
	manifest := harness.Manifest(harness.Kubeadm)
	preferred := manifest[strings.Index(manifest, "          preferredDuring"):strings.Index(manifest, "      containers:")]
	return strings.NewReplacer("replicas: 2", "replicas: "+replicas, preferred, `          requiredDuringSchedulingIgnoredDuringExecution:
          - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {k8s-app: kube-dns}}}
`).Replace(manifest)
}

// operatorRBAC is what SECURITY.md says that an install through the policy needs.
const operatorRBAC = `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: operator, namespace: kube-system}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: operator, namespace: kube-system}, rules: [
  {apiGroups: ["", apps, discovery.k8s.io], resources: [deployments, daemonsets, configmaps, services, pods, events, endpointslices], verbs: [list]},
  {apiGroups: [apps], resources: [deployments], verbs: [patch]},
  {apiGroups: [""], resources: [configmaps], verbs: [get, create, patch, delete]},
  {apiGroups: [""], resources: [pods], verbs: [create, patch, delete]},
  {apiGroups: [""], resources: [pods/portforward, pods/binding], verbs: [create]},
  {apiGroups: [""], resources: [pods/proxy], verbs: [get]},
  {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update, delete]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: operator}, rules: [
  {apiGroups: [""], resources: [nodes], verbs: [list]},
  {apiGroups: [""], resources: [nodes/proxy], verbs: [get]},
  {apiGroups: [admissionregistration.k8s.io], resources: [mutatingadmissionpolicies, mutatingadmissionpolicybindings], verbs: [list, create, patch, delete]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: operator, namespace: kube-system},
  roleRef: {kind: Role, name: operator}, subjects: [{kind: ServiceAccount, name: operator, namespace: kube-system}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: operator},
  roleRef: {kind: ClusterRole, name: operator}, subjects: [{kind: ServiceAccount, name: operator, namespace: kube-system}]}
`

func (p patient) operatorsKubeconfig() string {
	p.Apply(operatorRBAC)
	file := writeTemp(p.t, "kubeconfig", p.Kubectl("config", "view", "--raw"))
	p.Kubectl("--kubeconfig", file, "config", "set-credentials", "admin", "--token", strings.TrimSpace(p.Kubectl("-n", dnsNamespace, "create", "token", "operator")))
	return file
}

func TestPolicyInstallWherePodsCannotShareANode(t *testing.T) {
	p := patient{harness.New(t), t}
	deployText(p.Cluster, onePerNode("2"))
	flags := []string{"--timeout", "90s", "--kubeconfig", p.operatorsKubeconfig()} // the scheduler would try again by itself after 5 minutes
	install, uninstall := append([]string{"install", "--image", harness.Image}, flags...), append([]string{"uninstall"}, flags...)

	p.ScheduleOnlyOn(p.Node(1))
	wantExit(t, p.Upstreamsctl(install...), 1, "uncordon a node first")
	wantSameObjects(t, p.policies(), "")
	p.Kubectl("uncordon", "node2", "node3")

	t.Log("With a free node, the successor comes first.")
	load := startLoad(t, p.Cluster, harness.DNS)
	wantExit(t, p.Upstreamsctl(install...), 0, "every check has passed")
	p.wantPods(harness.Image)

	t.Log("Without one, the old pod makes room. Neither a kill nor a replica that no node takes bars the way back.")
	p.system("scale", "deployment/coredns", "--replicas", "4")
	p.Eventually("three ready pods", func() error { return p.readyCoreDNSPods(3) })
	startCtl(t, uninstall...).until("replacing pod").kill()
	wantExit(t, p.Upstreamsctl(uninstall...), 0, "CoreDNS runs without upstreams")
	wantNoInterruption(t, load.Stop(), 2)
	p.wantPods(harness.StockImage)
}

func TestPolicyInstallOnOneNode(t *testing.T) {
	p := patient{harness.New(t), t}
	p.ScheduleOnlyOn(p.Node(2))
	deployText(p.Cluster, onePerNode("1"))
	stock := dnsObjects(p.Cluster)
	startCtl(t, "install", "--image", absentImage).until("waiting for the trial").kill()
	wantExit(t, p.Upstreamsctl("install", "--rollback"), 0)
	p.wantStock(stock)
	p.wantPods(harness.StockImage)

	load := startLoad(t, p.Cluster, harness.DNS)
	wantExit(t, p.Upstreamsctl("install", "--image", harness.Image, "--timeout", "90s"), 0, "every check has passed")
	wantNoInterruption(t, load.Stop(), 1)
	p.wantVerdict()

	p.system("scale", "deployment/coredns", "--replicas", "0")
	wantExit(t, p.Upstreamsctl("uninstall"), 0)
	wantSameObjects(t, p.policies(), "")
}

func TestPolicyInstallOnADaemonSet(t *testing.T) {
	p := patient{harness.New(t), t}
	manifest := harness.Manifest(harness.Kubeadm)
	strategy := manifest[strings.Index(manifest, "  replicas: 2"):strings.Index(manifest, "  selector:\n    matchLabels")]
	p.Apply(strings.NewReplacer("kind: Deployment", "kind: DaemonSet", strategy, "", "containerPort: 9153,", "containerPort: 9153, hostPort: 9153,").Replace(manifest))
	p.AwaitRollout(dnsNamespace, "daemonset/coredns")
	p.AwaitAnswer(harness.DNS, "", "")
	load := startLoad(t, p.Cluster, harness.DNS)
	first := startCtl(t, "install", "--image", harness.Image).until("replacing pod")
	p.Eventually("a pod to leave the Service", func() error { return p.readyCoreDNSPods(2) })
	first.kill()
	wantExit(t, p.Upstreamsctl("install", "--timeout", "90s"), 0, "every check has passed")
	wantNoInterruption(t, load.Stop(), 1)
	p.wantPods(harness.Image)
}

func TestPolicyPinsLeaveWhatTheyCannotRestart(t *testing.T) {
	p := patient{harness.New(t), t}
	p.Deploy(harness.K3s)
	wantExit(t, p.Upstreamsctl("install", "--image", harness.Image), 0)
	twice := strings.Replace(inheriting("DaemonSet", "a-twice", "", "hostNetwork: true"), "name: idle,", "name: idle, env: [{name: A, value: x}, {name: A, value: z}],", 1)
	p.Apply(twice)
	p.Apply(inheriting("Deployment", "held", "", "hostNetwork: true, nodeSelector: {kubernetes.io/hostname: node3}"))
	p.Apply(inheriting("DaemonSet", "plain", "", "hostNetwork: true"))
	for selector, pods := range map[string]int{"app=a-twice": 3, "app=held": 1, "app=plain": 3} {
		p.awaitWarned(selector, pods)
	}
	p.Kubectl("cordon", "node3")
	wantExit(t, p.Upstreamsctl("pin", "--all"), 1, "has the variable A twice", "held keeps its pods on nodes that are cordoned")
	p.wantPinnedPods("app=plain", 3, true)
	p.wantPinnedPods("app=held", 1, false)

	t.Log("A node's /etc/resolv.conf turns into a dangling link.")
	pods := p.Pods(monitoring, "app=plain")
	pod := pods[slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Spec.NodeName == "node3" })]
	p.Node(3).Link("/etc/resolv.conf", "../run/gone/resolv.conf")
	p.Kubectl("-n", monitoring, "delete", "pod", pod.Name)
	p.awaitFinding(check.StalePin, "cannot mount the node's /etc/resolv.conf")
}
