package manifest

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

// InheritsResolvers reports whether kubelet gives a pod the node's resolvers, and so warns when
// there are more than three.
func InheritsResolvers(pod *corev1.PodSpec) bool {
	return pod.DNSPolicy == corev1.DNSDefault || pod.HostNetwork && (pod.DNSPolicy == "" || pod.DNSPolicy == corev1.DNSClusterFirst)
}

// Pin pins each workload that inherits the node's resolvers: to those given, or else to its node's own file.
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
		var more []string
		if resolvers.Given() {
			more, err = pinAll(targets, resolvers, clusterDNS)
		} else {
			more, err = pinFollowing(targets)
		}
		notes = append(notes, more...)
		return err
	})
	return Result{Stream: out, Notes: notes}, err
}

// pinFollowing fails if it must leave every workload alone.
func pinFollowing(targets []workload) (left []string, err error) {
	for _, w := range targets {
		pod := &w.template.Spec
		why := CannotFollow(pod)
		switch {
		case w.GetAnnotations()[SkipAnnotation] == "true" || w.template.Annotations[SkipAnnotation] == "true":
			why = "it has the annotation " + SkipAnnotation
		case why == "" || Follows(pod) && pod.HostNetwork:
			if err := w.setPod(Following(pod)); err != nil {
				return nil, err
			}
			continue
		}
		if left = append(left, w.notef("not pinned: %s", why)); len(left) == len(targets) {
			return nil, w.Errorf("nothing to change: %s; for a fixed list, give --resolv-conf or --nameserver", why)
		}
	}
	return left, nil
}

func pinAll(targets []workload, resolvers Resolvers, clusterDNS []netip.Addr) ([]string, error) {
	config, notes, err := resolvers.DNSConfig(clusterDNS)
	if err != nil {
		return nil, err
	}
	for _, w := range targets {
		pod, err := WithList(&w.template.Spec, config)
		if err != nil {
			return nil, w.Errorf("%v", err)
		}
		if err := w.setPod(pod); err != nil {
			return nil, err
		}
		if own := w.template.Spec.DNSConfig; own != nil && len(config.Nameservers) > 0 && !Follows(&w.template.Spec) {
			lost := slices.DeleteFunc(slices.Clone(own.Nameservers), func(server string) bool { return slices.Contains(config.Nameservers, server) })
			if len(lost) > 0 {
				notes = append(notes, w.notef("its dnsConfig no longer lists %s", strings.Join(lost, ", ")))
			}
		}
	}
	return notes, nil
}

// setPod changes only what differs, so that no unknown field is lost.
func (w workload) setPod(pod *corev1.PodSpec) error {
	patch, err := PodPatch(&w.template.Spec, pod)
	if err == nil {
		patch, err = strategicpatch.StrategicMergeMapPatch(w.inTemplate("spec"), patch, pod)
	}
	if err != nil {
		return w.Errorf("%v", err)
	}
	w.inTemplate()["spec"] = patch
	return nil
}

// PodPatch is the strategic-merge patch from one pod's spec to another, as kustomize takes it too.
func PodPatch(from, to *corev1.PodSpec) (map[string]any, error) {
	patch, err := strategicpatch.CreateTwoWayMergeMapPatch(untyped(from).(map[string]any), untyped(to).(map[string]any), to)
	fields, _ := untyped(patch).(map[string]any)
	dropDirectives(fields)
	return fields, err
}

// WithList is the pod with a fixed list. It merges as kubelet did: the node's search domains come first, and the pod's own options win.
func WithList(pod *corev1.PodSpec, node corev1.PodDNSConfig) (*corev1.PodSpec, error) {
	config := cmp.Or(pod.DNSConfig.DeepCopy(), &corev1.PodDNSConfig{})
	if len(node.Nameservers) > 0 {
		config.Nameservers = node.Nameservers
	}
	if len(config.Nameservers) == 0 {
		return nil, fmt.Errorf("it needs nameservers: give a node's resolver file with --resolv-conf, or --nameserver; %s", NoResolverHint)
	}
	config.Searches = unique(slices.Concat(node.Searches, config.Searches))
	if len(config.Searches) > maxSearchDomains || len(strings.Join(config.Searches, " ")) > maxSearchLength {
		return nil, fmt.Errorf("a pod takes at most %d search domains of %d characters in all; shorten the list", maxSearchDomains, maxSearchLength)
	}
	for _, option := range node.Options {
		if !slices.ContainsFunc(config.Options, optionNamed(option.Name)) {
			config.Options = append(config.Options, option)
		}
	}
	return WithDNS(pod, corev1.DNSNone, config), nil
}

// PodTemplate is empty for an object that makes no pods.
func (o *Object) PodTemplate() (template corev1.PodTemplateSpec, err error) {
	if path, isWorkload := o.templatePath(); isWorkload {
		err = o.Decode(&template, path...)
	}
	return template, err
}
