package pin

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
)

// pinState says whose dnsPolicy None a subject has.
type pinState int

const (
	noPin       pinState = iota
	ourMount             // a Pinner gave it its node's file
	ourList              // a Pinner gave it a fixed list
	installsPin          // it is a CoreDNS with upstreams
	othersPin
)

// subject is something that makes pods.
type subject struct {
	Ref
	// workload is nil where the pods cannot be changed in place.
	workload *cluster.Workload
	state    pinState
	skipped  bool
	// spec is its pod, and unpinned is that without what is left of our pin.
	spec, unpinned *corev1.PodSpec
	record         *record
	// badRecord is why the record cannot be read.
	badRecord error

	warned []*corev1.Pod
	// admitted are the pods that have a pin which their template lacks.
	admitted []*corev1.Pod
	runsOn   map[string]bool
}

func newSubject(ref Ref, spec *corev1.PodSpec, w *cluster.Workload) *subject {
	s := &subject{Ref: ref, workload: w, spec: spec, runsOn: map[string]bool{}}
	if w != nil {
		s.skipped = w.Annotations[manifest.SkipAnnotation] == "true" || w.Template.Annotations[manifest.SkipAnnotation] == "true"
		s.record, s.badRecord = recordOf(*w)
	}
	s.unpinned = s.record.without(spec)
	switch {
	case spec.DNSPolicy != corev1.DNSNone:
		s.state = noPin
	case w != nil && w.Template.Annotations[manifest.FormatAnnotation] != "":
		s.state = installsPin
	case !s.record.holds(spec):
		s.state = othersPin
	case s.record.Follows:
		s.state = ourMount
	default:
		s.state = ourList
	}
	return s
}

// subjects lists every workload, and whatever else has made a warned pod, in the order of their names.
func (inv *Inventory) subjects() []*subject {
	byRef := map[Ref]*subject{}
	for _, w := range inv.Everywhere {
		if w.DeletionTimestamp == nil {
			byRef[refOf(w)] = newSubject(refOf(w), &w.Template.Spec, &w)
		}
	}
	for i := range inv.Pods {
		pod := &inv.Pods[i]
		ref, warned := makerOf(pod, byRef), inv.warning(pod) != ""
		if warned && byRef[ref] == nil {
			byRef[ref] = newSubject(ref, &pod.Spec, nil)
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

func (s *subject) ours() bool { return s.state == ourMount || s.state == ourList }

// outgrewPin reports whether our pin keeps the subject from the resolvers that it has asked for since, as after it
// has left the host's network.
func (s *subject) outgrewPin() bool {
	if !s.record.holds(s.spec) {
		return s.record.hasMount(s.spec)
	}
	return s.unpinned.DNSPolicy != corev1.DNSNone && !manifest.InheritsResolvers(s.unpinned)
}
