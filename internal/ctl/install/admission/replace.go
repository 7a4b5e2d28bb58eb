package admission

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/policy"
)

// retiringLabel holds the UID of the workload that a pod was taken from, so that a later command finds it.
const retiringLabel = "coredns-upstreams/retiring"

// atOnce is the grace period of a pod that gets no queries. With none, it would be gone before it has stopped.
var atOnce = new(int64(1))

// replacePods gives a workload pods with the mark, one at a time. A rollout would be a change to the workload,
// and would stop a stock pod while it still gets queries. So each old pod loses labels instead: first the one
// by which its ReplicaSet counts it, and when its successor is ready, those by which the Service finds it.
func (b *backend) replacePods(ctx context.Context, m install.Move, w cluster.Workload, mark string) error {
	marks := []string{mark}
	if m.Action == install.RollBack { // the pods from before may stay
		marks = append(marks, b.record.Pending.Marks...)
	}
	now, err := b.readPods(ctx, w)
	if err != nil {
		return err
	}
	needed := w.Counts().Wanted
	if m.Action != install.Apply { // a replica that no node took before must not bar the way back
		needed -= max(0, len(now.unscheduled())-len(now.retiring))
	}
	const spare = 3 // for successors from an API server that lags
	for range w.Counts().Wanted + spare {
		if err := b.replaceUnready(ctx, w, marks); err != nil {
			return err
		}
		if err := b.finishReplacing(ctx, w, needed); err != nil {
			return err
		}
		now, err := b.readPods(ctx, w)
		old := now.without(marks)
		if err != nil || len(old) == 0 {
			return err
		}
		b.Progress.Sayf("  replacing pod/%s", old[0].Name)
		if err := b.Cluster.SetMetadata(ctx, cluster.KindPod, old[0].Name, "labels", map[string]*string{retiringLabel: new(string(w.UID)), appsv1.DefaultDeploymentUniqueLabelKey: nil}); err != nil {
			return err
		}
	}
	return fmt.Errorf("the new pods of %s do not come from the policy; does each API server have MutatingAdmissionPolicy?", w)
}

// replaceUnready deletes the old pods that serve nobody, and may be why this command runs. Before any old pod
// goes, a dry run must show that its successor will differ.
func (b *backend) replaceUnready(ctx context.Context, w cluster.Workload, marks []string) error {
	now, err := b.readPods(ctx, w)
	old := now.without(marks)
	if err == nil && len(old) > 0 {
		err = b.Cluster.AwaitMark(ctx, w.NewPod(), marks[0])
	}
	if err != nil {
		return err
	}
	return b.deletePods(ctx, slices.DeleteFunc(old, isReady))
}

// finishReplacing waits for the successor of a retiring pod, and retires that.
func (b *backend) finishReplacing(ctx context.Context, w cluster.Workload, needed int) error {
	now, err := b.readPods(ctx, w)
	switch {
	case err != nil || !now.blocked():
	case slices.ContainsFunc(now.own, isReady) || now.claimsPorts():
		err = b.retire(ctx, w)
	default:
		err = b.placeBeside(ctx, w, now.retiring[0].Spec.NodeName)
	}
	if err == nil {
		err = b.AwaitPods(ctx, w, needed)
	}
	if err != nil {
		return err
	}
	return b.retire(ctx, w)
}

// placeBeside starts the successor of the only pod on that pod's node. Only the scheduler heeds the anti-affinity.
func (b *backend) placeBeside(ctx context.Context, w cluster.Workload, node string) error {
	return b.Until(ctx, "a successor on "+node, func(ctx context.Context) error {
		now, err := b.readPods(ctx, w)
		switch waiting := now.unscheduled(); {
		case err != nil || len(waiting) < len(now.own):
			return err
		case len(waiting) == 0:
			return errors.New("there is none yet")
		default:
			return b.Cluster.BindPod(ctx, &waiting[0], node)
		}
	})
}

// retire takes the retiring pods out of the Service, and deletes them when every node has had time to notice.
// If no other pod serves, waiting would only keep the successor from its place.
func (b *backend) retire(ctx context.Context, w cluster.Workload) error {
	now, err := b.readPods(ctx, w)
	none := map[string]*string{}
	for label := range w.Template.Labels {
		none[label] = nil
	}
	for _, pod := range now.retiring {
		err = errors.Join(err, b.Cluster.SetMetadata(ctx, cluster.KindPod, pod.Name, "labels", none))
	}
	if err != nil || len(now.retiring) == 0 {
		return err
	}
	if slices.ContainsFunc(now.own, isReady) {
		select {
		case <-time.After(policy.DrainSeconds * time.Second):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if err := b.deletePods(ctx, now.retiring); err != nil {
		return err
	}
	if err := b.AwaitGone(ctx, retiringLabel+"="+string(w.UID)); err != nil {
		return err
	}
	now, err = b.readPods(ctx, w)
	// The scheduler does not see that a pod without labels has made room, so a waiting successor is made anew.
	return errors.Join(err, b.deletePods(ctx, now.unscheduled()))
}

func (b *backend) deletePods(ctx context.Context, pods []corev1.Pod) (err error) {
	for _, pod := range pods {
		err = errors.Join(err, b.Cluster.DeletePod(ctx, &pod, atOnce))
	}
	return err
}
