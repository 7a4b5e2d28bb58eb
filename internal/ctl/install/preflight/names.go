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

// newBaseline chooses the names to ask: the user's, and then those that the cluster itself uses.
func newBaseline(p install.Proposal, services []corev1.Service, nodes []corev1.Node) baseline {
	b := baseline{from: map[string]string{}, random: !p.Installed && slices.ContainsFunc(p.DNS.Instances, picksAtRandom)}
	add := func(name, from string) {
		name = canonical(name)
		if b.from[name] == "" && !slices.ContainsFunc(p.Spec.SkipNames, func(skipped string) bool { return canonical(skipped) == name }) {
			b.names, b.from[name] = append(b.names, name), from
		}
	}
	for _, name := range p.Request.Names {
		b.required = append(b.required, canonical(name))
	}
	for _, name := range p.Spec.Names {
		add(name, fromFlag)
	}
	var targets []string
	serviceOf, inCluster := map[string]string{}, "."+snapshot.ClusterDomain(p.DNS.Instances[0].Corefile)
	for _, s := range services {
		if name := canonical(s.Spec.ExternalName); s.Spec.Type == corev1.ServiceTypeExternalName && !strings.HasSuffix(name, inCluster) {
			targets, serviceOf[name] = append(targets, name), "service/"+s.Name+" in "+s.Namespace
		}
	}
	for _, name := range sample(targets) {
		add(name, serviceOf[name])
	}
	for _, name := range sample(registries(nodes, p.Spec.Options.Image, p.DNS.Instances[0].Image())) {
		add(name, "an image")
	}
	if !p.Spec.Options.Resolvers.None {
		add(snapshot.DefaultName, "the default")
	}
	if p.Resumed {
		b.earlier = p.Spec.VerifyNames
	}
	for _, name := range b.earlier {
		add(name, "the interrupted install")
	}
	return b
}

// registries goes by the images that the nodes hold, which spares a large cluster a list of all its pods.
func registries(nodes []corev1.Node, images ...string) (hosts []string) {
	for _, node := range nodes {
		for _, image := range node.Status.Images {
			images = append(images, image.Names...)
		}
	}
	for _, image := range images {
		repository, _ := manifest.SplitImage(image)
		if named, err := reference.WithName(repository); err == nil {
			host, _, _ := strings.Cut(reference.Domain(named), ":")
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// sample takes one name of each domain before a second of any, so that many names at one provider do not
// crowd out a private one.
func sample(all []string) []string {
	var first, rest []string
	names, domains := map[string]bool{}, map[string]bool{}
	for _, name := range all {
		if !isDomainName(name) || names[name] {
			continue
		}
		labels := strings.Split(name, ".")
		domain := strings.Join(labels[len(labels)-2:], ".")
		if domains[domain] {
			rest = append(rest, name)
		} else {
			first = append(first, name)
		}
		names[name], domains[domain] = true, true
	}
	all = slices.Concat(first, rest)
	return all[:min(len(all), namesOfAKind)]
}

func isDomainName(text string) bool {
	_, err := netip.ParseAddr(text)
	return err != nil && strings.Contains(text, ".") && snapshot.CheckName(text) == nil
}

func canonical(text string) string {
	if text == "." {
		return text
	}
	return strings.ToLower(strings.TrimSuffix(text, "."))
}
