package cluster

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Rollout is how far a workload has come towards its pod template.
type Rollout struct {
	// Observed is false until the controller has seen the latest change; the rest means nothing till then.
	Observed bool
	Wanted   int
	New, Old []corev1.Pod // terminating pods are old
	// Refused is why the controller cannot create pods.
	Refused string
	// Unproven counts a DaemonSet's pods that have not been ready for its minReadySeconds.
	Unproven int
}

// Ready counts the new pods that serve.
func (r Rollout) Ready() (n int) {
	for i := range r.New {
		if PodReady(&r.New[i]) {
			n++
		}
	}
	return n
}

// Done reports whether every pod is new and ready, and the old ones are gone. A pod on a node that has
// gone silent stays terminating for ever, and does not count once it is overdue. Nor does a DaemonSet's
// old pod there, which is never deleted.
func (r Rollout) Done() bool {
	now := metav1.Now()
	return r.Observed && r.Ready() >= r.Wanted && r.Unproven == 0 && !slices.ContainsFunc(r.Old, func(pod corev1.Pod) bool {
		stranded := pod.DeletionTimestamp == nil && !PodReady(&pod) && pod.Labels[appsv1.DefaultDaemonSetUniqueLabelKey] != ""
		return !pod.DeletionTimestamp.Before(&now) && !stranded
	})
}

func (r Rollout) String() string {
	if !r.Observed {
		return "its controller has not seen the change yet"
	}
	return fmt.Sprintf("%d of %d new pods ready, %d old", r.Ready(), r.Wanted, len(r.Old))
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

// Rollout reads a workload afresh, with its pods.
func (c *Client) Rollout(ctx context.Context, w Workload) (Rollout, error) {
	read := c.deploymentRollout
	if w.Kind == KindDaemonSet {
		read = c.daemonSetRollout
	}
	rollout, isNew, err := read(ctx, w)
	if err != nil {
		return Rollout{}, err
	}
	pods, err := c.PodsOf(ctx, w)
	for _, pod := range pods {
		if pod.DeletionTimestamp == nil && isNew(&pod) {
			rollout.New = append(rollout.New, pod)
		} else {
			rollout.Old = append(rollout.Old, pod)
		}
	}
	return rollout, err
}

func (c *Client) deploymentRollout(ctx context.Context, w Workload) (Rollout, func(*corev1.Pod) bool, error) {
	d, err := c.api.AppsV1().Deployments(w.Namespace).Get(ctx, w.Name, metav1.GetOptions{})
	if err != nil {
		return Rollout{}, nil, c.explain(err, c.Permission("get", "deployments.apps"))
	}
	sets, err := list[appsv1.ReplicaSet](ctx, c, "replicasets.apps", w.selection(), c.api.AppsV1().ReplicaSets(w.Namespace).List)
	sets = slices.DeleteFunc(sets, func(set appsv1.ReplicaSet) bool {
		delete(set.Spec.Template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
		return !metav1.IsControlledBy(&set, d) || !equality.Semantic.DeepEqual(set.Spec.Template, d.Spec.Template)
	})
	rollout := Rollout{Observed: d.Status.ObservedGeneration >= d.Generation && len(sets) > 0, Wanted: int(*d.Spec.Replicas)}
	for _, condition := range d.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure {
			rollout.Refused = oneLine(condition.Message)
		}
	}
	return rollout, func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(sets, func(set appsv1.ReplicaSet) bool { return metav1.IsControlledBy(pod, &set) })
	}, err
}

func (c *Client) daemonSetRollout(ctx context.Context, w Workload) (Rollout, func(*corev1.Pod) bool, error) {
	d, err := c.api.AppsV1().DaemonSets(w.Namespace).Get(ctx, w.Name, metav1.GetOptions{})
	if err != nil {
		return Rollout{}, nil, c.explain(err, c.Permission("get", "daemonsets.apps"))
	}
	revisions, err := list[appsv1.ControllerRevision](ctx, c, "controllerrevisions.apps", w.selection(), c.api.AppsV1().ControllerRevisions(w.Namespace).List)
	var current appsv1.ControllerRevision
	for _, revision := range revisions {
		if metav1.IsControlledBy(&revision, d) && revision.Revision > current.Revision {
			current = revision
		}
	}
	const hash = appsv1.DefaultDaemonSetUniqueLabelKey
	rollout := Rollout{Observed: d.Status.ObservedGeneration >= d.Generation, Wanted: int(d.Status.DesiredNumberScheduled)}
	if d.Spec.MinReadySeconds > 0 {
		rollout.Unproven = int(d.Status.NumberUnavailable)
	}
	return rollout, func(pod *corev1.Pod) bool { return pod.Labels[hash] == current.Labels[hash] }, err
}

// RolloutPermissions are what it takes to patch a workload and to follow its Rollout.
func (c *Client) RolloutPermissions(kind Kind) []Permission {
	if kind == KindDaemonSet {
		return []Permission{c.Permission("get", "daemonsets.apps"), c.Permission("patch", "daemonsets.apps"), c.Permission("list", "controllerrevisions.apps")}
	}
	return []Permission{c.Permission("get", "deployments.apps"), c.Permission("patch", "deployments.apps"), c.Permission("list", "replicasets.apps")}
}
