package manifest

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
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

func runsAgent(c corev1.Container) bool { return len(c.Command) > 0 && c.Command[0] == agentProgram }

// NewAgent gives the DaemonSet for those of the pods that use the agent, or nil if none does.
// It has the image of the first, and runs wherever any of them may.
func NewAgent(namespace string, ownLabels map[string]string, pods []corev1.PodSpec) *appsv1.DaemonSet {
	users := where(pods, func(pod corev1.PodSpec) bool { return UsesAgent(&pod) })
	if len(users) == 0 {
		return nil
	}
	pod := agentPod(users[0])
	placeBeside(&pod, users)
	selector := map[string]string{nameLabel: AgentName}
	return &appsv1.DaemonSet{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "DaemonSet"},
		ObjectMeta: metav1.ObjectMeta{Name: AgentName, Namespace: namespace, Labels: labels.Merge(selector, ownLabels)},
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
	root, folder := hostMount{"node", "/", corev1.HostPathDirectory}, hostMount{"folder", agentMount.path, agentMount.kind}
	user := where(containersOf(&coreDNS), usesAgent)[0]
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
		VolumeMounts: []corev1.VolumeMount{{Name: folder.name, MountPath: api.AgentFolder}},
	}
	prepare := *serve.DeepCopy()
	prepare.Name, prepare.Args = "prepare", []string{"prepare"}
	prepare.SecurityContext.RunAsUser, prepare.SecurityContext.RunAsNonRoot = new(int64(0)), new(false)
	prepare.SecurityContext.Capabilities.Add = []corev1.Capability{"CHOWN"}
	// The node's /etc/resolv.conf may link anywhere, also into what is mounted later.
	serve.VolumeMounts = append(serve.VolumeMounts,
		corev1.VolumeMount{Name: root.name, MountPath: HostRoot, ReadOnly: true, MountPropagation: new(corev1.MountPropagationHostToContainer)})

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
		Volumes:        []corev1.Volume{folder.volume(), root.volume()},
	}
}

// placeBeside lets the agent run wherever any of the pods may. The image is for Linux, whether they say so or not.
func placeBeside(agent *corev1.PodSpec, pods []corev1.PodSpec) {
	shared := maps.Clone(pods[0].NodeSelector)
	var required corev1.NodeSelector
	for _, pod := range pods {
		maps.DeleteFunc(shared, func(key, value string) bool {
			return !labels.Set(pod.NodeSelector).Has(key) || pod.NodeSelector[key] != value
		})
		required.NodeSelectorTerms = unique(append(required.NodeSelectorTerms, requiredNodes(&pod)...))
		for _, toleration := range pod.Tolerations {
			toleration.TolerationSeconds = nil // the agent must not leave before CoreDNS
			agent.Tolerations = unique(append(agent.Tolerations, toleration))
		}
	}
	agent.NodeSelector = labels.Merge(shared, labels.Set{corev1.LabelOSStable: string(corev1.Linux)})
	if !slices.ContainsFunc(pods, func(pod corev1.PodSpec) bool { return len(requiredNodes(&pod)) == 0 }) {
		agent.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &required}}
	}
}

// AgentFor gives the DaemonSet for the CoreDNS workloads and the caches of a stream, or nil if none uses the agent.
func AgentFor(in *Stream, ownLabels map[string]string) (*appsv1.DaemonSet, error) {
	workloads, err := workloadsIn(where(in.objects, mentionsDNS))
	var pods []corev1.PodSpec
	var namespace string
	for _, w := range workloads {
		if UsesAgent(&w.template.Spec) {
			namespace, pods = cmp.Or(namespace, w.GetNamespace()), append(pods, w.template.Spec)
		}
	}
	return NewAgent(namespace, ownLabels, pods), err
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
	if !HasAgent(in) {
		fields := untyped(agent).(map[string]any)
		delete(fields, "status")
		return in.add(fields)
	}
	return in.Edit(func(objects []*Object) error {
		object := where(objects, isAgentDaemonSet)[0]
		template, err := object.PodTemplate()
		if err != nil {
			return err
		}
		pod, wanted := &template.Spec, agent.Spec.Template.Spec
		pod.NodeSelector, pod.Affinity, pod.Tolerations = wanted.NodeSelector, wanted.Affinity, wanted.Tolerations
		pod.ImagePullSecrets = wanted.ImagePullSecrets
		for _, c := range containersOf(pod) {
			if runsAgent(*c) {
				c.Image, c.ImagePullPolicy = wanted.Containers[0].Image, cmp.Or(wanted.Containers[0].ImagePullPolicy, c.ImagePullPolicy)
			}
		}
		return object.setTemplate(template)
	})
}
