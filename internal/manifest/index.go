package manifest

import (
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"example.com/coredns-upstreams/internal/source"
)

// index keeps a stream with many workloads from being searched once for each.
type index struct {
	configMaps map[string][]*Object        // by name
	services   map[string][]corev1.Service // by namespace
}

func newIndex(objects []*Object) (index, error) {
	index := index{map[string][]*Object{}, map[string][]corev1.Service{}}
	for _, object := range objects {
		switch {
		case object.isCore("ConfigMap"):
			index.configMaps[object.GetName()] = append(index.configMaps[object.GetName()], object)
		case object.isCore("Service"):
			var service corev1.Service
			if err := object.Decode(&service); err != nil {
				return index, err
			}
			index.services[service.Namespace] = append(index.services[service.Namespace], service)
		}
	}
	return index, nil
}

func (i index) selecting(w workload) []corev1.Service {
	namespaces := []string{w.GetNamespace(), ""}
	if w.GetNamespace() == "" {
		namespaces = slices.Sorted(maps.Keys(i.services))
	}
	var services []corev1.Service
	for _, namespace := range namespaces {
		for _, service := range i.services[namespace] {
			if selector := service.Spec.Selector; len(selector) > 0 && labels.ValidatedSetSelector(selector).Matches(labels.Set(w.template.Labels)) {
				services = append(services, service)
			}
		}
	}
	return services
}

// ClusterIPs lists the addresses of those Services that serve DNS, each once.
func ClusterIPs(services []corev1.Service) []netip.Addr {
	var addrs []netip.Addr
	for _, service := range services {
		if !slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == source.DefaultPort }) {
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
