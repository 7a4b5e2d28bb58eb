package preflight

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

const (
	// namesOfAKind bounds the ExternalName Services, and the registries, whose names are asked.
	namesOfAKind = 8
	fromFlag     = "--name"
)

// name is one that is asked before and after.
type name struct{ text, from string }

// namesFor gives the user's names, and then those that the cluster itself uses.
func namesFor(p install.Proposal, services []corev1.Service, nodes []corev1.Node) (names []name) {
	add := func(more ...name) {
		for _, n := range more {
			same := func(text string) bool { return canonical(text) == canonical(n.text) }
			if !slices.ContainsFunc(p.Spec.SkipNames, same) && !slices.ContainsFunc(names, func(old name) bool { return same(old.text) }) {
				names = append(names, name{canonical(n.text), n.from})
			}
		}
	}
	for _, text := range p.Spec.Names {
		add(name{text, fromFlag})
	}
	add(sample(externalNames(services, snapshot.ClusterDomain(p.DNS.Instances[0].Corefile)))...)
	add(sample(registries(nodes, p.Spec.Options.Image, p.DNS.Instances[0].Image()))...)
	if !p.Spec.Options.Resolvers.None {
		add(name{snapshot.DefaultName, "the default"})
	}
	if p.Resumed {
		for _, text := range p.Spec.VerifyNames {
			add(name{text, "the interrupted install"})
		}
	}
	return names
}

func externalNames(services []corev1.Service, clusterDomain string) (names []name) {
	for _, service := range services {
		if text := canonical(service.Spec.ExternalName); service.Spec.Type == corev1.ServiceTypeExternalName && !strings.HasSuffix(text, "."+clusterDomain) {
			names = append(names, name{text, "service/" + service.Name + " in " + service.Namespace})
		}
	}
	return names
}

// registries goes by the images that the nodes hold, which spares a large cluster a list of all its pods.
func registries(nodes []corev1.Node, images ...string) (names []name) {
	for _, node := range nodes {
		for _, image := range node.Status.Images {
			images = append(images, image.Names...)
		}
	}
	for _, image := range images {
		repository, _ := manifest.SplitImage(image)
		if named, err := reference.WithName(repository); err == nil && reference.Domain(named) != "" {
			host, _, _ := strings.Cut(reference.Domain(named), ":")
			names = append(names, name{canonical(host), "an image"})
		}
	}
	return names
}

// sample keeps what can be asked for. It takes one name of each domain before a second of any,
// so that many names at one provider do not crowd out a private one.
func sample(all []name) []name {
	var first, rest []name
	names, domains := map[string]bool{}, map[string]bool{}
	for _, n := range all {
		labels := strings.Split(n.text, ".")
		if _, err := netip.ParseAddr(n.text); err == nil || len(labels) < 2 || snapshot.CheckName(n.text) != nil || names[n.text] {
			continue
		}
		domain := strings.Join(labels[len(labels)-2:], ".")
		if domains[domain] {
			rest = append(rest, n)
		} else {
			first = append(first, n)
		}
		names[n.text], domains[domain] = true, true
	}
	all = slices.Concat(first, rest)
	return all[:min(len(all), namesOfAKind)]
}

func canonical(text string) string {
	if text == "." {
		return text
	}
	return strings.ToLower(strings.TrimSuffix(text, "."))
}
