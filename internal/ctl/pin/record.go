package pin

import (
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"example.com/coredns-upstreams/internal/ctl/cluster"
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

func dnsOf(pod *corev1.PodSpec) podDNS { return podDNS{pod.DNSPolicy, pod.DNSConfig} }

func (d podDNS) nameservers() []string {
	if d.Config == nil {
		return nil
	}
	return d.Config.Nameservers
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

// holds reports whether the workload still has the dnsConfig that pin gave it.
func (r *record) holds(now podDNS) bool {
	return r != nil && equality.Semantic.DeepEqual(now.Config, &r.Pinned)
}

// without is a workload's DNS with the pin taken out. What others have set since then stays.
func (r *record) without(now podDNS) podDNS {
	switch {
	case !r.holds(now):
		return now
	case now.Policy == corev1.DNSNone:
		return r.Before
	case r.Before.Policy == corev1.DNSNone: // its nameservers were an older pin
		return podDNS{Policy: now.Policy}
	default:
		return podDNS{now.Policy, r.Before.Config}
	}
}
