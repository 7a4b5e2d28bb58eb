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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	for _, c := range where(slices.Concat(pod.InitContainers, pod.Containers), isSidecar) {
		text, _ := FlagValue(c, api.SidecarFlag)
		if n, err := strconv.ParseUint(text, 10, 8); err == nil {
			return api.Slot(n)
		}
	}
	return 0
}

// UsesSidecar reports whether the cache asks its sidecar. An owner's kubectl apply puts dnsPolicy back, and leaves the rest.
func UsesSidecar(pod *corev1.PodSpec) bool {
	return pod.DNSPolicy == corev1.DNSNone && listsSidecar(pod)
}

func listsSidecar(pod *corev1.PodSpec) bool {
	return SlotOf(pod) > 0 && pod.DNSConfig != nil && slices.Equal(pod.DNSConfig.Nameservers, []string{SlotOf(pod).Address().String()})
}

// SidecarAlone is the pod with the sidecar as its only container, or with none.
func SidecarAlone(pod *corev1.PodSpec) corev1.PodSpec {
	alone := *pod
	alone.InitContainers, alone.Containers = nil, where(pod.InitContainers, isSidecar)
	return alone
}

// TrialPod runs a cache's sidecar by itself, at an address that no cache asks.
func TrialPod(cache *corev1.PodSpec) corev1.PodSpec {
	pod := SidecarAlone(cache.DeepCopy())
	c, fresh := &pod.Containers[0], newSidecar(trialSlot)
	c.Args, c.ReadinessProbe, c.StartupProbe, c.RestartPolicy = fresh.Args, fresh.StartupProbe, nil, nil
	c.LivenessProbe = nil // it would ask the cache's own sidecar
	pod.DNSConfig.Nameservers = []string{trialSlot.Address().String()}
	pod.PriorityClassName, c.Resources = "", corev1.ResourceRequirements{} // it must push out no other pod
	return pod
}

func newSidecar(slot api.Slot) corev1.Container {
	uid := &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata.uid"}}
	listens := &corev1.TCPSocketAction{Host: slot.Address().String(), Port: intstr.FromInt32(resolvers.DefaultPort)}
	// The kernel accepts connections for a process that hangs, so only a request shows that.
	replies := &corev1.HTTPGetAction{Host: listens.Host, Port: intstr.FromInt32(api.SidecarMetricsPort), Path: "/metrics"}
	return corev1.Container{
		Name: sidecarName, Args: []string{fmt.Sprintf("-%s=%d", api.SidecarFlag, slot)},
		// Kubelet starts the cache when the probe has passed, and stops it first.
		RestartPolicy: new(corev1.ContainerRestartPolicyAlways),
		StartupProbe:  &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: listens}, PeriodSeconds: 1, FailureThreshold: 60},
		LivenessProbe: &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{HTTPGet: replies},
			PeriodSeconds: 10, TimeoutSeconds: 5, FailureThreshold: 3, TerminationGracePeriodSeconds: new(int64(1)),
		},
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

func (p *patcher) putSidecar(cache workload, exclude []string) error {
	pod := &cache.template.Spec
	i := slices.IndexFunc(pod.InitContainers, func(c corev1.Container) bool { return c.Name == sidecarName })
	if i < 0 {
		slot := firstSlot
		if strings.HasSuffix(cache.GetName(), "-second") {
			slot = secondSlot
		}
		i, pod.InitContainers = 0, slices.Insert(pod.InitContainers, 0, newSidecar(slot))
	}
	sidecar := podContainer{&pod.InitContainers[i], pod, cache.Object}
	if SlotOf(pod) == 0 {
		return cache.Errorf("the container name %q, which is for the sidecar, is taken", sidecarName)
	}
	sidecar.Image = p.Image
	p.replaceForward(sidecar, p.settings().with(settings{exclude: exclude}))
	if err := cmp.Or(p.chooseAgentUse(sidecar), sidecar.mount(p.hostMounts(defaultMounts, p.RankedFiles()))); err != nil {
		return err
	}
	sum := sha256.Sum256(fmt.Append(nil, sidecar.Image, untyped(sidecar.Env), untyped(sidecar.VolumeMounts)))
	metav1.SetMetaDataAnnotation(&cache.template.ObjectMeta, SidecarAnnotation, fmt.Sprintf("%.8x", sum))
	if pod.DNSPolicy != corev1.DNSNone {
		cache.template.Annotations[policyAnnotation] = string(pod.DNSPolicy)
	}
	pod.DNSPolicy, pod.DNSConfig = corev1.DNSNone, cmp.Or(pod.DNSConfig, &corev1.PodDNSConfig{})
	pod.DNSConfig.Nameservers = []string{SlotOf(pod).Address().String()}
	return cache.setTemplate(cache.template)
}

// FitCaches gives each cache the sidecar of just these options, or none. What else the user has set on a sidecar stays.
func FitCaches(in *Stream, opts Options) (*Stream, error) {
	out, err := in.Edit(func(objects []*Object) error {
		caches, err := cachesIn(objects)
		for _, w := range caches {
			pod := &w.template.Spec
			if i := slices.IndexFunc(pod.InitContainers, isSidecar); i >= 0 {
				pod.InitContainers[i].Env = slices.DeleteFunc(pod.InitContainers[i].Env, isSetting)
				unmount(pod, func(v corev1.Volume) bool { return strings.HasPrefix(v.Name, VolumePrefix) })
				if !opts.NodeCache {
					dropSidecar(&w.template)
				}
				err = cmp.Or(err, w.setTemplate(w.template))
			}
		}
		return err
	})
	if err != nil || !opts.NodeCache {
		return out, err
	}
	return PatchCaches(out, opts)
}

func isSetting(v corev1.EnvVar) bool {
	return slices.Contains([]string{api.ReplaceForwardVariable, api.FilesVariable, api.ExcludeVariable, api.FailoverVariable, api.NodeAgentVariable}, v.Name)
}

func dropSidecar(cache *corev1.PodTemplateSpec) {
	pod := &cache.Spec
	if listsSidecar(pod) {
		pod.DNSPolicy = cmp.Or(corev1.DNSPolicy(cache.Annotations[policyAnnotation]), corev1.DNSDefault)
		if pod.DNSConfig.Nameservers = nil; len(pod.DNSConfig.Searches)+len(pod.DNSConfig.Options) == 0 {
			pod.DNSConfig = nil
		}
	}
	pod.InitContainers = slices.DeleteFunc(pod.InitContainers, isSidecar)
	delete(cache.Annotations, SidecarAnnotation)
	delete(cache.Annotations, policyAnnotation)
}
