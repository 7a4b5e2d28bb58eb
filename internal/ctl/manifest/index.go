package manifest

import (
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"example.com/coredns-upstreams/internal/resolvers"
)

// index keeps a stream with many workloads from being decoded once for each.
type index struct {
	configMaps map[string]map[string][]*Object // by name and namespace
	services   []service
}

type service struct {
	*Object
	namespace string
	selector  labels.Selector
}

func newIndex(objects []*Object) (index, error) {
	index := index{configMaps: map[string]map[string][]*Object{}}
	for _, object := range objects {
		switch {
		case object.isCore("ConfigMap"):
			ref := object.Ref()
			if index.configMaps[ref.Name] == nil {
				index.configMaps[ref.Name] = map[string][]*Object{}
			}
			index.configMaps[ref.Name][ref.Namespace] = append(index.configMaps[ref.Name][ref.Namespace], object)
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

// configMapsNamed allows for manifests that leave the namespace to kubectl.
func (i index) configMapsNamed(name, namespace string) (found []*Object) {
	namespaces := []string{namespace, ""}
	if namespace == "" {
		namespaces = slices.Sorted(maps.Keys(i.configMaps[name]))
	}
	for _, one := range namespaces {
		found = append(found, i.configMaps[name][one]...)
	}
	return found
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
