package manifest

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"example.com/coredns-upstreams/internal/resolvers"
)

// index keeps a stream with many workloads from being decoded once for each.
type index struct {
	configMaps map[string][]*Object // by name
	services   []service
}

type service struct {
	*Object
	namespace string
	selector  labels.Selector
}

func newIndex(objects []*Object) (index, error) {
	index := index{configMaps: map[string][]*Object{}}
	for _, object := range objects {
		switch {
		case object.isCore("ConfigMap"):
			index.configMaps[object.GetName()] = append(index.configMaps[object.GetName()], object)
		case object.isCore("Service"):
			var selector labels.Set
			if err := object.Decode(&selector, "spec", "selector"); err != nil {
				return index, err
			}
			if len(selector) > 0 {
				index.services = append(index.services, service{object, object.GetNamespace(), labels.ValidatedSetSelector(selector)})
			}
		}
	}
	return index, nil
}

func (i index) configMapsNamed(name, namespace string) []*Object {
	return slices.DeleteFunc(slices.Clone(i.configMaps[name]), func(o *Object) bool { return !sameNamespace(o.GetNamespace(), namespace) })
}

// selecting lists the Services of a workload's pods.
func (i index) selecting(w workload) (services []corev1.Service, err error) {
	namespace := w.GetNamespace()
	for _, s := range i.services {
		if sameNamespace(s.namespace, namespace) && s.selector.Matches(labels.Set(w.template.Labels)) {
			var decoded corev1.Service
			if err := s.Decode(&decoded); err != nil {
				return nil, err
			}
			services = append(services, decoded)
		}
	}
	return services, nil
}

// ClusterIPs lists the addresses of those Services that serve DNS, each once.
func ClusterIPs(services []corev1.Service) []netip.Addr {
	var addrs []netip.Addr
	for _, service := range services {
		if !slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == resolvers.DefaultPort }) {
			continue
		}
		for _, text := range append([]string{service.Spec.ClusterIP}, service.Spec.ClusterIPs...) {
			if addr, err := netip.ParseAddr(text); err == nil {
				addrs = append(addrs, addr)
			}
		}
	}
	return unique(addrs)
}

func unique[T comparable](items []T) []T {
	var out []T
	seen := map[T]bool{}
	for _, item := range items {
		if !seen[item] {
			seen[item], out = true, append(out, item)
		}
	}
	return out
}
