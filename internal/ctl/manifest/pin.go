package manifest

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// InheritsResolvers reports whether kubelet gives a pod the node's resolvers, and so warns when
// there are more than three.
func InheritsResolvers(pod *corev1.PodSpec) bool {
	return pod.DNSPolicy == corev1.DNSDefault || pod.HostNetwork && (pod.DNSPolicy == "" || pod.DNSPolicy == corev1.DNSClusterFirst)
}

// Pin gives a static dnsConfig to each workload that inherits the node's resolvers.
func Pin(in *Stream, resolvers Resolvers, clusterDNS []netip.Addr) (Result, error) {
	var notes []string
	clusterDNS = slices.Clone(clusterDNS)
	out, err := in.Edit(func(objects []*Object) error {
		workloads, err := workloadsIn(objects, func(map[string]any) bool { return true })
		if err != nil {
			return err
		}
		owned := slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool { return !w.madeByWorkload() || !InheritsResolvers(&w.template.Spec) })
		workloads = slices.DeleteFunc(workloads, workload.madeByWorkload)
		index, err := newIndex(objects)
		if err != nil {
			return err
		}
		var targets []workload
		for _, w := range workloads {
			pod := &w.template.Spec
			_, isCoreDNS := CoreDNSContainer(pod)
			if isCoreDNS {
				services, err := index.selecting(w)
				if err != nil {
					return err
				}
				clusterDNS = append(clusterDNS, ClusterIPs(services)...)
			}
			// Among other workloads, an ordinary one with dnsPolicy None has chosen its own servers.
			if InheritsResolvers(pod) || pod.DNSPolicy == corev1.DNSNone && (pod.HostNetwork || isCoreDNS || len(workloads) == 1) {
				targets = append(targets, w)
			} else if pod.DNSPolicy == corev1.DNSNone {
				notes = append(notes, w.notef("has its own dnsConfig, which stays; to change it, pin this workload alone"))
			}
		}
		if len(targets) == 0 && len(owned) > 0 {
			owner := metav1.GetControllerOf(owned[0])
			return owned[0].Errorf("its %s %s makes it, and is missing from the input; pin the workload, not its pods", owner.Kind, owner.Name)
		}
		if len(targets) == 0 {
			return fmt.Errorf("%s: nothing to change: no workload inherits the node's resolvers (dnsPolicy Default, or hostNetwork with ClusterFirst)", in.Name())
		}
		pinNotes, err := pinAll(targets, resolvers, clusterDNS)
		notes = append(notes, pinNotes...)
		return err
	})
	return Result{Stream: out, Notes: notes}, err
}

func pinAll(targets []workload, resolvers Resolvers, clusterDNS []netip.Addr) ([]string, error) {
	config, notes, err := resolvers.DNSConfig(clusterDNS)
	if err != nil {
		return nil, err
	}
	for _, w := range targets {
		if err := w.pin(config); err != nil {
			return nil, err
		}
		if own := w.template.Spec.DNSConfig; own != nil && len(config.Nameservers) > 0 {
			lost := slices.DeleteFunc(slices.Clone(own.Nameservers), func(server string) bool { return slices.Contains(config.Nameservers, server) })
			if len(lost) > 0 {
				notes = append(notes, w.notef("its dnsConfig no longer lists %s", strings.Join(lost, ", ")))
			}
		}
	}
	return notes, nil
}

func (w workload) pin(node corev1.PodDNSConfig) error {
	config, err := MergeDNS(w.template.Spec.DNSConfig, node)
	if err != nil {
		return w.Errorf("%v", err)
	}
	w.inTemplate("spec")["dnsPolicy"] = string(corev1.DNSNone)
	maps.Copy(w.inTemplate("spec", "dnsConfig"), untyped(config).(map[string]any))
	return nil
}

// MergeDNS merges as kubelet did: the node's search domains come first, and the pod's own options win.
func MergeDNS(own *corev1.PodDNSConfig, node corev1.PodDNSConfig) (config corev1.PodDNSConfig, err error) {
	if own != nil {
		config = *own.DeepCopy()
	}
	if len(node.Nameservers) > 0 {
		config.Nameservers = node.Nameservers
	}
	if len(config.Nameservers) == 0 {
		return config, fmt.Errorf("it needs nameservers: give a node's resolver file with --resolv-conf, or --nameserver; %s", NoResolverHint)
	}
	config.Searches = unique(slices.Concat(node.Searches, config.Searches))
	if len(config.Searches) > maxSearchDomains || len(strings.Join(config.Searches, " ")) > maxSearchLength {
		return config, fmt.Errorf("a pod takes at most %d search domains of %d characters in all; shorten the list", maxSearchDomains, maxSearchLength)
	}
	for _, option := range node.Options {
		if !slices.ContainsFunc(config.Options, optionNamed(option.Name)) {
			config.Options = append(config.Options, option)
		}
	}
	return config, nil
}

// PodTemplate is empty for an object that makes no pods.
func (o *Object) PodTemplate() (template corev1.PodTemplateSpec, err error) {
	if path, isWorkload := o.templatePath(); isWorkload {
		err = o.Decode(&template, path...)
	}
	return template, err
}
