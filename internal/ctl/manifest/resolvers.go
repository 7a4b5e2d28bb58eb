package manifest

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"example.com/coredns-upstreams/internal/resolvers"
	"example.com/coredns-upstreams/internal/resolvers/resolvconf"
)

// What the API server accepts in a dnsConfig.
const (
	maxSearchDomains = 32
	maxSearchLength  = 2048
)

// NodeLocalDNS is where NodeLocal DNSCache listens by convention: in kubespray, and elsewhere.
var NodeLocalDNS = []netip.Addr{netip.MustParseAddr("169.254.25.10"), netip.MustParseAddr("169.254.20.10")}

// usualClusterDNS is where k3s, kubeadm and kubespray put the DNS Services unless told otherwise.
var usualClusterDNS = []netip.Addr{
	netip.MustParseAddr("10.43.0.10"), netip.MustParseAddr("10.96.0.10"),
	netip.MustParseAddr("10.233.0.3"), netip.MustParseAddr("10.233.0.4"),
}

// Nowhere is the pin of a site without a resolver, since Kubernetes wants a nameserver. Without a zone,
// a link-local address has no route: upstreams skips it, and a forward that stays fails without
// sending anything. With 0.0.0.0, that forward would ask its own CoreDNS.
var Nowhere = netip.MustParseAddr("fe80::53")

// NoResolverHint ends an error that asks for a resolver.
const NoResolverHint = "for CoreDNS at a site without one, give --no-resolver"

// Resolvers is a node's resolver file, with servers that a pod may not be able to use.
type Resolvers struct {
	Nameservers []netip.Addr `json:"nameservers,omitempty"`
	Search      []string     `json:"search,omitempty"`
	Options     []string     `json:"options,omitempty"`
	// None says that the site has no resolver.
	None bool `json:"none,omitempty"`
}

// Given reports whether there is anything to pin.
func (r Resolvers) Given() bool { return r.None || len(r.Nameservers) > 0 }

// ResolversOf takes what a file says, without its bad lines.
func ResolversOf(file resolvconf.File) Resolvers {
	r := Resolvers{Search: file.Search, Options: file.Options}
	for _, server := range file.Nameservers {
		if server.Addr.IsValid() {
			r.Nameservers = append(r.Nameservers, server.Addr)
		}
	}
	return r
}

// DNSConfig is what a pod gets of the resolvers.
func (r Resolvers) DNSConfig(clusterDNS []netip.Addr) (config corev1.PodDNSConfig, notes []string, err error) {
	if r.None {
		return corev1.PodDNSConfig{Nameservers: []string{Nowhere.String()}}, nil, nil
	}
	usable, skipped := Pinnable(r.Nameservers, clusterDNS)
	if len(usable) == 0 && len(r.Nameservers) > 0 {
		return config, nil, errors.New("a pod can use none of the nameservers: " + strings.Join(skipped, "; ") +
			"\nGive the file that kubelet reads (with systemd-resolved, /run/systemd/resolve/resolv.conf), or --nameserver; " + NoResolverHint)
	}
	for _, reason := range skipped {
		notes = append(notes, "not pinned: "+reason)
	}
	if ipv4 := slices.IndexFunc(usable, netip.Addr.Is4); ipv4 >= resolvconf.LibcLimit {
		notes = append(notes, fmt.Sprintf("all three pinned nameservers are IPv6, and %s is left out; if pods have no IPv6 route, choose with --nameserver", usable[ipv4]))
	}
	for _, addr := range usable[:min(len(usable), resolvconf.LibcLimit)] {
		config.Nameservers = append(config.Nameservers, addr.String())
	}
	for _, domain := range r.Search {
		domain = strings.ToLower(strings.TrimSuffix(domain, "."))
		if len(validation.IsDNS1123SubdomainWithUnderscore(domain)) == 0 {
			config.Searches = append(config.Searches, domain)
		} else if domain != "" { // "search ." is how systemd says none
			notes = append(notes, fmt.Sprintf("not pinned: Kubernetes refuses the search domain %.64q", domain))
		}
	}
	if strings.Contains(strings.Join(config.Searches, " "), "_") {
		notes = append(notes, "Kubernetes before 1.33 refuses a search domain with _; there, give --resolv-conf a copy without it")
	}
	for _, word := range r.Options {
		name, value, hasValue := strings.Cut(word, ":")
		option := corev1.PodDNSConfigOption{Name: name}
		if hasValue {
			option.Value = &value
		}
		if name != "" { // the last of a name counts
			config.Options = append(slices.DeleteFunc(config.Options, optionNamed(name)), option)
		}
	}
	return config, notes, nil
}

// Pinnable gives the servers that a dnsConfig may name, and why each of the others may not.
func Pinnable(servers, clusterDNS []netip.Addr) (usable []netip.Addr, skipped []string) {
	for _, addr := range unique(servers) {
		switch skip := resolvers.Classify(addr); {
		case skip != resolvers.Usable:
			skipped = append(skipped, fmt.Sprintf("%s is %s", addr, skip))
		case slices.Contains(NodeLocalDNS, addr):
			skipped = append(skipped, fmt.Sprintf("%s is NodeLocal DNSCache", addr))
		case slices.Contains(clusterDNS, addr):
			skipped = append(skipped, fmt.Sprintf("%s is the cluster's own DNS", addr))
		case len(clusterDNS) == 0 && slices.Contains(usualClusterDNS, addr):
			skipped = append(skipped, fmt.Sprintf("%s is usually the cluster's own DNS (if it is not, name that with --cluster-dns)", addr))
		default:
			usable = append(usable, addr)
		}
	}
	return usable, skipped
}

func optionNamed(name string) func(corev1.PodDNSConfigOption) bool {
	return func(option corev1.PodDNSConfigOption) bool { return option.Name == name }
}
