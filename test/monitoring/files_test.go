//go:build netns

package monitoring

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"example.com/coredns-upstreams/test/lab"
)

func TestAlertsFireAndStayQuiet(t *testing.T) {
	lab.Need(t, "promtool")
	lab.Run(t, "promtool", "test", "rules", "testdata/alerts_test.yaml")
}

func TestPrometheusRuleHoldsTheRuleFile(t *testing.T) {
	if !reflect.DeepEqual(load[struct{ Spec any }](t, "prometheusrule.yaml").Spec, load[any](t, "alerts.yaml")) {
		t.Error("the spec of prometheusrule.yaml is not alerts.yaml")
	}
}

func TestPodMonitorFindsEachCoreDNS(t *testing.T) {
	monitor := load[struct {
		Spec struct {
			Selector            metav1.LabelSelector
			PodMetricsEndpoints []struct{ Port string }
		}
	}](t, "podmonitor.yaml").Spec
	selector, err := metav1.LabelSelectorAsSelector(&monitor.Selector)
	lab.Must(t, err)
	isScraped := func(port corev1.ContainerPort) bool {
		return port.ContainerPort == 9153 && slices.Contains(monitor.PodMetricsEndpoints, struct{ Port string }{port.Name})
	}
	for style, want := range map[string]int{"k3s": 1, "kubeadm": 1, "kubespray-dual": 2, "node-exporter": 0} {
		text, err := os.ReadFile("../e2e/harness/manifests/" + style + ".yaml")
		lab.Must(t, err)
		found := 0
		for document := range strings.SplitSeq(string(text), "\n---\n") {
			var workload appsv1.Deployment
			lab.Must(t, yaml.Unmarshal([]byte(document), &workload))
			if pod := workload.Spec.Template; selector.Matches(labels.Set(pod.Labels)) && slices.ContainsFunc(pod.Spec.Containers[0].Ports, isScraped) {
				found++
			}
		}
		if found != want {
			t.Errorf("%s: scrapes %d workloads, want %d", style, found, want)
		}
	}
}
