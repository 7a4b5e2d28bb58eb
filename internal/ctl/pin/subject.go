package pin

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
)

// subject is something that makes pods.
type subject struct {
	Ref
	// workload is nil where the pods cannot be changed in place.
	workload *cluster.Workload
	spec     *corev1.PodSpec
	warned   []*corev1.Pod
	// admitted are the pods that have a pin which their template lacks.
	admitted []*corev1.Pod
	runsOn   map[string]bool
	record   *record
	// badRecord is why the record cannot be read.
	badRecord error
}

// subjects lists every workload, and whatever else has made a warned pod, in the order of their names.
func (inv *Inventory) subjects() []*subject {
	byRef := map[Ref]*subject{}
	for i := range inv.Everywhere {
		if w := &inv.Everywhere[i]; w.DeletionTimestamp == nil {
			s := &subject{Ref: refOf(*w), workload: w, spec: &w.Template.Spec, runsOn: map[string]bool{}}
			s.record, s.badRecord = recordOf(*w)
			byRef[s.Ref] = s
		}
	}
	jobOwners := map[types.UID]*metav1.OwnerReference{}
	for i, job := range inv.Jobs {
		jobOwners[job.UID] = metav1.GetControllerOf(&inv.Jobs[i])
	}
	for i := range inv.Pods {
		pod := &inv.Pods[i]
		ref, warned := makerOf(pod, jobOwners), inv.warning(pod) != ""
		if warned && byRef[ref] == nil {
			byRef[ref] = &subject{Ref: ref, spec: &pod.Spec, runsOn: map[string]bool{}}
		}
		if s := byRef[ref]; s != nil && pod.DeletionTimestamp == nil {
			if s.runsOn[pod.Spec.NodeName] = true; warned {
				s.warned = append(s.warned, pod)
			}
			if manifest.Follows(&pod.Spec) && !manifest.Follows(s.spec) {
				s.admitted = append(s.admitted, pod)
			}
		}
	}
	return slices.SortedFunc(maps.Values(byRef), func(a, b *subject) int { return strings.Compare(a.String(), b.String()) })
}

func (s *subject) pinned() bool { return s.spec.DNSPolicy == corev1.DNSNone }

// ours reports whether the subject has the pin that a Pinner gave it.
func (s *subject) ours() bool { return s.pinned() && s.record.holds(dnsOf(s.spec)) }

// hasOldList reports whether its pin is a list that an earlier release took from some nodes.
func (s *subject) hasOldList() bool { return s.ours() && !s.record.Follows && !s.record.Chosen }

// hasMount reports whether the subject has the mount that a Pinner gave it.
func (s *subject) hasMount() bool {
	return s.record != nil && s.record.Follows && manifest.Follows(s.spec)
}

// unpinned is its pod without our pin.
func (s *subject) unpinned() *corev1.PodSpec {
	if !s.hasMount() && !s.record.holds(dnsOf(s.spec)) {
		return s.spec
	}
	before := s.record.without(dnsOf(s.spec))
	return manifest.WithDNS(s.spec, before.Policy, before.Config)
}

// outgrewPin reports whether our pin keeps the subject from the resolvers that it has asked for since, as after it
// has left the host's network.
func (s *subject) outgrewPin() bool {
	unpinned, holds := s.unpinned(), s.record.holds(dnsOf(s.spec))
	return !s.installed() && !s.skipped() &&
		(s.hasMount() && !holds || holds && unpinned.DNSPolicy != corev1.DNSNone && !manifest.InheritsResolvers(unpinned))
}

// installed reports whether it is a CoreDNS whose pin belongs to an install.
func (s *subject) installed() bool {
	return s.workload != nil && s.workload.Template.Annotations[manifest.FormatAnnotation] != "" && s.pinned()
}

func (s *subject) skipped() bool {
	return s.workload != nil && (s.workload.Annotations[manifest.SkipAnnotation] == "true" || s.workload.Template.Annotations[manifest.SkipAnnotation] == "true")
}

func (s *subject) warnedNodes() []string {
	nodes := map[string]bool{}
	for _, pod := range s.warned {
		nodes[pod.Spec.NodeName] = true
	}
	return sortedKeys(nodes)
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
