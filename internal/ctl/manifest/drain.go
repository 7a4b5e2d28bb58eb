package manifest

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"example.com/coredns-upstreams/internal/corefile"
)

// strategyFields name the part of each kind's spec that says how it rolls.
var strategyFields = map[string]string{"Deployment": "strategy", "DaemonSet": "updateStrategy"}

func (p *patcher) drain(found []CoreDNS) error {
	for _, c := range found {
		if _, err := c.editCorefile(corefile.AddLameduck); err != nil {
			return err
		}
		p.noteNoReload(c)
		overlaid, err := p.overlaid(c)
		if err != nil {
			return err
		}
		reason := cmp.Or(c.cannotSurge(), overlaid.cannotSurge())
		if c.Surges() {
			if reason != "" && overlaid.Surges() {
				p.notef(c.Workload, "with maxUnavailable 0, a rollout may wait for ever: %s", reason)
			}
			continue
		}
		if reason != "" {
			p.notef(c.Workload, "a rollout still stops an old pod before it starts a new one: %s; run two replicas or more", reason)
			continue
		}
		strategy := mapAt(c.Workload.Object, "spec", strategyFields[c.Workload.GetKind()])
		if c.strategy().Type == appsv1.RecreateDeploymentStrategyType {
			strategy["type"] = string(appsv1.RollingUpdateDeploymentStrategyType)
		}
		surge := c.strategy().RollingUpdate.MaxSurge
		rolling := mapAt(strategy, "rollingUpdate")
		rolling["maxUnavailable"] = int64(0)
		if isZero(surge) || surge == nil && c.Workload.GetKind() == "DaemonSet" { // whose default is 0
			rolling["maxSurge"] = int64(1)
		}
	}
	return nil
}

// noteNoReload knows the pods that a new lameduck does not reach while they run.
func (p *patcher) noteNoReload(c CoreDNS) {
	neverRefreshed := func(mount corev1.VolumeMount) bool {
		return mount.SubPath != "" && strings.HasPrefix(asFolder(corefilePath(c.container())), asFolder(mount.MountPath))
	}
	switch file, err := corefile.Parse(c.Corefile); {
	case err != nil || file.Drains():
	case len(file.Running("reload")) == 0:
		p.notef(c.ConfigMap, "the Corefile has no reload plugin, so the pods that run now will stop without a lameduck")
	case slices.ContainsFunc(c.container().VolumeMounts, neverRefreshed):
		p.notef(c.Workload, "kubelet never refreshes a Corefile that is mounted with subPath, so the pods that run now will stop without a lameduck")
	}
}

// overlaid is a copy of the workload with its overlays, which may bring an obstacle of their own.
func (p *patcher) overlaid(c CoreDNS) (CoreDNS, error) {
	copied := *c.Workload // a merge leaves the old fields as they are
	c.Workload = &copied
	name := c.container().Name
	own := slices.DeleteFunc(slices.Clone(p.patches), func(patch *Object) bool { return !copied.Ref().Matches(patch.Ref()) })
	if len(own) == 0 {
		return c, nil
	}
	err := applyOverlays(own, []*Object{&copied})
	if err == nil {
		c.Template, err = copied.PodTemplate()
	}
	c.Container = slices.IndexFunc(c.Template.Spec.Containers, func(other corev1.Container) bool { return other.Name == name })
	if err == nil && c.Container < 0 {
		err = own[len(own)-1].Errorf("an overlay cannot delete the container %q", name)
	}
	return c, err
}

// strategy serves a DaemonSet too, whose fields are a Deployment's.
func (c CoreDNS) strategy() appsv1.DeploymentStrategy {
	var strategy appsv1.DeploymentStrategy
	_ = c.Workload.Decode(&strategy, "spec", strategyFields[c.Workload.GetKind()]) // what is malformed does not surge
	if strategy.RollingUpdate == nil {
		strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{}
	}
	return strategy
}

// Surges reports whether a rollout starts a new pod before it stops an old one.
func (c CoreDNS) Surges() bool {
	strategy := c.strategy()
	return (strategy.Type == "" || strategy.Type == appsv1.RollingUpdateDeploymentStrategyType) && isZero(strategy.RollingUpdate.MaxUnavailable)
}

func isZero(amount *intstr.IntOrString) bool {
	return amount != nil && (amount.String() == "0" || amount.String() == "0%")
}

func (c CoreDNS) cannotSurge() string {
	switch kind := c.Workload.GetKind(); {
	case strategyFields[kind] == "":
		return "a " + kind + " knows no other way"
	case string(c.strategy().Type) == string(appsv1.OnDeleteDaemonSetStrategyType):
		return "its updateStrategy is OnDelete"
	default:
		return SurgeObstacle(&c.Template)
	}
}

// SurgeObstacle says why a new pod might wait for ever beside an old one, or nothing if it would not.
func SurgeObstacle(template *corev1.PodTemplateSpec) string {
	pod := template.Spec
	if pod.HostNetwork {
		return "with hostNetwork, two pods cannot share a node's ports"
	}
	for _, container := range pod.Containers {
		if slices.ContainsFunc(container.Ports, func(port corev1.ContainerPort) bool { return port.HostPort != 0 }) {
			return "two pods cannot share a node's hostPort"
		}
	}
	if pod.Affinity == nil || pod.Affinity.PodAntiAffinity == nil {
		return ""
	}
	for _, term := range pod.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		sameRevisionOnly := slices.Contains(term.MatchLabelKeys, appsv1.DefaultDeploymentUniqueLabelKey)
		if err == nil && selector.Matches(labels.Set(template.Labels)) && !sameRevisionOnly {
			return "its required anti-affinity could leave the new pod without a node"
		}
	}
	return ""
}
