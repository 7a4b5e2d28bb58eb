package evaluator

import (
	"fmt"
	"os"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/policy"
)

func podFrom(t *testing.T, metadata, spec string) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{Spec: corev1.PodSpec{DNSPolicy: corev1.DNSClusterFirst, Containers: []corev1.Container{{Name: "a", Image: "a"}}}}
	must(t, yaml.Unmarshal(fmt.Appendf(nil, "{metadata: {namespace: apps, %s}, spec: {%s}}", metadata, spec), pod))
	return pod
}

func wantPinned(t *testing.T, pins policy.Policy, pod *corev1.Pod, pinned bool) {
	t.Helper()
	want := pod.DeepCopy()
	if pinned {
		want.Spec = *manifest.Following(&pod.Spec)
	}
	got := admit(t, policy.Set{pins}, "pods", pod)
	got.TypeMeta = want.TypeMeta
	wantSame(t, got, want)
}

func TestThePolicyAndPinMakeTheSamePod(t *testing.T) {
	const host = "hostNetwork: true, "
	const affinity = host + "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{}, {matchExpressions: [%s]}]}}}"
	pinned := []string{
		host, host + "dnsPolicy: Default", host + "os: {name: linux}, nodeSelector: {kubernetes.io/os: linux}, securityContext: {runAsUser: 1}",
		host + "initContainers: [{name: z}, {name: b}], containers: [{name: z, args: [-v]}, {name: b, ports: [{containerPort: 9153}]}]",
		host + "volumes: [{name: v}], containers: [{name: a, image: dns.example/a, volumeMounts: [{name: v, mountPath: /etc/a}, {name: v, mountPath: /host/etc}]}]",
		fmt.Sprintf(affinity, "{key: kubernetes.io/os, operator: NotIn, values: [windows]}, {key: a, operator: Exists}"),
	}
	left := []string{
		"", "dnsPolicy: Default", host + "dnsPolicy: ClusterFirstWithHostNet", host + "dnsConfig: {}",
		host + "dnsPolicy: None, dnsConfig: {nameservers: [192.0.2.1]}",
		host + "containers: [{name: a}, {name: b, volumeMounts: [{name: v, mountPath: /etc/}]}]",
		host + "initContainers: [{name: b, volumeMounts: [{name: v, mountPath: /etc/resolv.conf}]}]",
		host + "containers: [{name: a, ports: [{containerPort: 53}]}]", host + "containers: [{name: node-cache}]",
		host + "containers: [{name: a, image: 'registry.example/coredns:1'}]", host + "initContainers: [{name: b, command: [/b, -localip]}]",
		host + "containers: [{name: a, args: [-conf, /Corefile]}]",
		host + "os: {name: windows}", host + "nodeSelector: {kubernetes.io/os: windows}", host + "securityContext: {windowsOptions: {hostProcess: true}}",
		host + "containers: [{name: a, securityContext: {windowsOptions: {hostProcess: true}}}]",
		fmt.Sprintf(affinity, "{key: kubernetes.io/os, operator: In, values: [windows]}"),
	}
	for _, spec := range slices.Concat(pinned, left) {
		t.Run(spec, func(t *testing.T) {
			pod, want := podFrom(t, "", spec), slices.Contains(pinned, spec)
			if got := manifest.InheritsResolvers(&pod.Spec) && manifest.CannotFollow(&pod.Spec) == ""; got != want {
				t.Errorf("pin would pin it: %v", got)
			}
			wantPinned(t, policy.ForPins(), pod, want)
		})
	}
}

func TestThePolicyPinsARealNodeExporter(t *testing.T) {
	if os.Getenv("SAMPLES") == "" {
		t.Skip("SAMPLES is not set")
	}
	objects := read(t, os.Getenv("SAMPLES")+"/manifests/node-exporter.yaml").Objects()
	template, err := objects[slices.IndexFunc(objects, func(o *manifest.Object) bool { return o.GetKind() == "DaemonSet" })].PodTemplate()
	must(t, err)
	template.Spec.DNSPolicy = corev1.DNSClusterFirst
	wantPinned(t, policy.ForPins(), &corev1.Pod{Spec: template.Spec}, true)
}

func TestAContainerThatIsAddedLaterGetsThePinToo(t *testing.T) {
	pod := admit(t, policy.Set{policy.ForPins()}, "pods", podFrom(t, "", "hostNetwork: true"))
	pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "added"},
		corev1.Container{Name: "own", VolumeMounts: []corev1.VolumeMount{{Name: "v", MountPath: "/etc/resolv.conf"}}})
	wantPinned(t, policy.ForPins(), pod, true)
}

func TestThePolicySkips(t *testing.T) {
	pins := policy.ForPins(manifest.Ref{Kind: "Deployment", Namespace: "apps", Name: "a.b"}, manifest.Ref{Kind: "CronJob", Namespace: "apps", Name: "c"},
		manifest.Ref{Kind: "DaemonSet", Namespace: "apps", Name: `d"\`}, manifest.Ref{Kind: "DaemonSet", Namespace: "other", Name: "e"})
	for metadata, pinned := range map[string]bool{
		"annotations: {kubernetes.io/config.mirror: x}":         false,
		`annotations: {coredns-upstreams/skip-pin: "true"}`:     false,
		`annotations: {coredns-upstreams/skip-pin: "false"}`:    true,
		"ownerReferences: [{kind: ReplicaSet, name: a.b-5f}]":   false,
		"ownerReferences: [{kind: ReplicaSet, name: a.b-c-5f}]": true,
		"ownerReferences: [{kind: ReplicaSet, name: a-b-5f}]":   true,
		"ownerReferences: [{kind: Job, name: c-29000000}]":      false,
		`ownerReferences: [{kind: DaemonSet, name: 'd"\'}]`:     false,
		"ownerReferences: [{kind: DaemonSet, name: e}]":         true,
	} {
		t.Run(metadata, func(t *testing.T) { wantPinned(t, pins, podFrom(t, metadata, "hostNetwork: true"), pinned) })
	}
}
