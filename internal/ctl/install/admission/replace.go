package admission

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/policy"
)

// retiringLabel holds the UID of the workload that a pod was taken from, so that a later command finds it.
const retiringLabel = "coredns-upstreams/retiring"

// atOnce is the grace period of a pod that gets no queries. With none, it would be gone before it has stopped.
var atOnce = new(int64(1))

// replacePods gives a workload pods with one of the marks, one at a time. A rollout would be a change to the workload,
// and would stop a stock pod while it still gets queries. So each old pod loses labels instead: first the one
// by which its ReplicaSet counts it, and when its successor is ready, those by which the Service finds it.
func (b *backend) replacePods(ctx context.Context, w cluster.Workload, marks []string) error {
	nodes, err := b.Cluster.Nodes(ctx, cluster.Query{})
	if err = cmp.Or(err, b.Cluster.AwaitMark(ctx, w.NewPod(), marks[0])); err != nil {
		return err
	}
	// Where each node takes one pod and has one, the successor needs the old pod's place.
	nodes = slices.DeleteFunc(nodes, func(node corev1.Node) bool { return !takes(&node, w) })
	makeRoom := w.Kind == cluster.KindDaemonSet || manifest.SurgeObstacle(&w.Template) != "" && len(nodes) == w.Counts().Wanted
	const spare = 3 // for successors from an API server that lags
	for range w.Counts().Wanted + spare {
		next, err := b.nextOldPod(ctx, w, marks)
		if next == nil || err != nil {
			return err
		}
		b.Progress.Sayf("  replacing pod/%s", next.Name)
		err = b.Cluster.LabelPod(ctx, next, map[string]*string{retiringLabel: new(string(w.UID)), appsv1.DefaultDeploymentUniqueLabelKey: nil})
		if err == nil && makeRoom {
			err = b.retire(ctx, w)
		}
		if err != nil {
			return err
		}
	}
	return fmt.Errorf("the new pods of %s do not come from the policy; does each API server have MutatingAdmissionPolicy?", w)
}

// nextOldPod waits until the workload can spare a pod, and finishes the replacement before. It is nil when no old pod is left.
func (b *backend) nextOldPod(ctx context.Context, w cluster.Workload, marks []string) (*corev1.Pod, error) {
	oldPods := func() ([]corev1.Pod, error) {
		pods, err := b.Cluster.PodsOf(ctx, w)
		return slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
			return pod.DeletionTimestamp != nil || slices.Contains(marks, pod.Annotations[policy.MarkAnnotation])
		}), err
	}
	old, err := oldPods()
	for _, pod := range old {
		if !cluster.PodReady(&pod) { // it serves nobody, and may be why this command runs
			err = errors.Join(err, b.Cluster.DeletePod(ctx, &pod, atOnce))
		}
	}
	if err == nil {
		err = b.AwaitRollout(ctx, w)
	}
	if err == nil {
		err = b.retire(ctx, w)
	}
	if err == nil {
		old, err = oldPods()
	}
	if err != nil || len(old) == 0 {
		return nil, err
	}
	return &old[0], nil
}

// retire takes the retiring pods out of the Service, and deletes them when every node has had time to notice.
// If no other pod serves, waiting would only keep the successor from its place.
func (b *backend) retire(ctx context.Context, w cluster.Workload) error {
	pods, err := b.Cluster.Pods(ctx, cluster.Query{Namespace: w.Namespace, Labels: retiringLabel + "=" + string(w.UID)})
	pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	none := map[string]*string{}
	for label := range w.Template.Labels {
		none[label] = nil
	}
	for _, pod := range pods {
		err = errors.Join(err, b.Cluster.LabelPod(ctx, &pod, none))
	}
	if err != nil || len(pods) == 0 {
		return err
	}
	if others, err := b.Cluster.PodsOf(ctx, w); err != nil || slices.ContainsFunc(others, func(pod corev1.Pod) bool { return cluster.PodReady(&pod) }) {
		select {
		case <-time.After(policy.DrainSeconds * time.Second):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for _, pod := range pods {
		err = errors.Join(err, b.Cluster.DeletePod(ctx, &pod, atOnce))
	}
	return err
}
