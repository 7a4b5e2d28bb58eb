package cluster

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// with adds a Deployment on a ConfigMap, and its Service.
func (all candidates) with(name, configMap, directive, service, label, ip string) candidates {
	w := Workload{Kind: KindDeployment, ObjectMeta: metav1.ObjectMeta{Name: name}}
	w.Template.Labels = map[string]string{"app": name}
	w.Template.Spec = corev1.PodSpec{
		Containers: []corev1.Container{{Name: "coredns", Args: []string{"-conf", "/c/Corefile"}, VolumeMounts: []corev1.VolumeMount{{Name: "c", MountPath: "/c"}}}},
		Volumes: []corev1.Volume{{Name: "c", VolumeSource: corev1.VolumeSource{
			ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: configMap}},
		}}},
	}
	all = all.withKey(configMap, "Corefile", ". {\n"+directive+"\n}\n")
	all.Workloads = append([]Workload{w}, all.Workloads...)
	all.Services = append([]corev1.Service{{
		ObjectMeta: metav1.ObjectMeta{Name: service, Labels: map[string]string{"k8s-app": label}},
		Spec:       corev1.ServiceSpec{ClusterIP: ip, Selector: w.Template.Labels, Ports: []corev1.ServicePort{{Port: DNSPort}}},
	}}, all.Services...)
	return all
}

func (all candidates) withKey(configMap, key, text string) candidates {
	all.ConfigMaps = append([]corev1.ConfigMap{{ObjectMeta: metav1.ObjectMeta{Name: configMap}, Data: map[string]string{key: text}}}, all.ConfigMaps...)
	return all
}

func TestChoose(t *testing.T) {
	const own, other = DefaultRecordName, DefaultRecordName + ".edge-config"
	edge := candidates{}.with("edge", "edge-config", "whoami", "edge", "edge", "203.0.113.99")
	kubeadm := edge.with("coredns", "coredns", "kubernetes", "kube-dns", "kube-dns", "203.0.113.10")
	dual := edge.with("secondary", "coredns", "kubernetes", "secondary", "kube-dns-secondary", "203.0.113.11").
		with("coredns", "coredns", "kubernetes", "coredns", "kube-dns", "203.0.113.10")
	nothingTells := edge.with("coredns", "coredns", "whoami", "coredns", "coredns", "203.0.113.10")
	both := kubeadm.withKey(own, RecordKey, `{"changes": [{"kind": "Deployment", "name": "coredns"}], "pending": {"changes": [{"kind": "Deployment", "name": "edge"}]}}`)

	for name, test := range map[string]struct {
		all                          candidates
		flag, kubelet, want, wantsIn string
	}{
		"the only one":           {edge, "", "", "edge", own},
		"by the Service's name":  {kubeadm, "", "", "coredns", own},
		"behind a node cache":    {kubeadm, "", "169.254.25.10", "coredns", own},
		"kubelet knows best":     {kubeadm, "", "203.0.113.99", "edge", own},
		"kubespray's dual":       {dual, "", "", "coredns secondary", own},
		"one of the dual":        {dual, "secondary", "", "coredns secondary", own},
		"by the Corefile":        {edge.with("coredns", "coredns", "kubernetes", "coredns", "coredns", "203.0.113.10"), "", "", "coredns", own},
		"nothing tells":          {nothingTells, "", "", "coredns edge", own},
		"nothing but the flag":   {nothingTells, "edge", "", "edge", own},
		"another":                {kubeadm, "edge", "", "edge", other},
		"another, with its kind": {kubeadm, "deployment/edge", "", "edge", other},
		"the same, by name":      {kubeadm, "coredns", "", "coredns", own},
		"installed together":     {both, "", "", "coredns edge", own},
		"one of those":           {both, "edge", "", "coredns edge", own},
	} {
		chosen, record, err := test.all.choose(test.flag, func() []netip.Addr { return []netip.Addr{AddressIn(test.kubelet)} })
		if got := strings.ReplaceAll(strings.Trim(fmt.Sprint(chosen), "[]"), "deployment/", ""); err != nil || got != test.want || record != test.wantsIn {
			t.Errorf("%s: got %s in %s, %v; want %s in %s", name, got, record, err, test.want, test.wantsIn)
		}
	}
	if _, _, err := kubeadm.choose("nope", func() []netip.Addr { return nil }); err == nil || !strings.Contains(err.Error(), "deployment/edge") {
		t.Errorf("an unknown name: got %v", err)
	}
}
