package manifest

import (
	"crypto/sha256"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/corefile"
)

func (p *patcher) plugin(found []CoreDNS) error {
	clusterDNS := p.clusterDNS(found)
	want := corefile.Upstreams{Exclude: unique(slices.Concat(clusterDNS, NodeLocalDNS))}
	for _, file := range unique(p.HostFiles) {
		want.Files = append(want.Files, HostRoot+file)
	}
	for _, c := range found {
		text, err := c.editCorefile(func(text string) (corefile.Result, error) { return corefile.UseUpstreams(text, want) })
		if err != nil {
			return err
		}
		c.Workload.inTemplate("metadata", "annotations")[ChecksumAnnotation] = fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
		if len(clusterDNS) == 0 && text != c.Corefile {
			p.notef(c.Workload, "the input has no clusterIP for it, so its Service is not excluded; name it with --cluster-dns if the nodes list it")
		}
		if text != c.Corefile {
			p.noteOtherResolvers(c)
		}
		if c.container().ReadinessProbe == nil {
			p.notef(c.Workload, "it has no readiness probe, so a rollout does not wait until the new pod answers")
		}
		p.noteImports(c, text)
	}
	return nil
}

// noteOtherResolvers knows a forward whose /etc/resolv.conf was not the node's.
func (p *patcher) noteOtherResolvers(c CoreDNS) {
	switch pod := &c.Template.Spec; {
	case InheritsResolvers(pod), c.Template.Annotations[FormatAnnotation] != "":
	case pod.DNSPolicy == corev1.DNSNone:
		p.notef(c.Workload, "it forwarded to the nameservers of its dnsConfig; upstreams asks the node's resolvers first")
	default:
		p.notef(c.Workload, "by its dnsPolicy it forwarded to the cluster's DNS; upstreams asks the node's resolvers instead")
	}
}
