package manifest

import (
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/resolvers"
)

const (
	// SkipAnnotation is "true" on a workload, or on its pods, whose resolvers are meant as they are.
	SkipAnnotation = "coredns-upstreams/skip-pin"
	// FollowVolume holds the node's /etc/resolv.conf in a pod whose pin follows the node.
	FollowVolume = VolumePrefix + "node-resolv-conf"
	// Placeholder is there because dnsPolicy None needs a nameserver. Only a container without the mount, such
	// as one of kubectl debug, asks it: that is systemd-resolved, or else it fails at once.
	Placeholder = "127.0.0.53"
)

// The policy for pins has the same patterns.
var (
	// HidesResolvConf matches the mount paths that supply a container's /etc/resolv.conf.
	HidesResolvConf = regexp.MustCompile(`^/*(etc/*|etc/+resolv[.]conf/*)?$`)
	// DNSServerName matches the name or the image of a container that may serve DNS without declaring port 53.
	DNSServerName = regexp.MustCompile(`(dns|node-cache|unbound|bind9|knot|pihole|adguard|blocky)[^/]*$`)
	// DNSServerArgument matches an argument of CoreDNS or of NodeLocal DNSCache.
	DNSServerArgument = regexp.MustCompile(`Corefile|^--?localip`)
)

// CannotFollow says why a pod that inherits its node's resolvers must not get the node's /etc/resolv.conf, or is empty.
func CannotFollow(pod *corev1.PodSpec) string {
	containers := slices.Concat(pod.InitContainers, pod.Containers)
	switch {
	case slices.ContainsFunc(containers, servesDNS):
		return "it may be a DNS server, which its node's /etc/resolv.conf may name"
	case !pod.HostNetwork:
		return "it is off the host's network, where its node's /etc/resolv.conf may not work"
	case pod.DNSConfig != nil:
		return "it has a dnsConfig of its own"
	case slices.ContainsFunc(containers, mountsResolvConf):
		return "it has a mount at /etc or /etc/resolv.conf"
	case isForWindows(pod):
		return "it is for Windows"
	}
	return ""
}

func servesDNS(c corev1.Container) bool {
	return DNSServerName.MatchString(c.Name) || DNSServerName.MatchString(c.Image) ||
		slices.ContainsFunc(slices.Concat(c.Command, c.Args), DNSServerArgument.MatchString) ||
		slices.ContainsFunc(c.Ports, func(port corev1.ContainerPort) bool { return port.ContainerPort == resolvers.DefaultPort })
}

func mountsResolvConf(c corev1.Container) bool {
	return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return HidesResolvConf.MatchString(m.MountPath) })
}

func isForWindows(pod *corev1.PodSpec) bool {
	const windows = string(corev1.Windows)
	asksForWindows := func(term corev1.NodeSelectorTerm) bool {
		return slices.ContainsFunc(term.MatchExpressions, func(e corev1.NodeSelectorRequirement) bool {
			return e.Operator == corev1.NodeSelectorOpIn && slices.Contains(e.Values, windows)
		})
	}
	hasOptions := func(c corev1.Container) bool {
		return c.SecurityContext != nil && c.SecurityContext.WindowsOptions != nil
	}
	return pod.OS != nil && pod.OS.Name == corev1.Windows || pod.NodeSelector[corev1.LabelOSStable] == windows ||
		pod.SecurityContext != nil && pod.SecurityContext.WindowsOptions != nil || slices.ContainsFunc(pod.Containers, hasOptions) ||
		slices.ContainsFunc(requiredNodes(pod), asksForWindows)
}

// requiredNodes are the terms of a pod's node affinity, one of which its node must meet.
func requiredNodes(pod *corev1.PodSpec) []corev1.NodeSelectorTerm {
	if a := pod.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		return a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	}
	return nil
}

// Follows reports whether a pod has the volume of a pin that follows the node.
func Follows(pod *corev1.PodSpec) bool { return slices.ContainsFunc(pod.Volumes, isFollowVolume) }

func isFollowVolume(volume corev1.Volume) bool { return volume.Name == FollowVolume }

// Following is the pod with its node's /etc/resolv.conf in every container that has no such mount yet.
func Following(pod *corev1.PodSpec) *corev1.PodSpec {
	pod = pod.DeepCopy()
	pod.DNSPolicy, pod.DNSConfig = corev1.DNSNone, &corev1.PodDNSConfig{Nameservers: []string{Placeholder}}
	if !Follows(pod) {
		pod.Volumes = slices.Insert(pod.Volumes, 0, hostMount{FollowVolume, etcFile.path, etcFile.kind}.volume())
	}
	for _, c := range containersOf(pod) {
		if !mountsResolvConf(*c) {
			c.VolumeMounts = slices.Insert(c.VolumeMounts, 0, corev1.VolumeMount{Name: FollowVolume, MountPath: etcFile.path, ReadOnly: true})
		}
	}
	return pod
}

// WithDNS is the pod with those settings, and without the mounts of Following, which would hide them.
func WithDNS(pod *corev1.PodSpec, policy corev1.DNSPolicy, config *corev1.PodDNSConfig) *corev1.PodSpec {
	pod = pod.DeepCopy()
	pod.DNSPolicy, pod.DNSConfig = policy, config
	unmount(pod, isFollowVolume)
	return pod
}
