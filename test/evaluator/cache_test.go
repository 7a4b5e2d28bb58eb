package evaluator

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/policy"
)

func TestThePolicyAndPatchMakeTheSameCache(t *testing.T) {
	podOf := func(workload *manifest.Object) *corev1.Pod {
		template, err := workload.PodTemplate()
		must(t, err)
		template.Namespace = workload.GetNamespace()
		return &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	}
	for _, shape := range []string{"kubernetes", "kubespray", "rke2"} {
		stock := read(t, "../../internal/ctl/manifest/testdata/caches/"+shape+".yaml")
		patched, err := manifest.PatchCaches(stock, usual())
		must(t, err)
		policies, err := policy.For(patched)
		must(t, err)
		for i, workload := range stock.Objects()[1:] { // after the ConfigMap
			want := podOf(patched.Objects()[i+1])
			want.Annotations[policy.MarkAnnotation] = policies[i].Mark()
			wantSame(t, admit(t, policies, "pods", podOf(workload)), want)
		}
	}
}
