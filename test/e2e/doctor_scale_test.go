//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"example.com/coredns-upstreams/internal/ctl/check"
	"example.com/coredns-upstreams/test/e2e/harness"
	"example.com/coredns-upstreams/test/lab"
)

// The time is logged, not asserted: it depends on the machine.
func TestDoctorPagesThrough5000Pods(t *testing.T) {
	const pods, warnedOneIn, pageSize = 5000, 10, 500
	p := admitPatched(t)
	config := p.RESTConfig()
	config.QPS, config.ContentType = -1, "application/vnd.kubernetes.protobuf"
	api := kubernetes.NewForConfigOrDie(config).CoreV1()
	eachPod := func(do func(i int, name string) error) {
		var group errgroup.Group
		group.SetLimit(32)
		for i := range pods {
			group.Go(func() error { return do(i, fmt.Sprintf("idle-%d", i)) })
		}
		if err := group.Wait(); err != nil {
			t.Fatal(err)
		}
	}
	ctx := t.Context()
	// The harness would delete them one by one, and run out of patience.
	defer eachPod(func(_ int, name string) error { return api.Pods("default").Delete(ctx, name, metav1.DeleteOptions{}) })
	eachPod(func(i int, name string) error {
		meta := metav1.ObjectMeta{Name: name}
		spec := corev1.PodSpec{SchedulerName: "none", HostNetwork: true, Containers: []corev1.Container{{Name: "idle", Image: harness.ClientImage}}}
		pod, err := api.Pods("default").Create(ctx, &corev1.Pod{ObjectMeta: meta, Spec: spec}, metav1.CreateOptions{})
		if err != nil || i%warnedOneIn != 0 {
			return err
		}
		_, err = api.Events("default").Create(ctx, &corev1.Event{
			ObjectMeta: meta, Reason: "DNSConfigForming", Message: "the applied nameserver line is: 192.0.2.51",
			InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: pod.Namespace, Name: name, UID: pod.UID},
		}, metav1.CreateOptions{})
		return err
	})

	before, start := podListRequests(t, p.Cluster), time.Now()
	findings := p.findings()
	took, pages := time.Since(start), podListRequests(t, p.Cluster)-before
	t.Logf("doctor read %d pods in %v pages, and took %v", pods, pages, took.Round(time.Millisecond))
	warned := slices.DeleteFunc(findings, func(f check.Finding) bool { return f.Check != "dns-config-forming" })
	if len(warned) != pods/warnedOneIn || pages < pods/pageSize {
		t.Errorf("%d findings from %v pages, want %d from at least %d", len(warned), pages, pods/warnedOneIn, pods/pageSize)
	}

	start = time.Now()
	plan := p.pinPlan()
	t.Logf("pin --all --dry-run took %v", time.Since(start).Round(time.Millisecond))
	if len(plan) != pods/warnedOneIn {
		t.Errorf("pin --all names %d workloads, want %d", len(plan), pods/warnedOneIn)
	}
}

var podLists = regexp.MustCompile(`^apiserver_request_total\{.*resource="pods",scope="cluster",.*verb="LIST".* (\S+)`)

func podListRequests(t *testing.T, c *harness.Cluster) (count float64) {
	for line := range strings.Lines(c.Kubectl("get", "--raw", "/metrics")) {
		if found := podLists.FindStringSubmatch(line); found != nil {
			n, err := strconv.ParseFloat(found[1], 64)
			lab.Must(t, err)
			count += n
		}
	}
	return count
}
