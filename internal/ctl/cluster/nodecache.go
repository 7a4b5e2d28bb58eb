package cluster

import (
	"encoding/json"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/corefile"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/policy"
)

const (
	// clusterDNSVariable is filled in by node-cache itself.
	clusterDNSVariable = "__PILLAR__CLUSTER__DNS__"
	// CacheRestartCost is what to tell before the caches restart.
	CacheRestartCost = "one node at a time loses its cached answers, and for some seconds its pods may have no DNS"
)

// NodeCache is a NodeLocal DNSCache.
type NodeCache struct {
	Workload  Workload
	ConfigMap string
	Corefile  *corefile.File
	// InUse says that its pods run, and that kubelet sends pods to it as far as that is known.
	InUse    bool
	upstream []string
}

// NodeCaches finds those whose Corefile parses. kubeletDNS is called only if one runs.
func NodeCaches(namespace Contents, kubeletDNS func() []netip.Addr) (caches []NodeCache) {
	for _, w := range namespace.Workloads {
		i := slices.IndexFunc(w.Template.Spec.Containers, manifest.IsNodeCache)
		name, key, _ := manifest.CacheCorefile(&w.Template.Spec)
		if configMap := namespace.ConfigMap(name); i >= 0 && configMap != nil && w.Kind == KindDaemonSet {
			if file, err := corefile.Parse(configMap.Data[key]); err == nil {
				inUse := w.Counts().Available > 0 && mayListenOn(w.Template.Spec.Containers[i], kubeletDNS())
				caches = append(caches, NodeCache{w, name, file, inUse, upstreamOf(w, namespace)})
			}
		}
	}
	return caches
}

// Unfit says why the cache cannot use the sidecar.
func (n NodeCache) Unfit() error {
	return manifest.CheckCache(&n.Workload.Template.Spec, strings.ReplaceAll(n.Corefile.Text, manifest.CacheUpstream, strings.Join(n.upstream, " ")))
}

func mayListenOn(cache corev1.Container, addrs []netip.Addr) bool {
	listens, known := manifest.FlagValue(cache, "localip")
	return !known || len(addrs) == 0 || slices.ContainsFunc(strings.Split(listens, ","), func(text string) bool {
		addr := AddressIn(text)
		return !addr.IsValid() || slices.Contains(addrs, addr)
	})
}

func upstreamOf(cache Workload, namespace Contents) (servers []string) {
	if config := namespace.ConfigMap(dnsServiceName); config != nil && cache.mounts(config.Name) {
		_ = json.Unmarshal([]byte(config.Data["upstreamNameservers"]), &servers) // node-cache too does without a list that does not parse
	}
	if len(servers) == 0 {
		return []string{"/etc/resolv.conf"}
	}
	return servers
}

// Route is a forward of a NodeCache, and the servers that it stands for.
type Route struct {
	Cache   NodeCache
	Forward corefile.Directive
	Servers []string
	// ToCoreDNS says that it leads to cluster DNS, and not past it.
	ToCoreDNS bool
}

// CacheRoutes says where each cache sends a name. The root stands for all outside names.
func (d DNS) CacheRoutes(name string) (routes []Route) {
	for _, cache := range d.NodeCaches {
		forwards := manifest.ForwardsIn(cache.Corefile.Text, name)
		if len(forwards) == 0 {
			continue
		}
		route := Route{Cache: cache, Forward: forwards[0], Servers: forwards[0].Words()[1:]}
		if i := slices.Index(route.Servers, manifest.CacheUpstream); i >= 0 {
			route.Servers = slices.Replace(route.Servers, i, i+1, cache.upstream...)
		}
		route.ToCoreDNS = !slices.ContainsFunc(route.usual(), func(to string) bool {
			return to != clusterDNSVariable && !slices.Contains(d.ClusterIPs(), AddressIn(to))
		})
		routes = append(routes, route)
	}
	return routes
}

// ToOwnFile reports whether it leads to the pod's /etc/resolv.conf, and so to the sidecar of a pod that has one.
func (r Route) ToOwnFile() bool { return slices.Contains(r.Servers, "/etc/resolv.conf") }

// usual are the servers that get queries while all work.
func (r Route) usual() []string {
	servers, pod := slices.Clone(r.Servers), r.Cache.Workload.Template.Spec
	if i := slices.Index(servers, "/etc/resolv.conf"); i >= 0 && pod.DNSPolicy == corev1.DNSNone && pod.DNSConfig != nil {
		servers = slices.Replace(servers, i, i+1, pod.DNSConfig.Nameservers...)
	}
	isOrdered := func(option corefile.Directive) bool {
		return option.Name.Text == "policy" && slices.Contains(option.Words(), "sequential")
	}
	if len(servers) > 1 && slices.ContainsFunc(r.Forward.Options, isOrdered) {
		return servers[:1]
	}
	return servers
}

// Bypasses are the routes on which pods get a name past CoreDNS.
func (d DNS) Bypasses(name string) []Route {
	return slices.DeleteFunc(d.CacheRoutes(name), func(r Route) bool { return r.ToCoreDNS || !r.Cache.InUse })
}

// AlikeInCache reports whether CoreDNS and a cache both get a name from the nodes' resolvers.
func (d DNS) AlikeInCache(name string) bool {
	name = dns.Fqdn(name)
	forwards := d.Instances[0].ForwardsFor(name) // upstreams runs after all of them
	return slices.ContainsFunc(d.Bypasses(name), Route.ToOwnFile) && (len(forwards) == 0 || slices.Contains(forwards[0].Words(), "/etc/resolv.conf"))
}

// CacheInstall marks the policies that an install has made for caches. Those for CoreDNS have a mark of their own.
func CacheInstall(namespace, record string) string { return namespace + "/" + record + "/caches" }

// HasCachePolicy reports whether the install has a policy for some cache.
func (d DNS) HasCachePolicy() bool {
	return len(d.Instances) > 0 && slices.ContainsFunc(d.Policies.Set, func(p policy.Policy) bool {
		return p.Annotations[policy.InstallAnnotation] == CacheInstall(d.Instances[0].Live.Namespace, d.RecordName)
	})
}

// AddressIn reads a server as forward takes it: [dns://]IP[:PORT]. Anything else gives the zero address.
func AddressIn(text string) netip.Addr {
	text = strings.TrimPrefix(text, "dns://")
	if withPort, err := netip.ParseAddrPort(text); err == nil {
		return withPort.Addr()
	}
	addr, _ := netip.ParseAddr(text)
	return addr
}
