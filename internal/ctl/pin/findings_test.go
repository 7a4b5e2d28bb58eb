package pin

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

// warned adds a pod about which kubelet has warned.
func (inv *Inventory) warned(pod corev1.Pod, kept string) {
	pod.Namespace, pod.UID = "apps", types.UID(fmt.Sprint(len(inv.Pods)))
	inv.Pods, inv.Warnings[pod.UID] = append(inv.Pods, pod), "the applied nameserver line is: "+kept
}

func TestWarnedPodsAreGroupedByWhatMakesThem(t *testing.T) {
	inv := &Inventory{Snapshot: snapshot.Snapshot{Warnings: map[types.UID]string{}}, Unlisted: errors.New("forbidden")}
	ownedBy := func(kind, name string) []metav1.OwnerReference {
		return []metav1.OwnerReference{{Kind: kind, Name: name, UID: "uid", Controller: new(true)}}
	}
	warn := func(node string, meta metav1.ObjectMeta) {
		inv.warned(corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{NodeName: node, HostNetwork: true}}, "192.0.2.1 192.0.2.2")
	}
	for _, node := range []string{"e", "d", "c", "b", "a", "a"} {
		warn(node, metav1.ObjectMeta{OwnerReferences: ownedBy("ReplicaSet", "web-5f"), Labels: map[string]string{"pod-template-hash": "5f"}})
	}
	warn("a", metav1.ObjectMeta{OwnerReferences: ownedBy("Job", "backup-1")})
	inv.Jobs = []batchv1.Job{{ObjectMeta: metav1.ObjectMeta{UID: "uid", OwnerReferences: ownedBy("CronJob", "backup")}}}
	warn("a", metav1.ObjectMeta{Name: "bare"})
	warn("a", metav1.ObjectMeta{Name: "etcd-a", OwnerReferences: ownedBy("Node", "a"), Annotations: map[string]string{corev1.MirrorPodAnnotationKey: "x"}})
	inv.warned(corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "own"}, Spec: corev1.PodSpec{
		DNSPolicy: corev1.DNSClusterFirst, DNSConfig: &corev1.PodDNSConfig{Nameservers: []string{"192.0.2.1", "192.0.2.2", "192.0.2.3"}},
	}}, "10.43.0.10 192.0.2.1 192.0.2.2")

	report, err := inv.findings()
	want := []string{
		"upstreamsctl pin --workload apps/cronjob/backup",
		"deployment/web in apps: Kubelet on a, b, c and 2 more raises",
		"upstreamsctl pin FILE",
		"pod/etcd-a in apps: Kubelet on a raises DNSConfigForming: it passes on only three nameservers, 192.0.2.1 192.0.2.2. It is a static pod.",
		"kubectl -n apps get pod/own -o yaml",
	}
	if err != nil || len(report.Notes) != 1 || !slices.EqualFunc(report.Remarks()[:len(report.Findings)], want, strings.Contains) {
		t.Errorf("%v, got\n%s", err, strings.Join(report.Remarks(), "\n"))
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
