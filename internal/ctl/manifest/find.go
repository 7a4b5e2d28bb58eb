package manifest

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"example.com/coredns-upstreams/internal/resolvers"
)

// ErrNoCoreDNS means that no workload of the input runs CoreDNS.
var ErrNoCoreDNS = errors.New("no workload runs CoreDNS")

// CoreDNS is a workload that runs CoreDNS, with what belongs to it.
type CoreDNS struct {
	Workload  *Object
	Template  corev1.PodTemplateSpec
	Container int // its index in Template
	ConfigMap *Object
	Key       string
	Corefile  string
	Services  []corev1.Service // those that select its pods

	path    string        // of its Corefile, in the container
	mounted []mountedFile // what its Corefile may import
}

// Find lists the CoreDNS workloads of a stream. Each must come with its Corefile.
func Find(in *Stream) ([]CoreDNS, error) { return find(in.Name(), in.objects) }

func find(name string, objects []*Object) (found []CoreDNS, err error) {
	workloads, err := workloadsIn(where(objects, mentionsDNS))
	if err != nil {
		return nil, err
	}
	for _, w := range workloads {
		container, ok := CoreDNSContainer(&w.template.Spec)
		if !ok {
			continue
		}
		c := CoreDNS{Workload: w.Object, Template: w.template, Container: container, path: corefilePath(w.template.Spec.Containers[container])}
		configMap, key, ok := ConfigMapKey(&c.Template.Spec, *c.container().Container)
		if !ok {
			return nil, w.Errorf("its Corefile, %s, does not come from a ConfigMap", c.path)
		}
		if c.ConfigMap, c.Corefile, err = w.corefileIn(objects, configMap, key); err != nil {
			return nil, err
		}
		if c.Services, err = w.servicesIn(objects); err != nil {
			return nil, err
		}
		c.Key, c.mounted = key, c.container().mountedFiles(objects)
		found = append(found, c)
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("%s: nothing to change: %w; the input needs its Deployment, or NodeLocal DNSCache, which only --node-cache patches", name, ErrNoCoreDNS)
	}
	return found, nil
}

var dnsWords = regexp.MustCompile(`coredns|Corefile|node-cache|localip`)

// mentionsDNS keeps a malformed workload of another program from failing the command.
func mentionsDNS(o *Object) bool { return dnsWords.Match(toJSON(o.Object)) }

func (c *CoreDNS) container() podContainer {
	return podContainer{&c.Template.Spec.Containers[c.Container], &c.Template.Spec, c.Workload}
}

// configMapsIn lists the ConfigMaps that a workload may mean by a name.
func (o *Object) configMapsIn(objects []*Object, name string) []*Object {
	wanted := Ref{"ConfigMap", o.GetNamespace(), name}
	return where(objects, func(other *Object) bool { return other.isCore("ConfigMap") && other.Ref().Matches(wanted) })
}

func (w workload) corefileIn(objects []*Object, name, key string) (configMap *Object, text string, err error) {
	configMaps := w.configMapsIn(objects, name)
	if len(configMaps) == 0 {
		return nil, "", w.Errorf("the ConfigMap %q, which holds its Corefile, is missing from the input", name)
	}
	if len(configMaps) > 1 {
		return nil, "", configMaps[1].Errorf("it appears twice")
	}
	text, ok, _ := unstructured.NestedString(configMaps[0].Object, "data", key)
	if !ok {
		return nil, "", configMaps[0].Errorf("data has no text under %q, which %s reads as its Corefile", key, w.Ref())
	}
	return configMaps[0], text, nil
}

// servicesIn lists the Services that select the workload's pods.
func (w workload) servicesIn(objects []*Object) (services []corev1.Service, err error) {
	for _, object := range objects {
		selector, _, _ := unstructured.NestedStringMap(object.Object, "spec", "selector")
		selects := len(selector) > 0 && labels.ValidatedSetSelector(selector).Matches(labels.Set(w.template.Labels))
		if selects && object.isCore("Service") && sameNamespace(object.GetNamespace(), w.GetNamespace()) {
			var service corev1.Service
			if err := object.Decode(&service); err != nil {
				return nil, err
			}
			services = append(services, service)
		}
	}
	return services, nil
}

// ClusterIPs lists the addresses of those Services that serve DNS, each once.
func ClusterIPs(services []corev1.Service) (addrs []netip.Addr) {
	for _, service := range services {
		servesDNS := slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == resolvers.DefaultPort })
		for _, text := range append([]string{service.Spec.ClusterIP}, service.Spec.ClusterIPs...) {
			if addr, err := netip.ParseAddr(text); err == nil && servesDNS {
				addrs = append(addrs, addr)
			}
		}
	}
	return unique(addrs)
}
