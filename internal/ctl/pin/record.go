package pin

import (
	"cmp"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/stored"
)

const (
	// recordAnnotation is on the workload, not on its pod template, so that a change to it alone restarts no pod.
	recordAnnotation = stored.PinAnnotation
	// recordFormat 2 has added Follows.
	recordFormat = 2
)

// podDNS is the part of a pod's spec that a pin changes.
type podDNS struct {
	Policy corev1.DNSPolicy     `json:"dnsPolicy"`
	Config *corev1.PodDNSConfig `json:"dnsConfig,omitempty"`
}

func nameserversOf(pod *corev1.PodSpec) []string {
	return cmp.Or(pod.DNSConfig, &corev1.PodDNSConfig{}).Nameservers
}

// record is what unpin needs. Every later release must read it.
type record struct {
	Format int                 `json:"format"`
	Before podDNS              `json:"before"`
	Pinned corev1.PodDNSConfig `json:"pinned"`
	// Follows says that the pin has mounted the node's file. Chosen says that the user gave its list.
	// A pin with neither has a list that an earlier release took from some nodes.
	Follows bool `json:"follows,omitempty"`
	Chosen  bool `json:"chosen,omitempty"`
	// Install names the record of the install whose --pin-all has made the pin, and whose uninstall takes it out.
	Install string `json:"install,omitempty"`
}

// recordOf gives nil for a workload that has none.
func recordOf(w cluster.Workload) (*record, error) {
	text, ok := w.Annotations[recordAnnotation]
	if !ok {
		return nil, nil
	}
	var r record
	switch err := json.Unmarshal([]byte(text), &r); {
	case r.Format > recordFormat:
		return nil, fmt.Errorf("its annotation %s has format %d, and this upstreamsctl knows only up to %d; use a newer one", recordAnnotation, r.Format, recordFormat)
	case err != nil:
		return nil, fmt.Errorf("its annotation %s is damaged: %w", recordAnnotation, err)
	case r.Format < 1 || r.Before.Policy == "":
		return nil, fmt.Errorf("its annotation %s is damaged: it has no format or no dnsPolicy", recordAnnotation)
	}
	return &r, nil
}

// text is the annotation's value in a patch, where nil takes it out.
func (r *record) text() *string {
	if r == nil {
		return nil
	}
	text, _ := json.Marshal(r) // only strings
	return new(string(text))
}

// holds reports whether a pod still has the dnsConfig that pin gave it, and hasMount whether it has the mount.
func (r *record) holds(pod *corev1.PodSpec) bool {
	return r != nil && equality.Semantic.DeepEqual(pod.DNSConfig, &r.Pinned)
}

func (r *record) hasMount(pod *corev1.PodSpec) bool {
	return r != nil && r.Follows && manifest.Follows(pod)
}

// without is a pod with the pin taken out. What others have set since then stays.
func (r *record) without(pod *corev1.PodSpec) *corev1.PodSpec {
	switch {
	case !r.holds(pod) && !r.hasMount(pod):
		return pod
	case !r.holds(pod):
		return manifest.WithDNS(pod, pod.DNSPolicy, pod.DNSConfig)
	case pod.DNSPolicy == corev1.DNSNone:
		return manifest.WithDNS(pod, r.Before.Policy, r.Before.Config)
	case r.Before.Policy == corev1.DNSNone: // its nameservers were an older pin
		return manifest.WithDNS(pod, pod.DNSPolicy, nil)
	default:
		return manifest.WithDNS(pod, pod.DNSPolicy, r.Before.Config)
	}
}
