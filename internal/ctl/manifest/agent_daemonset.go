package manifest

import (
	"errors"
	"maps"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"example.com/coredns-upstreams/internal/api"
)

const (
	// AgentName names the DaemonSet. A node has one socket, so all CoreDNS workloads share it.
	AgentName = "coredns-upstreams-agent"
	// AgentSelector picks the agent's pods.
	AgentSelector = nameLabel + "=" + AgentName

	nameLabel    = "app.kubernetes.io/name"
	agentProgram = "/upstreams-agent"
)

// IsAgent knows the agent's pod, which has CoreDNS's image.
func IsAgent(pod *corev1.PodSpec) bool { return slices.ContainsFunc(pod.Containers, runsAgent) }

func runsAgent(c corev1.Container) bool { return len(c.Command) > 0 && c.Command[0] == agentProgram }

// NewAgent gives the DaemonSet for those of the pods that use the agent, or nil if none does.
// It has the image of the first, and runs wherever any of them may.
func NewAgent(namespace string, labels map[string]string, pods []corev1.PodSpec) *appsv1.DaemonSet {
	users := slices.DeleteFunc(slices.Clone(pods), func(pod corev1.PodSpec) bool { return !UsesAgent(&pod) })
	if len(users) == 0 {
		return nil
	}
	pod := agentPod(users[0])
	pod.NodeSelector, pod.Affinity, pod.Tolerations = sharedSelector(users), anyNodeAffinity(users), allTolerations(users)
	selector := map[string]string{nameLabel: AgentName}
	all := maps.Clone(selector)
	maps.Copy(all, labels)
	return &appsv1.DaemonSet{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "DaemonSet"},
		ObjectMeta: metav1.ObjectMeta{Name: AgentName, Namespace: namespace, Labels: all},
		Spec: appsv1.DaemonSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: selector},
			// A new agent takes the socket over before the old one stops. It has no port for a probe, so time stands in.
			MinReadySeconds: 2,
			UpdateStrategy: appsv1.DaemonSetUpdateStrategy{
				Type: appsv1.RollingUpdateDaemonSetStrategyType,
				// A share, since node by node a large cluster would outlast an install's timeout.
				RollingUpdate: &appsv1.RollingUpdateDaemonSet{MaxSurge: new(intstr.FromString("25%")), MaxUnavailable: new(intstr.FromInt32(0))},
			},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: selector}, Spec: pod},
		},
	}
}

func agentPod(coreDNS corev1.PodSpec) corev1.PodSpec {
	const rootVolume, folderVolume = "node", "folder"
	user, _ := agentUser(&coreDNS)
	serve := corev1.Container{
		Name: "agent", Command: []string{agentProgram},
		Image: user.Image, ImagePullPolicy: user.ImagePullPolicy,
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("20Mi")},
			Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("100Mi")},
		},
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
			Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
		VolumeMounts: []corev1.VolumeMount{{Name: folderVolume, MountPath: api.AgentFolder}},
	}
	prepare := *serve.DeepCopy()
	prepare.Name, prepare.Args = "prepare", []string{"prepare"}
	prepare.SecurityContext.RunAsUser, prepare.SecurityContext.RunAsNonRoot = new(int64(0)), new(false)
	prepare.SecurityContext.Capabilities.Add = []corev1.Capability{"CHOWN"}
	// The node's /etc/resolv.conf may link anywhere, also into what is mounted later.
	serve.VolumeMounts = append(serve.VolumeMounts,
		corev1.VolumeMount{Name: rootVolume, MountPath: HostRoot, ReadOnly: true, MountPropagation: new(corev1.MountPropagationHostToContainer)})

	hostPath := func(name, path string, kind corev1.HostPathType) corev1.Volume {
		return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path, Type: &kind}}}
	}
	return corev1.PodSpec{
		HostNetwork: true,
		// It resolves no name. With the node's resolvers, kubelet would warn where there are more than three.
		DNSPolicy: corev1.DNSClusterFirstWithHostNet,
		// The account may hold the secret that pulls the image.
		ServiceAccountName: coreDNS.ServiceAccountName, AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
		ImagePullSecrets: coreDNS.ImagePullSecrets, PriorityClassName: coreDNS.PriorityClassName,
		SecurityContext: &corev1.PodSecurityContext{
			RunAsUser: new(int64(api.AgentUser)), RunAsGroup: new(int64(api.AgentUser)), RunAsNonRoot: new(true),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		InitContainers: []corev1.Container{prepare},
		Containers:     []corev1.Container{serve},
		Volumes:        []corev1.Volume{hostPath(folderVolume, api.AgentFolder, agentMount.kind), hostPath(rootVolume, "/", corev1.HostPathDirectory)},
	}
}

