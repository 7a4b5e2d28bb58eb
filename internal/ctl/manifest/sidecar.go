package manifest

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/resolvers"
)

const (
	// SidecarAnnotation is a checksum of the sidecar's settings, by which a pod is known to be up to date.
	SidecarAnnotation = "coredns-upstreams/sidecar"
	// policyAnnotation is the dnsPolicy that the cache had before.
	policyAnnotation = "coredns-upstreams/dns-policy"
	sidecarName      = "upstreams"
)

// The slots. kubespray can run a second cache beside the first.
const (
	firstSlot api.Slot = iota + 1
	secondSlot
	trialSlot
)

func isSidecar(c corev1.Container) bool {
	_, hasSlot := FlagValue(c, api.SidecarFlag)
	return hasSlot && c.Name == sidecarName
}

// SlotOf is 0 for a pod without the sidecar.
func SlotOf(pod *corev1.PodSpec) api.Slot {
	for _, c := range SidecarAlone(pod).Containers {
		text, _ := FlagValue(c, api.SidecarFlag)
		if n, err := strconv.ParseUint(text, 10, 8); err == nil {
			return api.Slot(n)
		}
	}
	return 0
}

// UsesSidecar reports whether the cache asks its sidecar. An owner's kubectl apply puts dnsPolicy back, and leaves the rest.
func UsesSidecar(pod *corev1.PodSpec) bool {
	return SlotOf(pod) > 0 && pod.DNSPolicy == corev1.DNSNone && pod.DNSConfig != nil &&
		slices.Equal(pod.DNSConfig.Nameservers, []string{SlotOf(pod).Address().String()})
}

// SidecarAlone is the pod with the sidecar as its only container, or with none.
func SidecarAlone(pod *corev1.PodSpec) corev1.PodSpec {
	alone := *pod
	alone.InitContainers, alone.Containers = nil, slices.DeleteFunc(slices.Clone(pod.InitContainers), func(c corev1.Container) bool { return !isSidecar(c) })
	return alone
}

// TrialPod runs a cache's sidecar by itself, at an address that no cache asks.
func TrialPod(cache *corev1.PodSpec) corev1.PodSpec {
	pod := SidecarAlone(cache.DeepCopy())
	c, fresh := &pod.Containers[0], newSidecar(trialSlot)
	c.Args, c.ReadinessProbe, c.StartupProbe, c.RestartPolicy = fresh.Args, fresh.StartupProbe, nil, nil
	pod.DNSConfig.Nameservers = []string{trialSlot.Address().String()}
	pod.PriorityClassName, c.Resources = "", corev1.ResourceRequirements{} // it must push out no other pod
	return pod
}

func newSidecar(slot api.Slot) corev1.Container {
	uid := &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata.uid"}}
	listens := &corev1.TCPSocketAction{Host: slot.Address().String(), Port: intstr.FromInt32(resolvers.DefaultPort)}
	return corev1.Container{
		Name: sidecarName, Args: []string{fmt.Sprintf("-%s=%d", api.SidecarFlag, slot)},
		// Kubelet starts the cache when the probe has passed, and stops it first.
		RestartPolicy: new(corev1.ContainerRestartPolicyAlways),
		StartupProbe:  &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: listens}, PeriodSeconds: 1, FailureThreshold: 60},
		// To pull, the node may need the cache.
		ImagePullPolicy: corev1.PullIfNotPresent,
		Env:             []corev1.EnvVar{{Name: api.PodUIDVariable, ValueFrom: uid}},
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("30Mi")},
			Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("170Mi")},
		},
		SecurityContext: &corev1.SecurityContext{
			RunAsUser: new(int64(api.AgentUser)), AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
			Capabilities: &corev1.Capabilities{Add: []corev1.Capability{"NET_BIND_SERVICE"}, Drop: []corev1.Capability{"ALL"}},
		},
	}
}

