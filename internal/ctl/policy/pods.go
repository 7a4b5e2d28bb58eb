package policy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	admission "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"example.com/coredns-upstreams/internal/ctl/manifest"
)

const (
	// MarkAnnotation is on a policy and on the pods that it has made, and tells its versions apart.
	MarkAnnotation = "coredns-upstreams/policy"
	// ReplacedAnnotation is the image that a pod would have had without the policy.
	ReplacedAnnotation = "coredns-upstreams/replaced-image"
	// DrainSeconds is how long a pod goes on answering after it has left the Service.
	DrainSeconds = 10

	// patchAnnotation says what a policy does as a strategic merge, for readers that know no CEL.
	patchAnnotation = "coredns-upstreams/patch"
	// partial marks a pod between the two mutations. Either may fail and be ignored.
	partial = "partial"

	onHostNetwork code = "has(object.spec.hostNetwork) && object.spec.hostNetwork"
)

// ForPods gives the policy that puts into each pod of a workload what patch has put into its template.
// The workload may have been patched before.
func ForPods(patched *manifest.Object) (Policy, error) {
	template, err := patched.PodTemplate()
	var selector metav1.LabelSelector
	if err == nil {
		err = patched.Decode(&selector, "spec", "selector")
	}
	if err != nil {
		return Policy{}, err
	}
	if len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		return Policy{}, patched.Errorf("it has no selector, by which a policy would know its pods")
	}
	p := newPolicy(nameFor(Pods, namespaceOf(patched), patched.GetName()), Pods, newRule("", "pods", admission.Create), inNamespaceOf(patched), selector)
	ours := oursOf(template)
	text, err := json.Marshal(ours)
	mark := checksum([]any{format, ours})
	p.Annotations[patchAnnotation], p.Annotations[MarkAnnotation] = string(text), mark

	// What merges by name goes into an apply configuration, which may hold no other kind of list.
	annotations := map[string]any{MarkAnnotation: partial}
	for key, value := range ours.Annotations {
		annotations[key] = value
	}
	spec, markPath := fieldsOf(&ours.Spec), quote("/metadata/annotations/"+strings.ReplaceAll(MarkAnnotation, "/", "~1"))
	merged := map[string]any{}
	if volumes, ok := spec["volumes"]; ok {
		merged["volumes"] = volumes
	}
	patches := []code{operation("test", markPath, partial)}
	for _, key := range []string{"dnsConfig", "dnsPolicy"} {
		if value, ok := spec[key]; ok { // a pod that has chosen its nameservers gets no warning, and keeps them
			patches = append(patches, when(`object.spec.dnsPolicy != "None"`, operation("add", quote("/spec/"+key), value)))
		}
	}
	if sidecars, ok := spec["initContainers"].([]any); ok {
		patches = append(patches, when("!has(object.spec.initContainers)", operation("add", quote("/spec/initContainers"), []any{})),
			operation("add", quote("/spec/initContainers/0"), sidecars[0]))
		p.require("on-the-hosts-network", onHostNetwork) // elsewhere the sidecar never passes its probe
		p.require("lacks-the-sidecar", "!object.spec.?initContainers.orValue([]).exists(c, c.name == "+quote(ours.Spec.InitContainers[0].Name)+")")
	}
	if containers := spec["containers"].([]any); len(containers) > 0 {
		delete(containers[0].(map[string]any), "resources") // always spelled, although empty
		merged["containers"], annotations[ReplacedAnnotation] = containers, code("string(variables.coredns.image)")
		patches = append(patches, p.fitToCoreDNS(ours.Spec.Containers[0])...)
	}
	p.Spec.Mutations = []admission.Mutation{
		applying(map[string]any{"metadata": map[string]any{"annotations": annotations}, "spec": merged}),
		patching(append(patches, operation("replace", markPath, mark))...),
	}
	return p, err
}

