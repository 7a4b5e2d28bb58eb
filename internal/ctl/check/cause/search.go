package cause

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

// The values of the resolver option ndots: libc's default and limit, and what kubelet sets for cluster DNS.
const (
	defaultNdots = 1
	maxNdots     = 15
	clusterNdots = 5
)

// Pod is how a pod resolves names, as far as its spec tells.
type Pod struct {
	Namespace string   `json:"namespace"`
	Name      string   `json:"name"`
	Search    []string `json:"search"`
	Ndots     int      `json:"ndots"`
	// Bypass says why the pod does not ask CoreDNS. It is empty if it does.
	Bypass string `json:"bypass,omitempty"`
	// HostAlias is the address that the pod's /etc/hosts has for the name.
	HostAlias string `json:"hostAlias,omitempty"`
	Node      string `json:"-"`
}

func (p *Pod) String() string { return p.Namespace + "/" + p.Name }

// NewPod follows kubelet, which puts the node's search domains between the cluster's and the pod's own.
func NewPod(pod *corev1.Pod, clusterDomain string, clusterDNS []netip.Addr, nodeSearch []string) *Pod {
	spec := &pod.Spec
	p := &Pod{Namespace: pod.Namespace, Name: pod.Name, Node: spec.NodeName, Search: []string{}, Ndots: defaultNdots}
	var config corev1.PodDNSConfig
	if spec.DNSConfig != nil {
		config = *spec.DNSConfig
	}
	var search []string
	switch {
	case spec.DNSPolicy == corev1.DNSNone:
		if len(config.Nameservers) > 0 && !slices.Contains(slices.Concat(clusterDNS, manifest.NodeLocalDNS), cluster.AddressIn(config.Nameservers[0])) {
			p.Bypass = "its dnsConfig sends it to " + config.Nameservers[0]
		}
	case spec.DNSPolicy == corev1.DNSDefault:
		search, p.Bypass = nodeSearch, "dnsPolicy Default sends it to its node's resolvers"
	case manifest.InheritsResolvers(spec):
		search, p.Bypass = nodeSearch, "hostNetwork with dnsPolicy ClusterFirst sends it to its node's resolvers"
	default:
		search = append([]string{pod.Namespace + ".svc." + clusterDomain, "svc." + clusterDomain, clusterDomain}, nodeSearch...)
		p.Ndots = clusterNdots
	}
	for _, domain := range slices.Concat(search, config.Searches) {
		if domain = strings.TrimSuffix(domain, "."); domain != "" && !slices.Contains(p.Search, domain) {
			p.Search = append(p.Search, domain)
		}
	}
	for _, option := range config.Options {
		if option.Name == "ndots" && option.Value != nil {
			ndots, _ := strconv.Atoi(*option.Value) // libc also reads nonsense as 0
			p.Ndots = min(max(ndots, 0), maxNdots)
		}
	}
	return p
}

// Names are what glibc asks for, in order. One that is too long or has odd characters is left out.
func (p *Pod) Names(name string) []string {
	if p == nil || dns.IsFqdn(name) {
		return []string{dns.Fqdn(name)}
	}
	var names []string
	for _, domain := range p.Search {
		if full := name + "." + domain + "."; snapshot.CheckName(full) == nil {
			names = append(names, full)
		}
	}
	if strings.Count(name, ".") >= p.Ndots {
		return slices.Insert(names, 0, name+".")
	}
	return append(names, name+".")
}

// HostAliasOf is the address of the question's family that a pod's spec gives the name.
func HostAliasOf(spec *corev1.PodSpec, question snapshot.Question) string {
	for _, alias := range spec.HostAliases {
		addr, _ := netip.ParseAddr(alias.IP)
		fits := addr.Is4() && question.Type == dns.TypeA || addr.Is6() && question.Type == dns.TypeAAAA
		if fits && slices.ContainsFunc(alias.Hostnames, func(host string) bool { return strings.EqualFold(host, question.Name) }) {
			return alias.IP
		}
	}
	return ""
}