// putSidecar gives it its variables and mounts in a pod of its own, where it is a CoreDNS like any other.
func (p *patcher) putSidecar(cache workload, given settings) error {
	pod := SidecarAlone(&cache.template.Spec)
	if len(pod.Containers) == 0 {
		slot := firstSlot
		if strings.HasSuffix(cache.GetName(), "-second") {
			slot = secondSlot
		}
		pod.Containers = []corev1.Container{newSidecar(slot)}
		if slices.ContainsFunc(cache.template.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == sidecarName }) {
			return cache.Errorf("the container name %q, which is for the sidecar, is taken", sidecarName)
		}
	}
	pod.Containers[0].Image = p.Image
	own := CoreDNS{Workload: &Object{*cache.DeepCopy(), cache.origin}, Template: corev1.PodTemplateSpec{Spec: pod}}
	own.Workload.inTemplate("spec")["containers"] = untyped(pod.Containers)
	p.setEnvironment(own, given)
	if err := cmp.Or(p.chooseAgentUse(own), own.mount(p.hostMounts(own, false))); err != nil {
		return err
	}
	spec, sidecar := cache.inTemplate("spec"), own.containerFields()
	deleteNamed(spec, "initContainers", sidecarName)
	others, _ := spec["initContainers"].([]any)
	spec["initContainers"], spec["volumes"] = append([]any{sidecar}, others...), own.Workload.inTemplate("spec")["volumes"]

	annotations := cache.inTemplate("metadata", "annotations")
	annotations[SidecarAnnotation] = fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, sidecar["image"], sidecar["env"], sidecar["volumeMounts"])))
	if pod.DNSPolicy != corev1.DNSNone {
		annotations[policyAnnotation] = string(pod.DNSPolicy)
	}
	pod.InitContainers = pod.Containers // for SlotOf
	spec["dnsPolicy"], mapAt(spec, "dnsConfig")["nameservers"] = string(corev1.DNSNone), []any{SlotOf(&pod).Address().String()}
	return nil
}

// FitCaches gives each cache the sidecar of just these options, or none. What else the user has set on a sidecar stays.
func FitCaches(in *Stream, opts Options) (*Stream, error) {
	out, err := in.Edit(func(objects []*Object) error {
		caches, err := cachesIn(objects)
		for _, w := range caches {
			if i := slices.IndexFunc(w.template.Spec.InitContainers, isSidecar); i >= 0 {
				dropSettings(w, i)
				if !opts.NodeCache {
					dropSidecar(w)
				}
			}
		}
		return err
	})
	if err != nil || !opts.NodeCache {
		return out, err
	}
	return PatchCaches(out, opts)
}

func dropSettings(cache workload, index int) {
	spec := cache.inTemplate("spec")
	sidecar := spec["initContainers"].([]any)[index].(map[string]any)
	deleteNamed(sidecar, "env", api.ReplaceForwardVariable, api.FilesVariable, api.ExcludeVariable, api.FailoverVariable, api.NodeAgentVariable)
	for _, volume := range cache.template.Spec.Volumes {
		if strings.HasPrefix(volume.Name, VolumePrefix) {
			deleteNamed(spec, "volumes", volume.Name)
			deleteNamed(sidecar, "volumeMounts", volume.Name)
		}
	}
}

func dropSidecar(cache workload) {
	spec, annotations := cache.inTemplate("spec"), cache.inTemplate("metadata", "annotations")
	deleteNamed(spec, "initContainers", sidecarName)
	if config := cache.template.Spec.DNSConfig; config != nil && slices.Equal(config.Nameservers, []string{SlotOf(&cache.template.Spec).Address().String()}) {
		spec["dnsPolicy"] = cmp.Or(cache.template.Annotations[policyAnnotation], string(corev1.DNSDefault))
		if delete(mapAt(spec, "dnsConfig"), "nameservers"); len(mapAt(spec, "dnsConfig")) == 0 {
			delete(spec, "dnsConfig")
		}
	}
	delete(annotations, SidecarAnnotation)
	delete(annotations, policyAnnotation)
}
