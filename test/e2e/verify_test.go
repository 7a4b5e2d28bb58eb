//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/coredns-upstreams/test/e2e/harness"
)

// awaitFailures waits until exactly these checks fail, each with that text in its detail.
func awaitFailures(c *harness.Cluster, want map[string]string) {
	c.Eventually(fmt.Sprintf("verify to fail on %q", want), func() error {
		result := c.Run("", harness.UpstreamsctlPath(), "verify", "-o", "json", "--name", harness.FreshName())
		var report struct {
			Checks []struct {
				Check, Detail string
				OK            bool
			}
		}
		if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil {
			return err
		}
		failed := map[string]string{}
		for _, check := range report.Checks {
			if !check.OK {
				failed[check.Check] += check.Detail
			}
		}
		if !maps.EqualFunc(failed, want, strings.Contains) || result.Status != min(1, len(want)) {
			return fmt.Errorf("exit status %d, failing on %q", result.Status, failed)
		}
		return nil
	})
}

func TestVerifyFailsForTheRightReason(t *testing.T) {
	c := harness.New(t)
	stock := strings.Replace(quickManifest(harness.Kubeadm), "replicas: 2", "replicas: 1", 1)
	c.Apply(stock)
	c.AwaitRollout(dnsNamespace, "deployment/coredns")
	awaitFailures(c, map[string]string{"spec": "inherit the node's resolvers", "events": "DNSConfigForming: Nameserver limits"})
	wantExit(t, c.Upstreamsctl("install", "--image", harness.Image), 0)
	awaitFailures(c, nil)

	// Applying the stock manifest again, as kubespray does, undoes half of it. The saved options redo it.
	c.Apply(stock)
	c.AwaitRollout(dnsNamespace, "deployment/coredns")
	awaitFailures(c, map[string]string{"spec": "", "events": "DNSConfigForming"})
	wantExit(t, c.Upstreamsctl("install"), 0)
	metrics := c.Kubectl("get", "--raw", "/api/v1/namespaces/kube-system/pods/"+dnsPodNames(c)[0]+":9153/proxy/metrics")
	if !strings.Contains(metrics, "coredns_upstreams_active{") {
		t.Error("install has ended before the pod runs upstreams")
	}

	patch := func(object, operations string) {
		c.Kubectl("-n", dnsNamespace, "patch", object, "--type=json", "-p", "["+operations+"]")
	}
	set := func(object, path, value string) func() {
		return func() { patch(object, fmt.Sprintf(`{"op": "replace", "path": %q, "value": %s}`, path, value)) }
	}
	corefile, pod := liveCorefile(c), c.Pods(dnsNamespace, dnsPods)[0]
	edit := func(old, text string) func() {
		return func() {
			setLiveCorefile(c, strings.Replace(corefile, old, text, 1))
			c.Kubectl("-n", dnsNamespace, "annotate", "--overwrite", "pod", pod.Name, "refresh="+harness.FreshName())
		}
	}
	restore := edit("", "")
	resolvers := func(do func(*harness.Resolver)) func() {
		return func() {
			do(c.Resolver("192.0.2.51"))
			do(c.Resolver("192.0.2.52"))
		}
	}
	warn := func() {
		event := &corev1.Event{
			ObjectMeta: metav1.ObjectMeta{Name: "planted"}, Reason: "DNSConfigForming", Message: "planted", Type: corev1.EventTypeWarning,
			InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: dnsNamespace, Name: pod.Name, UID: pod.UID},
		}
		if _, err := c.Client().CoreV1().Events(dnsNamespace).Create(t.Context(), event, metav1.CreateOptions{}); err != nil {
			t.Fatal(err)
		}
	}
	const deployment, service = "deployment/coredns", "service/kube-dns"
	const checksum = "/metadata/annotations/coredns-upstreams~1format"
	ports := c.Kubectl("-n", dnsNamespace, "get", service, "-o", "jsonpath={.spec.ports}")
	upstreams := regexp.MustCompile(`forward \. [^}]*\}`).FindString(corefile)

	for _, fault := range []struct {
		plant, fix    func()
		check, detail string
	}{
		{set(deployment, "/spec/strategy/rollingUpdate/maxUnavailable", "1"), set(deployment, "/spec/strategy/rollingUpdate/maxUnavailable", "0"), "spec", "a rollout would drop queries"},
		{set("pod/"+pod.Name, checksum, `"older"`), set("pod/"+pod.Name, checksum, `"`+pod.Annotations["coredns-upstreams/format"]+`"`), "spec", "is from an older template"},
		{edit(upstreams, "forward . 192.0.2.51"), restore, "spec", "the Corefile does not run upstreams"},
		{warn, func() { c.Kubectl("-n", dnsNamespace, "delete", "event", "planted") }, "events", "DNSConfigForming: planted"},
		{edit("pods insecure", "namespaces kube-system"), restore, "internal-name", harness.InternalName + ": NXDOMAIN"},
		{resolvers((*harness.Resolver).Stop), resolvers((*harness.Resolver).Start), "external-name", "SERVFAIL"},
		{set(service, "/spec/ports/0/targetPort", `"dns-tcp"`), set(service, "/spec/ports", ports), "endpoints", "port 53 over UDP"},
		{set(service, "/spec/ports/1/targetPort", `"dns"`), set(service, "/spec/ports", ports), "endpoints", "port 53 over TCP"},
		{set(service, "/spec/selector/k8s-app", `"other"`), set(service, "/spec/selector/k8s-app", `"kube-dns"`), "endpoints", "no Service with port 53 selects its pods"},
	} {
		fault.plant()
		awaitFailures(c, map[string]string{fault.check: fault.detail})
		fault.fix()
		awaitFailures(c, nil)
	}
	if now := dnsPodNames(c); !slices.Equal(now, []string{pod.Name}) {
		t.Errorf("the faults were to leave the pod %s alone, and there are %v", pod.Name, now)
	}

	// A port on which nothing listens, and then no pod at all.
	set(service, "/spec/ports/1/targetPort", "5353")()
	awaitFailures(c, map[string]string{"internal-name": "connection refused", "external-name": "connection refused"})
	c.Kubectl("-n", dnsNamespace, "scale", deployment, "--replicas=0")
	awaitFailures(c, map[string]string{"spec": "it has no pod", "endpoints": "over UDP or TCP"})
}
