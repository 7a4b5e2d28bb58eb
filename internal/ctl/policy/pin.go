package policy

import (
	"fmt"
	"regexp"
	"strings"

	admission "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/coredns-upstreams/internal/ctl/manifest"
)

// Pins is the role of the one policy that pins the pods of all namespaces.
const Pins Role = "pins"

// ForPins gives the policy that does what manifest.Following does, to the pods that manifest.CannotFollow lets pass.
// A pod does not show its workload's annotations, so the policy names the workloads to skip.
func ForPins(skipped ...manifest.Ref) Policy {
	p := newPolicy(product+"."+string(Pins), Pins, newRule("", "pods", admission.Create), metav1.LabelSelector{}, metav1.LabelSelector{})
	p.Spec.ReinvocationPolicy = admission.IfNeededReinvocationPolicy // for the containers that a webhook adds
	const containers = "(object.spec.containers + object.spec.?initContainers.orValue([]))"
	pattern := func(r *regexp.Regexp) code { return quote(r.String()) }
	mounts := "c.?volumeMounts.orValue([]).exists(m, m.mountPath.matches(" + pattern(manifest.HidesResolvConf) + "))"
	follows := "object.spec.?volumes.orValue([]).exists(v, v.name == " + quote(manifest.FollowVolume) + ")"
	p.require("on-the-hosts-network", onHostNetwork)
	p.require("inherits-or-is-pinned", follows+` ||
object.spec.dnsPolicy in ["Default", "ClusterFirst"] && !has(object.spec.dnsConfig) &&
!`+containers+".exists(c,\n  "+mounts+")")
	p.require("not-static", "!object.metadata.?annotations["+quote(corev1.MirrorPodAnnotationKey)+"].hasValue()")
	p.require("not-skipped", "object.metadata.?annotations["+quote(manifest.SkipAnnotation)+`].orValue("") != "true"`)
	p.require("no-dns-server", "!"+containers+`.exists(c,
  [c.name, c.?image.orValue("")].exists(text, text.matches(`+pattern(manifest.DNSServerName)+`)) ||
  (c.?command.orValue([]) + c.?args.orValue([])).exists(text, text.matches(`+pattern(manifest.DNSServerArgument)+`)) ||
  c.?ports.orValue([]).exists(p, p.containerPort == 53))`)
	p.require("not-for-windows", `object.spec.?os.name.orValue("") != "windows" &&
object.spec.?nodeSelector["kubernetes.io/os"].orValue("") != "windows" &&
!object.spec.?securityContext.windowsOptions.hasValue() &&
!object.spec.containers.exists(c, c.?securityContext.windowsOptions.hasValue()) &&
!object.spec.?affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms.orValue([]).exists(term,
  term.?matchExpressions.orValue([]).exists(e, e.operator == "In" && "windows" in e.?values.orValue([])))`)
	if len(skipped) > 0 {
		p.require("of-no-skipped-workload", `!object.metadata.?ownerReferences.orValue([]).exists(owner,
  (request.namespace + "/" + owner.kind + "/" + owner.name).matches(`+quote(ownersPattern(skipped))+"))")
	}

	pinned := fieldsOf(manifest.Following(&corev1.PodSpec{Containers: make([]corev1.Container, 1)}))
	spec := map[string]any{"volumes": pinned["volumes"]}
	for _, key := range []string{"containers", "initContainers"} {
		container := map[string]any{"name": code("c.name"), "volumeMounts": pinned["containers"].([]any)[0].(map[string]any)["volumeMounts"]}
		spec[key] = code(fmt.Sprintf("object.spec.?%s.orValue([]).filter(c,\n  !%s\n).map(c, %s)", key, mounts, spell("Object.spec."+key, container)))
	}
	// Either mutation may fail and be ignored. The mounts do no harm alone, but the placeholder would.
	p.Spec.Mutations = []admission.Mutation{applying(map[string]any{"spec": spec}), patching(when(follows+" && !has(object.spec.dnsConfig)",
		operation("add", quote("/spec/dnsPolicy"), pinned["dnsPolicy"])+" +\n"+operation("add", quote("/spec/dnsConfig"), pinned["dnsConfig"])))}
	return p
}

// ownersPattern matches NAMESPACE/KIND/NAME of what owns the workloads' pods.
func ownersPattern(workloads []manifest.Ref) string {
	owners := items(workloads, func(w manifest.Ref) code {
		kind, suffix := w.Kind, ""
		if between, ok := map[string]string{"Deployment": "ReplicaSet", "CronJob": "Job"}[kind]; ok {
			kind, suffix = between, "-[^-]+"
		}
		return code(regexp.QuoteMeta(w.Namespace+"/"+kind+"/"+w.Name) + suffix)
	})
	return "^(" + strings.Join(owners, "|") + ")$"
}
