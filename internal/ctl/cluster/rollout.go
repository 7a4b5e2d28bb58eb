package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Counts are the pods of a workload, as its controller reports them. A CronJob has none.
type Counts struct {
	// Observed is false until the controller has seen the latest change.
	Observed                        bool
	Wanted, Updated, Old, Available int
}

// Counts reads the workload's status.
func (w Workload) Counts() Counts {
	counts := func(observed int64, wanted, all, updated, available int32) Counts {
		return Counts{observed >= w.Generation, int(wanted), int(updated), int(all - updated), int(available)}
	}
	one := new(int32(1))
	switch o := w.Object.(type) {
	case *appsv1.Deployment:
		return counts(o.Status.ObservedGeneration, *cmp.Or(o.Spec.Replicas, one), o.Status.Replicas, o.Status.UpdatedReplicas, o.Status.AvailableReplicas)
	case *appsv1.StatefulSet:
		return counts(o.Status.ObservedGeneration, *cmp.Or(o.Spec.Replicas, one), o.Status.Replicas, o.Status.UpdatedReplicas, o.Status.AvailableReplicas)
	case *appsv1.DaemonSet:
		s := o.Status
		return counts(s.ObservedGeneration, s.DesiredNumberScheduled, s.CurrentNumberScheduled, s.UpdatedNumberScheduled, s.NumberAvailable)
	default:
		return Counts{Observed: true}
	}
}

// MayStopAll reports whether a rollout of a Deployment or DaemonSet may stop every pod before a new one is ready.
func (w Workload) MayStopAll() bool {
	pods := w.Counts().Wanted
	var limit *intstr.IntOrString
	switch live := w.Object.(type) {
	case *appsv1.Deployment:
		if live.Spec.Strategy.RollingUpdate == nil { // Recreate
			return pods > 0
		}
		limit = live.Spec.Strategy.RollingUpdate.MaxUnavailable
	case *appsv1.DaemonSet:
		if live.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType || live.Spec.UpdateStrategy.RollingUpdate == nil {
			return false
		}
		limit = live.Spec.UpdateStrategy.RollingUpdate.MaxUnavailable
	}
	// Each controller rounds in its own way. The API server has checked the value.
	stopped, _ := intstr.GetScaledValueFromIntOrPercent(limit, pods, w.Kind == KindDaemonSet)
	return pods > 0 && stopped >= pods
}

// Held says why a workload would not roll out a change by itself, or is empty.
func (w Workload) Held() string {
	if d, ok := w.Object.(*appsv1.Deployment); ok && d.Spec.Paused {
		return "its rollouts are paused"
	}
	if d, ok := w.Object.(*appsv1.DaemonSet); ok && d.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
		return "its update strategy is OnDelete"
	}
	if s, ok := w.Object.(*appsv1.StatefulSet); ok {
		if s.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
			return "its update strategy is OnDelete"
		}
		if rolling := s.Spec.UpdateStrategy.RollingUpdate; rolling != nil && rolling.Partition != nil && *rolling.Partition > 0 {
			return "its rollouts stop at a partition"
		}
	}
	return ""
}

// Rollout is how far a workload has come towards its pod template.
type Rollout struct {
	Counts
	// Ready and Stopping come from the pods: the status lags, and leaves out those that terminate.
	Ready, Stopping int
	// Starting are the new pods that are not ready.
	Starting []corev1.Pod
	// Refused is why the controller cannot create pods, such as a quota.
	Refused error
}

// Done reports whether every pod is new and ready, and the old ones are gone.
func (r Rollout) Done() bool {
	return r.Observed && min(r.Updated, r.Available, r.Ready) >= r.Wanted && r.Old+r.Stopping == 0
}

// Rollout reads a workload afresh, with its pods.
func (c *Client) Rollout(ctx context.Context, w Workload) (Rollout, error) {
	w, errWorkload := c.Reread(ctx, w)
	pods, errPods := c.PodsOf(ctx, w)
	r := Rollout{Counts: w.Counts()}
	if d, ok := w.Object.(*appsv1.Deployment); ok {
		for _, condition := range d.Status.Conditions {
			if condition.Type == appsv1.DeploymentReplicaFailure {
				r.Refused = errors.New(oneLine(condition.Message))
			}
		}
	}
	slices.SortFunc(pods, func(a, b corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	for _, pod := range slices.DeleteFunc(pods, Stranded) {
		switch {
		case pod.DeletionTimestamp != nil:
			r.Stopping++
		case PodReady(&pod):
			r.Ready++
		case r.Observed && w.isNew(pod, pods[0]):
			r.Starting = append(r.Starting, pod)
		}
	}
	return r, cmp.Or(errWorkload, errPods)
}

// isNew reports whether a pod is of the workload's present template.
func (w Workload) isNew(pod, youngest corev1.Pod) bool {
	if w.Kind == KindDaemonSet { // its status leaves out a new pod that stands beside an old one
		return pod.Labels["pod-template-generation"] == w.Annotations[appsv1.DeprecatedTemplateGeneration]
	}
	const revision = appsv1.DefaultDeploymentUniqueLabelKey
	return w.Counts().Updated > 0 && pod.Labels[revision] == youngest.Labels[revision]
}