// sharedSelector is what all the pods ask of a node. The image is for Linux, whether they say so or not.
func sharedSelector(pods []corev1.PodSpec) map[string]string {
	shared := map[string]string{}
	maps.Copy(shared, pods[0].NodeSelector)
	for _, pod := range pods[1:] {
		maps.DeleteFunc(shared, func(key, value string) bool { other, asks := pod.NodeSelector[key]; return !asks || other != value })
	}
	shared[corev1.LabelOSStable] = string(corev1.Linux)
	return shared
}

func anyNodeAffinity(pods []corev1.PodSpec) *corev1.Affinity {
	var terms []corev1.NodeSelectorTerm
	for _, pod := range pods {
		if pod.Affinity == nil || pod.Affinity.NodeAffinity == nil || pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
			return nil
		}
		terms = appendNew(terms, pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms...)
	}
	return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: terms}}}
}

func allTolerations(pods []corev1.PodSpec) (all []corev1.Toleration) {
	for _, pod := range pods {
		for _, toleration := range pod.Tolerations {
			toleration.TolerationSeconds = nil // the agent must not leave before CoreDNS
			all = appendNew(all, toleration)
		}
	}
	return all
}

func appendNew[T any](list []T, more ...T) []T {
	for _, item := range more {
		if !slices.ContainsFunc(list, func(other T) bool { return reflect.DeepEqual(other, item) }) {
			list = append(list, item)
		}
	}
	return list
}

// AgentFor gives the DaemonSet for the CoreDNS workloads and the caches of a stream, or nil if none uses the agent.
func AgentFor(in *Stream, labels map[string]string) (*appsv1.DaemonSet, error) {
	found, err := Find(in)
	if err != nil && !errors.Is(err, ErrNoCoreDNS) {
		return nil, err
	}
	caches, err := cachesIn(in.objects)
	namespace, pods := "", PodsOf(found)
	for _, w := range caches {
		namespace, pods = w.GetNamespace(), append(pods, w.template.Spec)
	}
	if len(found) > 0 {
		namespace = found[0].Workload.GetNamespace()
	}
	return NewAgent(namespace, labels, pods), err
}

// PodsOf lists the pod specs of some workloads.
func PodsOf(found []CoreDNS) (pods []corev1.PodSpec) {
	for _, c := range found {
		pods = append(pods, c.Template.Spec)
	}
	return pods
}

// HasAgent reports whether a stream holds the agent's DaemonSet.
func HasAgent(in *Stream) bool { return slices.ContainsFunc(in.objects, isAgentDaemonSet) }

func isAgentDaemonSet(o *Object) bool { return o.GetKind() == "DaemonSet" && o.GetName() == AgentName }

// PutAgent adds the DaemonSet to a stream. Where that has one, only its image and its nodes change.
func PutAgent(in *Stream, agent *appsv1.DaemonSet) (*Stream, error) {
	fields := untyped(agent).(map[string]any)
	delete(fields, "status")
	if !HasAgent(in) {
		return in.add(fields)
	}
	wanted, pod := mapAt(fields, "spec", "template", "spec"), agent.Spec.Template.Spec
	return in.Edit(func(objects []*Object) error {
		object := objects[slices.IndexFunc(objects, isAgentDaemonSet)]
		var have corev1.PodSpec
		if err := object.Decode(&have, "spec", "template", "spec"); err != nil {
			return err
		}
		spec := object.inTemplate("spec")
		for _, key := range []string{"nodeSelector", "affinity", "tolerations", "imagePullSecrets"} {
			if spec[key] = wanted[key]; wanted[key] == nil {
				delete(spec, key)
			}
		}
		for list, containers := range map[string][]corev1.Container{"initContainers": have.InitContainers, "containers": have.Containers} {
			if i := slices.IndexFunc(containers, runsAgent); i >= 0 {
				container := spec[list].([]any)[i].(map[string]any)
				container["image"] = pod.Containers[0].Image
				if policy := pod.Containers[0].ImagePullPolicy; policy != "" {
					container["imagePullPolicy"] = string(policy)
				}
			}
		}
		return nil
	})
}
