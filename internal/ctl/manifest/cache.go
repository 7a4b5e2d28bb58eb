package manifest

import (
	"cmp"
	"errors"
	"net/netip"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/corefile"
)

// CacheUpstream is a variable that node-cache fills in: with the upstreamNameservers of the ConfigMap kube-dns, or else with /etc/resolv.conf.
const CacheUpstream = "__PILLAR__UPSTREAM__SERVERS__"

// ErrNoCache means that no DaemonSet of the input runs NodeLocal DNSCache.
var ErrNoCache = errors.New("no DaemonSet runs NodeLocal DNSCache")

// ErrCacheBindsAll is why a cache cannot have the sidecar, as under Cilium's local redirect.
var ErrCacheBindsAll = errors.New("it binds every address, or is not on the node's network, which leaves no address for a sidecar")

// CacheCorefile names the ConfigMap and the key of a cache's Corefile. Unless that is mounted, node-cache writes it from a base.
func CacheCorefile(pod *corev1.PodSpec) (name, key string, ok bool) {
	i := slices.IndexFunc(pod.Containers, IsNodeCache)
	if i < 0 {
		return "", "", false
	}
	c := pod.Containers[i]
	if name, key, ok = ConfigMapKey(pod, c); ok {
		return name, key, true
	}
	base, _ := FlagValue(c, "basecorefile")
	c.Command, c.Args = nil, []string{"-conf", cmp.Or(base, "/etc/coredns/Corefile.base")}
	return ConfigMapKey(pod, c)
}

// CheckCache says why the sidecar would not work in a cache's pod, or would change where its names go.
func CheckCache(pod *corev1.PodSpec, text string) error {
	file, err := corefile.Parse(text)
	if err != nil {
		return err
	}
	forwards := ForwardsIn(text, ".")
	switch {
	case len(forwards) == 0 || !slices.Contains(forwards[0].Words(), "/etc/resolv.conf") && !slices.Contains(forwards[0].Words(), CacheUpstream):
		return errors.New("it does not forward outside names to /etc/resolv.conf, so a sidecar gains nothing")
	case !pod.HostNetwork || file.BindsAll():
		return ErrCacheBindsAll
	case SlotOf(pod) == 0 && (!InheritsResolvers(pod) || pod.DNSConfig != nil && len(pod.DNSConfig.Nameservers) > 0):
		return errors.New("its dnsPolicy or dnsConfig gives it other resolvers than the node's; take that out first")
	}
	return nil
}

// PatchCaches gives each cache of a stream the sidecar. Like Patch, it takes nothing out.
func PatchCaches(in *Stream, opts Options) (*Stream, error) {
	if IsLocalImage(opts.Image) {
		return nil, ErrNotPullable
	}
	return in.Edit(func(objects []*Object) error {
		caches, err := cachesIn(objects)
		if err != nil || len(caches) == 0 {
			return cmp.Or(err, ErrNoCache)
		}
		found, _ := find(in.Name(), objects) // the input need not hold CoreDNS
		opts.ClusterDNS = opts.clusterDNS(found)
		var secrets []corev1.LocalObjectReference
		for _, c := range found {
			opts, secrets = c.addTo(opts), append(secrets, c.Template.Spec.ImagePullSecrets...)
		}
		p := patcher{Options: opts}
		for _, w := range caches {
			w.template.Spec.ImagePullSecrets = unique(append(w.template.Spec.ImagePullSecrets, secrets...))
			name, key, _ := CacheCorefile(&w.template.Spec)
			_, text, err := w.corefileIn(objects, name, key)
			if err != nil {
				return err
			}
			if err := CheckCache(&w.template.Spec, text); err != nil {
				return w.Errorf("%v; see docs/node-cache.md", err)
			}
			if err := p.putSidecar(w, ownAddresses(w, text)); err != nil {
				return err
			}
		}
		return nil
	})
}

// addTo adds what earlier flags gave this CoreDNS, so that a sidecar resolves the same names.
func (c CoreDNS) addTo(opts Options) Options {
	own := c.container().settings().with(c.settingsInCorefile())
	opts.HostFiles = slices.Clone(opts.HostFiles)
	for _, file := range own.files {
		if nodePath, ok := strings.CutPrefix(file, HostRoot); ok && c.container().sees(nodePath) {
			opts.HostFiles = append(opts.HostFiles, nodePath)
		}
	}
	for _, v := range c.Template.Spec.Volumes {
		if strings.HasPrefix(v.Name, VolumePrefix+"folder") && v.HostPath != nil && path.Base(v.HostPath.Path) != placeholder {
			opts.HostFiles = append(opts.HostFiles, v.HostPath.Path+"/")
		}
	}
	opts.MountEtc = opts.MountEtc || c.container().sees(etcFolder.path)
	opts.FailoverNXDOMAIN = opts.FailoverNXDOMAIN || slices.Contains(own.failover, "NXDOMAIN")
	if c.AgentUse() == api.AgentOnly {
		opts.NodeAgent = OnlyAgent
	} else if UsesAgent(&c.Template.Spec) {
		opts.NodeAgent = cmp.Or(opts.NodeAgent, WithAgent)
	}
	return opts
}

// ErrNotPullable refuses an image from an archive.
var ErrNotPullable = errors.New("--node-cache needs an image that every node can pull, since a new node without it would have no DNS: " +
	"push the image to a registry, and name it with --image")

// WithSidecar lists the caches among some objects that have the sidecar.
func WithSidecar(objects []*Object) []*Object {
	return where(objects, func(o *Object) bool {
		template, _ := o.PodTemplate() // one that does not decode was not patched
		return o.GetKind() == "DaemonSet" && UsesSidecar(&template.Spec)
	})
}

func cachesIn(objects []*Object) ([]workload, error) {
	workloads, err := workloadsIn(where(objects, mentionsDNS))
	return where(workloads, func(w workload) bool {
		return w.GetKind() == "DaemonSet" && slices.ContainsFunc(w.template.Spec.Containers, IsNodeCache)
	}), err
}

// ownAddresses are those of the cache and of the cluster DNS behind it. A placeholder in -localip stays, for the user's sed.
func ownAddresses(cache workload, text string) (words []string) {
	for _, c := range cache.template.Spec.Containers {
		if list, ok := FlagValue(c, "localip"); ok {
			words = append(words, strings.FieldsFunc(list, func(r rune) bool { return r == ',' })...)
		}
	}
	for _, forward := range ForwardsIn(text, "svc.cluster.local.") {
		for _, word := range forward.Words() {
			if _, err := netip.ParseAddr(word); err == nil && !slices.Contains(forward.Words(), "/etc/resolv.conf") {
				words = append(words, word)
			}
		}
	}
	return words
}
