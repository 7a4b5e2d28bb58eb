package pin

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
)

// warned adds a pod about which kubelet has warned.
func (inv *Inventory) warned(pod corev1.Pod, kept string) {
	pod.Namespace, pod.UID = "apps", types.UID(fmt.Sprint(len(inv.Pods)))
	inv.Pods, inv.Warnings[pod.UID] = append(inv.Pods, pod), "the applied nameserver line is: "+kept
}

func TestWarnedPodsAreGroupedByWhatMakesThem(t *testing.T) {
	inv := site(t, "", "hostNetwork: true")
	web, backup := inv.Everywhere[0], inv.Everywhere[0]
	web.Kind, web.Name, backup.Kind, backup.Name = cluster.KindDeployment, "web", cluster.KindCronJob, "backup"
	inv.Everywhere = []cluster.Workload{web, backup}
	ownedBy := func(kind, name string) []metav1.OwnerReference {
		return []metav1.OwnerReference{{Kind: kind, Name: name, UID: "uid", Controller: new(true)}}
	}
	warn := func(node string, meta metav1.ObjectMeta) {
		inv.warned(corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{NodeName: node, HostNetwork: true}}, "192.0.2.1 192.0.2.2")
	}
	for _, node := range []string{"e", "d", "c", "b", "a", "a"} {
		warn(node, metav1.ObjectMeta{OwnerReferences: ownedBy("ReplicaSet", "web-5f"), Labels: map[string]string{"pod-template-hash": "5f"}})
	}
	for _, job := range []string{"backup-29979360", "backup-now", "report-20270101"} {
		warn("a", metav1.ObjectMeta{OwnerReferences: ownedBy("Job", job)})
	}
	warn("a", metav1.ObjectMeta{Name: "bare"})
	warn("a", metav1.ObjectMeta{Name: "etcd-a", OwnerReferences: ownedBy("Node", "a"), Annotations: map[string]string{corev1.MirrorPodAnnotationKey: "x"}})
	inv.warned(corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "own"}, Spec: corev1.PodSpec{
		DNSPolicy: corev1.DNSClusterFirst, DNSConfig: &corev1.PodDNSConfig{Nameservers: []string{"192.0.2.1", "192.0.2.2", "192.0.2.3"}},
	}}, "10.43.0.10 192.0.2.1 192.0.2.2")

	report, err := inv.findings()
	want := []string{
		"upstreamsctl pin --workload apps/cronjob/backup",
		"deployment/web in apps: Kubelet on a, b, c and 2 more raises",
		"job/backup-now",
		"job/report-20270101",
		"upstreamsctl pin FILE",
		"pod/etcd-a in apps: Kubelet on a raises DNSConfigForming: it passes on only three nameservers, 192.0.2.1 192.0.2.2. It is a static pod.",
		"kubectl -n apps get pod/own -o yaml",
	}
	if err != nil || !slices.EqualFunc(report.Remarks(), want, strings.Contains) {
		t.Errorf("%v, got\n%s", err, strings.Join(report.Remarks(), "\n"))
	}
}

func TestWarningsAreFoundWithoutTheRightToListWorkloads(t *testing.T) {
	inv := site(t, "", "hostNetwork: true").run("a", three)
	inv.Everywhere, inv.Unlisted = nil, errors.New("forbidden")
	report, err := inv.findings()
	if err != nil || !slices.EqualFunc(report.Remarks(), []string{"pin --workload apps/daemonset/x", "not checked: forbidden"}, strings.Contains) {
		t.Errorf("got %q, %v", report.Remarks(), err)
	}
}

func TestAnUninstallTakesOutOnlyThePinsOfItsInstall(t *testing.T) {
	for pinnedBy, want := range map[string]int{"ours": 1, "another": 0, "": 0} {
		inv := site(t, "", "hostNetwork: true")
		inv.run("a", "192.0.2.1 192.0.2.2 192.0.2.3")
		plan, err := inv.PlanPins(Options{Install: pinnedBy})
		inv.carryOut(t, plan, err)
		plan, err = inv.PlanPins(Options{Resolvers: manifest.Resolvers{Nameservers: addresses("192.0.2.9")}})
		inv.carryOut(t, plan, err) // a refresh keeps the mark
		if plan, err = inv.PlanUnpins(Options{Install: "ours"}); err != nil || len(plan.Items) != want || len(plan.Notes) != 1-want {
			t.Errorf("pinned by %q: got %+v, %v", pinnedBy, plan, err)
		}
	}
}
