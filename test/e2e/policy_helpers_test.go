//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/policy"
	"example.com/coredns-upstreams/test/e2e/harness"
	"example.com/coredns-upstreams/test/lab"
)

// nextImage is ours under another name, for an upgrade.
const nextImage = "localhost/coredns-upstreams:next"

func (p patient) policies() string {
	return p.Kubectl("get", "mutatingadmissionpolicies,mutatingadmissionpolicybindings", "-o", `jsonpath={range .items[*]}{.metadata.name} {.spec}{"\n"}{end}`)
}

// ownersObjects are the Deployment and the Corefile, which the policy leaves alone.
func (p patient) ownersObjects() string {
	return p.Kubectl("-n", dnsNamespace, "get", "deployment/coredns", "configmap/coredns", "-o", `jsonpath={range .items[*]}{.spec} {.data}{"\n"}{end}`)
}

// wantPods wants the Deployment's pods to have that image, and no trial or retired pod beside them.
func (p patient) wantPods(image string) {
	p.t.Helper()
	if left := slices.Concat(p.Pods(dnsNamespace, policy.TrialLabel), p.Pods(dnsNamespace, "coredns-upstreams/retiring")); len(left) > 0 {
		p.t.Errorf("pod %s is left over", left[0].Name)
	}
	pods := p.Pods(dnsNamespace, dnsPods)
	if len(pods) == 0 || slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Spec.Containers[0].Image != image }) {
		p.t.Errorf("want %s in\n%s", image, p.Kubectl("-n", dnsNamespace, "get", "pods", "-o", "jsonpath={..image}"))
	}
}

// wantStock is for after an uninstall.
func (p patient) wantStock(objects string) {
	p.t.Helper()
	wantSameObjects(p.t, dnsObjects(p.Cluster)+p.policies(), objects)
	p.AwaitAnswer(harness.DNS, "", "")
}

// watchNewPods returns a function that gives the images of the pods that were created since, trials aside.
func (p patient) watchNewPods() (images func() []string) {
	p.t.Helper()
	pods, options := p.Client().CoreV1().Pods(dnsNamespace), metav1.ListOptions{LabelSelector: dnsPods + ",!" + policy.TrialLabel}
	list, err := pods.List(p.t.Context(), options)
	lab.Must(p.t, err)
	options.ResourceVersion = list.ResourceVersion
	watch, err := pods.Watch(p.t.Context(), options)
	lab.Must(p.t, err)
	var seen []string
	var watching sync.WaitGroup
	watching.Go(func() {
		for event := range watch.ResultChan() {
			if pod, ok := event.Object.(*corev1.Pod); ok && event.Type == "ADDED" {
				seen = append(seen, pod.Spec.Containers[0].Image)
			}
		}
	})
	return func() []string {
		watch.Stop()
		watching.Wait()
		return slices.Compact(slices.Sorted(slices.Values(seen)))
	}
}

// awaitNextPod waits until a dry run shows that the API server has taken up a change of policies.
func (p patient) awaitNextPod(image string) {
	p.t.Helper()
	p.Eventually("a new pod to get "+image, func() error {
		got := p.Kubectl("-n", dnsNamespace, "run", "coredns", "--image", harness.StockImage, "--labels", dnsPods, "--dry-run=server", "-o", "jsonpath={..image}")
		if got != image {
			return fmt.Errorf("it gets %s", got)
		}
		return nil
	})
}

func (p patient) restartCoreDNS() {
	p.t.Helper()
	p.system("rollout", "restart", "deployment/coredns")
	p.AwaitRollout(dnsNamespace, "deployment/coredns")
}

func (p patient) wantVerdict() {
	p.t.Helper()
	p.AwaitAnswer(harness.DNS, "", "")
	wantExit(p.t, p.Upstreamsctl("verify"), 0)
	if warned := p.Warned(dnsNamespace, dnsPods); len(warned) > 0 {
		p.t.Errorf("kubelet warns about %v", warned)
	}
}

func (p patient) readyCoreDNSPods(want int) error {
	if ready := slices.DeleteFunc(p.Pods(dnsNamespace, dnsPods), func(pod corev1.Pod) bool { return !cluster.PodReady(&pod) }); len(ready) != want {
		return fmt.Errorf("%d are ready", len(ready))
	}
	return nil
}
