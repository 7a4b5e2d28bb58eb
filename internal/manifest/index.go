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
	configMaps map[string]byNamespace[*Object] // by name
	services   byNamespace[corev1.Service]
}

type byNamespace[T any] map[string][]T

// in allows for manifests that leave the namespace to kubectl.
func (b byNamespace[T]) in(namespace string) []T {
	if namespace != "" {
		return slices.Concat(b[namespace], b[""])
	}
	var all []T
	for _, other := range slices.Sorted(maps.Keys(b)) {
		all = append(all, b[other]...)
	}
	return all
}

func newIndex(objects []*Object) (index, error) {
	index := index{map[string]byNamespace[*Object]{}, byNamespace[corev1.Service]{}}
	for _, object := range objects {
		switch {
		case object.isCore("ConfigMap"):
			ref := object.Ref()
			if index.configMaps[ref.Name] == nil {
				index.configMaps[ref.Name] = byNamespace[*Object]{}
			}
			index.configMaps[ref.Name][ref.Namespace] = append(index.configMaps[ref.Name][ref.Namespace], object)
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
	return slices.DeleteFunc(i.services.in(w.GetNamespace()), func(service corev1.Service) bool {
		selector := service.Spec.Selector
		return len(selector) == 0 || !labels.ValidatedSetSelector(selector).Matches(labels.Set(w.template.Labels))
	})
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
