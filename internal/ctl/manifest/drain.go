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

func (p *patcher) drain(c *CoreDNS) error {
	if p.ForPolicy {
		return nil
	}
	p.noteNoReload(*c)
	result, err := corefile.AddLameduck(c.Corefile)
	if err := c.setCorefile(result, err); err != nil {
		return err
	}
	p.noteAll(c.ConfigMap, result.Notes)
	overlaid, err := p.overlaid(*c) // an overlay may bring an obstacle of its own
	if err != nil {
		return err
	}
	if reason := cmp.Or(c.cannotSurge(), overlaid.cannotSurge()); reason != "" {
		p.notef(c.Workload, "a rollout cannot start a new pod first: %s; run two replicas or more, and let it stop an old pod first", reason)
	} else if !c.Surges() {
		c.surge()
	}
	return nil
}

// noteNoReload knows the pods that a new lameduck does not reach while they run.
func (p *patcher) noteNoReload(c CoreDNS) {
	neverRefreshed := func(mount corev1.VolumeMount) bool {
		return mount.SubPath != "" && strings.HasPrefix(asFolder(corefilePath(*c.container().Container)), asFolder(mount.MountPath))
	}
	switch file, err := corefile.Parse(c.Corefile); {
	case err != nil || file.Drains():
	case len(file.Running("reload")) == 0:
		p.notef(c.ConfigMap, "the Corefile has no reload plugin, so the pods that run now will stop without a lameduck")
	case slices.ContainsFunc(c.container().VolumeMounts, neverRefreshed):
		p.notef(c.Workload, "kubelet never refreshes a Corefile that is mounted with subPath, so the pods that run now will stop without a lameduck")
	}
}

func (c CoreDNS) surge() {
	old, field := c.strategy(), strategyFields[c.Workload.GetKind()]
	if old.Type == appsv1.RecreateDeploymentStrategyType {
		c.Workload.Set(string(appsv1.RollingUpdateDeploymentStrategyType), "spec", field, "type")
	}
	c.Workload.Set(int64(0), "spec", field, "rollingUpdate", "maxUnavailable")
	if surge := old.RollingUpdate.MaxSurge; isZero(surge) || surge == nil && c.Workload.GetKind() == "DaemonSet" { // whose default is 0
		c.Workload.Set(int64(1), "spec", field, "rollingUpdate", "maxSurge")
	}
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
