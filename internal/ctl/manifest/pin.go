package manifest

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// InheritsResolvers reports whether kubelet gives a pod the node's resolvers, and so warns when
// there are more than three.
func InheritsResolvers(pod *corev1.PodSpec) bool {
	return pod.DNSPolicy == corev1.DNSDefault || pod.HostNetwork && (pod.DNSPolicy == "" || pod.DNSPolicy == corev1.DNSClusterFirst)
}

// Pin pins each workload that inherits the node's resolvers: to those given, or else to its node's own file.
func Pin(in *Stream, resolvers Resolvers, clusterDNS []netip.Addr) (Result, error) {
	p := patcher{Options: Options{Resolvers: resolvers, ClusterDNS: slices.Clone(clusterDNS)}}
	out, err := in.Edit(func(objects []*Object) error {
		workloads, err := workloadsIn(objects)
		if err != nil {
			return err
		}
		var targets []workload
		for _, w := range workloads {
			pod := &w.template.Spec
			_, isCoreDNS := CoreDNSContainer(pod)
			if isCoreDNS {
				services, err := w.servicesIn(objects)
				if err != nil {
					return err
				}
				p.ClusterDNS = append(p.ClusterDNS, ClusterIPs(services)...)
			}
			// Among other workloads, an ordinary one with dnsPolicy None has chosen its own servers.
			if InheritsResolvers(pod) || pod.DNSPolicy == corev1.DNSNone && !UsesSidecar(pod) && (pod.HostNetwork || isCoreDNS || len(workloads) == 1) {
				targets = append(targets, w)
			}
		}
		if len(targets) == 0 {
			return fmt.Errorf("%s: nothing to change: no workload inherits the node's resolvers (dnsPolicy Default, or hostNetwork with ClusterFirst); "+
				"a pod that a workload makes does not count", in.Name())
		}
		return p.pinAll(targets)
	})
	return Result{Stream: out, Notes: unique(p.notes)}, err
}

// pinAll fails if it must leave every workload alone.
func (p *patcher) pinAll(targets []workload) (err error) {
	left := 0
	for _, w := range targets {
		pod := &w.template.Spec
		switch why := w.cannotFollow(); {
		case p.Resolvers.Given():
			err = p.pinList(w.Object, pod)
		case why == "":
			*pod = *Following(pod)
		case left+1 == len(targets):
			err = w.Errorf("nothing to change: %s; for a fixed list, give --resolv-conf or --nameserver", why)
		default:
			p.notef(w.Object, "not pinned: %s", why)
			left++
		}
		if err := cmp.Or(err, w.setTemplate(w.template)); err != nil {
			return err
		}
	}
	return nil
}

func (w workload) cannotFollow() string {
	switch pod := &w.template.Spec; {
	case w.GetAnnotations()[SkipAnnotation] == "true" || w.template.Annotations[SkipAnnotation] == "true":
		return "it has the annotation " + SkipAnnotation
	case Follows(pod) && pod.HostNetwork:
		return ""
	default:
		return CannotFollow(pod)
	}
}

func (p *patcher) pinList(owner *Object, pod *corev1.PodSpec) error {
	config, notes, err := p.Resolvers.DNSConfig(p.ClusterDNS)
	if err != nil {
		return err
	}
	p.notes = append(p.notes, notes...)
	pinned, err := WithList(pod, config)
	if err != nil {
		return owner.Errorf("%v", err)
	}
	*pod = *pinned
	return nil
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
