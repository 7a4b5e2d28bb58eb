package manifest

import (
	"cmp"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// podContainer is a container in the pod of a workload. Its edits change that pod.
type podContainer struct {
	*corev1.Container
	pod      *corev1.PodSpec
	workload *Object
}

// containersOf includes the init containers.
func containersOf(pod *corev1.PodSpec) (all []*corev1.Container) {
	for _, list := range [][]corev1.Container{pod.Containers, pod.InitContainers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

// CoreDNSContainer finds the container that runs CoreDNS. Names and labels differ between
// distributions, so it goes by the image and the arguments.
func CoreDNSContainer(pod *corev1.PodSpec) (index int, ok bool) {
	index = slices.IndexFunc(pod.Containers, runsCoreDNS)
	return index, index >= 0
}

func runsCoreDNS(c corev1.Container) bool {
	conf, hasConf := FlagValue(c, "conf")
	image := imageBase(c.Image)
	switch {
	case IsNodeCache(c), runsAgent(c), isSidecar(c):
		return false
	case hasConf:
		return path.Base(conf) == "Corefile" || strings.Contains(image+" "+c.Name, "coredns")
	default:
		return c.Name == "coredns" || image == "coredns"
	}
}

// IsNodeCache knows NodeLocal DNSCache, which takes a Corefile too but is another program.
func IsNodeCache(c corev1.Container) bool {
	_, hasLocalIP := FlagValue(c, "localip")
	return hasLocalIP || strings.Contains(imageBase(c.Image)+" "+c.Name, "node-cache")
}

// SplitImage parts an image reference at its tag, or at its digest if it has no tag.
// It does not validate, since a manifest may hold a placeholder such as ${TAG}.
func SplitImage(image string) (repository, rest string) {
	name, _, _ := strings.Cut(image, "@")
	if colon := strings.LastIndex(name, ":"); colon > strings.LastIndex(name, "/") {
		name = name[:colon]
	}
	return name, image[len(name):]
}

// TagOf is empty for an image without a tag.
func TagOf(image string) string {
	name, _, _ := strings.Cut(image, "@")
	_, tag := SplitImage(name)
	return strings.TrimPrefix(tag, ":")
}

func imageBase(image string) string {
	repository, _ := SplitImage(image)
	return path.Base(repository)
}

// FlagValue reads a flag as Go's flag package does.
func FlagValue(c corev1.Container, name string) (value string, found bool) {
	args := slices.Concat(c.Command, c.Args)
	for i, arg := range args {
		flag, inline, hasInline := strings.Cut(arg, "=")
		switch {
		case flag != "-"+name && flag != "--"+name:
		case hasInline:
			value, found = inline, true
		case i+1 < len(args):
			value, found = args[i+1], true
		}
	}
	return value, found
}

// corefilePath is the file that a CoreDNS container reads.
func corefilePath(c corev1.Container) string {
	conf, _ := FlagValue(c, "conf")
	if conf = cmp.Or(conf, "Corefile"); path.IsAbs(conf) {
		return path.Clean(conf)
	}
	return path.Join("/", c.WorkingDir, conf)
}

// mountedAt finds the volume that supplies a file of a container, and the file's path within it.
func mountedAt(pod *corev1.PodSpec, c corev1.Container, file string) (volume corev1.Volume, inside string, ok bool) {
	deepest := -1
	for _, mount := range c.VolumeMounts {
		dir := strings.TrimSuffix(path.Clean(mount.MountPath), "/")
		rest, under := strings.CutPrefix(file+"/", dir+"/")
		index := slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
		if under && index >= 0 && len(dir) > deepest {
			deepest, volume, inside = len(dir), pod.Volumes[index], path.Join(mount.SubPath, rest)
		}
	}
	return volume, inside, deepest >= 0
}

func configMapSources(volume corev1.Volume) (sources []corev1.ConfigMapProjection) {
	if v := volume.ConfigMap; v != nil {
		sources = append(sources, corev1.ConfigMapProjection{LocalObjectReference: v.LocalObjectReference, Items: v.Items})
	}
	if volume.Projected != nil {
		for _, source := range volume.Projected.Sources {
			if source.ConfigMap != nil {
				sources = append(sources, *source.ConfigMap)
			}
		}
	}
	return sources
}

// ConfigMapKey names the ConfigMap and the key that hold the Corefile of a container.
func ConfigMapKey(pod *corev1.PodSpec, c corev1.Container) (name, key string, ok bool) {
	volume, inside, _ := mountedAt(pod, c, corefilePath(c))
	sources := configMapSources(volume)
	for _, source := range sources {
		if i := slices.IndexFunc(source.Items, func(item corev1.KeyToPath) bool { return path.Clean(item.Path) == inside }); i >= 0 {
			return source.Name, source.Items[i].Key, true
		}
	}
	if i := slices.IndexFunc(sources, func(s corev1.ConfigMapProjection) bool { return len(s.Items) == 0 }); i >= 0 {
		return sources[i].Name, inside, true
	}
	return "", "", false
}