// fitToCoreDNS gives the changes that depend on what the container's owner has set, today or later.
func (p *Policy) fitToCoreDNS(container corev1.Container) []code {
	p.require("runs-coredns", "object.spec.containers.exists(c, c.name == "+quote(container.Name)+")")
	// A variable with both a value and a valueFrom is invalid.
	variables := "^(" + strings.Join(items(container.Env, func(v corev1.EnvVar) code { return code(regexp.QuoteMeta(v.Name)) }), "|") + ")$"
	p.require("takes-our-variables", "!object.spec.containers.exists(c, c.?env.orValue([]).exists(v, has(v.valueFrom) && v.name.matches("+quote(variables)+")))")
	p.Spec.Variables = []admission.Variable{
		{Name: "index", Expression: fmt.Sprintf("object.spec.containers.map(c, string(c.name)).indexOf(%s)", quote(container.Name))},
		{Name: "coredns", Expression: "object.spec.containers[variables.index]"},
		// A sleep that outlasts the grace period is invalid.
		{Name: "drain", Expression: fmt.Sprintf("[%d, int(object.spec.terminationGracePeriodSeconds) / 2].min()", DrainSeconds)},
	}
	at := func(field string) code { return `"/spec/containers/" + string(variables.index) + ` + quote(field) }
	return []code{
		when(`variables.coredns.?command[0].orValue("").matches("(^|/)coredns$")`, operation("replace", at("/command/0"), manifest.EntryPoint)),
		when("!has(variables.coredns.lifecycle)", operation("add", at("/lifecycle"), map[string]any{})),
		when("!variables.coredns.?lifecycle.preStop.hasValue()", operation("add", at("/lifecycle/preStop"), map[string]any{"sleep": map[string]any{"seconds": code("variables.drain")}})),
	}
}

// oursOf picks what patch sets in a template. All that it adds has a prefix of ours.
func oursOf(template corev1.PodTemplateSpec) (ours corev1.PodTemplateSpec) {
	pod := template.Spec.DeepCopy()
	foreign := func(name string) bool { return !strings.HasPrefix(name, manifest.VolumePrefix) }
	ours.Annotations = maps.Clone(template.Annotations)
	maps.DeleteFunc(ours.Annotations, func(key, _ string) bool {
		return !strings.HasPrefix(key, product+"/") || key == manifest.ChecksumAnnotation
	})
	if pod.DNSPolicy == corev1.DNSNone {
		ours.Spec.DNSPolicy, ours.Spec.DNSConfig = pod.DNSPolicy, pod.DNSConfig
	}
	ours.Spec.Volumes = slices.DeleteFunc(pod.Volumes, func(v corev1.Volume) bool { return foreign(v.Name) })
	ours.Spec.InitContainers = slices.DeleteFunc(pod.InitContainers, func(c corev1.Container) bool { return foreign(c.Name + "-") })
	ours.Spec.Containers = []corev1.Container{}
	if i, ok := manifest.CoreDNSContainer(pod); ok {
		c := pod.Containers[i]
		own := corev1.Container{Name: c.Name, Image: c.Image}
		own.Env = slices.DeleteFunc(c.Env, func(v corev1.EnvVar) bool { return !strings.HasPrefix(v.Name, "UPSTREAMS_") || v.ValueFrom != nil })
		own.VolumeMounts = slices.DeleteFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return foreign(m.Name) })
		if manifest.IsLocalImage(c.Image) && c.ImagePullPolicy != corev1.PullNever {
			own.ImagePullPolicy = corev1.PullIfNotPresent
		}
		ours.Spec.Containers = append(ours.Spec.Containers, own)
	}
	return ours
}

// Mark is what the policy's pods have in MarkAnnotation. It is empty for no policy, as it is on a stock pod.
func (p *Policy) Mark() string {
	if p == nil {
		return ""
	}
	return p.Annotations[MarkAnnotation]
}

// Admit gives a template as the policy leaves its pods, but for what depends on the owner's settings.
func (p *Policy) Admit(template corev1.PodTemplateSpec) (admitted corev1.PodTemplateSpec, err error) {
	if p == nil {
		return template, nil
	}
	if have := p.Annotations[manifest.FormatAnnotation]; have != format {
		return template, fmt.Errorf("the policy %s has the format %q, and this upstreamsctl knows only %q; use a newer one", p.Name, have, format)
	}
	text, err := json.Marshal(template)
	if err == nil {
		text, err = strategicpatch.StrategicMergePatch(text, []byte(p.Annotations[patchAnnotation]), template)
	}
	if err == nil {
		err = json.Unmarshal(text, &admitted)
	}
	if err != nil {
		return template, fmt.Errorf("the annotation %s of the policy %s: %w", patchAnnotation, p.Name, err)
	}
	if template.Spec.DNSPolicy == corev1.DNSNone {
		admitted.Spec.DNSConfig = template.Spec.DNSConfig
	}
	return admitted, nil
}

// namespaceOf allows for a manifest that leaves the namespace to kubectl.
func namespaceOf(workload *manifest.Object) string {
	return cmp.Or(workload.GetNamespace(), metav1.NamespaceSystem)
}

func inNamespaceOf(workload *manifest.Object) metav1.LabelSelector {
	return metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespaceOf(workload)}}
}
