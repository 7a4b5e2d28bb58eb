package manifest

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const (
	// VolumePrefix begins the name of each volume that Patch adds.
	VolumePrefix = "upstreams-"
	// HostRoot is where the pod sees the node's files.
	HostRoot = "/host"
)

// hostMount is a file or folder of the node. The OrCreate types matter: with no type a missing
// file becomes a folder on the node, and with File it keeps the pod from starting.
type hostMount struct {
	name, path string
	kind       corev1.HostPathType
}

var (
	etcFile   = hostMount{VolumePrefix + "etc-resolv-conf", "/etc/resolv.conf", corev1.HostPathFileOrCreate}
	etcFolder = hostMount{VolumePrefix + "etc", "/etc", corev1.HostPathDirectory}
	// firstMounts are those that every version's install has. 9c841b6 had no others.
	firstMounts = []hostMount{
		etcFile,
		{VolumePrefix + "systemd-resolve", "/run/systemd/resolve", corev1.HostPathDirectoryOrCreate},
		{VolumePrefix + "network-manager", "/run/NetworkManager", corev1.HostPathDirectoryOrCreate},
		{VolumePrefix + "resolvconf", "/run/resolvconf", corev1.HostPathDirectoryOrCreate},
	}
	defaultMounts = slices.Concat(firstMounts, []hostMount{{VolumePrefix + "netconfig", "/run/netconfig", corev1.HostPathDirectoryOrCreate}})
)

func (m hostMount) volume() corev1.Volume {
	return corev1.Volume{Name: m.name, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: m.path, Type: &m.kind}}}
}

// hostMounts lists the user's folders first, since they may hold the rest.
func (o Options) hostMounts(defaults []hostMount, files []string) []hostMount {
	mounts := o.hostFolders()
	if o.MountEtc {
		mounts = append(mounts, etcFolder)
	}
	mounts = append(mounts, defaults...)
	if o.NodeAgent.Wanted() {
		mounts = append(mounts, agentMount)
	}
	for _, file := range files {
		mounts = append(mounts, hostFileMounts(file)...)
	}
	return mounts
}

// sees reports whether the container has a path of the node where the plugin looks for it.
func (c podContainer) sees(nodePath string) bool {
	volume, inside, _ := mountedAt(c.pod, *c.Container, HostRoot+nodePath)
	return volume.HostPath != nil && path.Join(volume.HostPath.Path, inside) == nodePath
}

// SeesNodeFiles reports whether the pods have the mounts that every version's install has.
func (c CoreDNS) SeesNodeFiles() bool {
	return !slices.ContainsFunc(firstMounts, func(m hostMount) bool { return !c.container().sees(m.path) })
}

// WithoutMounts reports whether the install was asked to mount nothing, and nothing is mounted.
func (c CoreDNS) WithoutMounts() bool {
	return c.Template.Annotations[MountsAnnotation] == noMounts && !c.SeesNodeFiles()
}

// mount adds what the container does not see yet. New entries go first, as variables do.
func (c podContainer) mount(wanted []hostMount) error {
	// A file's own mount would hide the live file of a new folder.
	missing := where(wanted, func(m hostMount) bool { return !c.sees(m.path) })
	unmount(c.pod, func(v corev1.Volume) bool {
		holds := func(m hostMount) bool { return strings.HasPrefix(v.HostPath.Path, m.path+"/") }
		return v.HostPath != nil && strings.HasPrefix(v.Name, VolumePrefix) && v.Name != agentMount.name && slices.ContainsFunc(missing, holds)
	})
	oldVolumes, oldMounts := len(c.pod.Volumes), len(c.VolumeMounts)
	for _, m := range wanted {
		if c.sees(m.path) && (m != agentMount || UsesAgent(c.pod)) { // the agent's own mount is its mark
			continue
		}
		mount := corev1.VolumeMount{Name: m.name, MountPath: HostRoot + m.path, ReadOnly: true}
		if other, _, mounted := mountedAt(c.pod, *c.Container, mount.MountPath); mounted && !c.sees(m.path) {
			return c.workload.Errorf("the volume %q is mounted where the node's %s must go, %s", other.Name, m.path, mount.MountPath)
		}
		if !slices.ContainsFunc(c.pod.Volumes, func(v corev1.Volume) bool { return v.Name == m.name }) {
			c.pod.Volumes = slices.Insert(c.pod.Volumes, len(c.pod.Volumes)-oldVolumes, m.volume())
		}
		if c.VolumeMounts = slices.Insert(c.VolumeMounts, len(c.VolumeMounts)-oldMounts, mount); !c.sees(m.path) {
			return c.workload.Errorf("the volume name %q, which is for the node's %s, is taken", m.name, m.path)
		}
	}
	return nil
}

// unmount takes some volumes out of a pod and of its containers.
func unmount(pod *corev1.PodSpec, unwanted func(corev1.Volume) bool) {
	for _, volume := range where(pod.Volumes, unwanted) {
		for _, c := range containersOf(pod) {
			c.VolumeMounts = slices.DeleteFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume.Name })
		}
	}
	pod.Volumes = slices.DeleteFunc(pod.Volumes, unwanted)
}
