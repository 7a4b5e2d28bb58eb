package admission

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/policy"
)

// pods is one reading of a workload's pods, and of the nodes that would take a new one.
type pods struct {
	workload      cluster.Workload
	own, retiring []corev1.Pod
	nodes         []string
}

func (b *backend) readPods(ctx context.Context, w cluster.Workload) (pods, error) {
	own, errOwn := b.Cluster.PodsOf(ctx, w)
	retiring, errRetiring := b.Cluster.Pods(ctx, cluster.Query{Namespace: w.Namespace, Labels: retiringLabel + "=" + string(w.UID)})
	nodes, errNodes := b.Cluster.Nodes(ctx, cluster.Query{Labels: corev1.LabelOSStable + "!=windows"})
	now := pods{workload: w}
	now.own = slices.DeleteFunc(own, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil || pod.Labels[retiringLabel] != "" })
	now.retiring = slices.DeleteFunc(retiring, cluster.Stranded)
	for _, node := range nodes {
		cordoned := node.Spec.Unschedulable && w.Kind != cluster.KindDaemonSet
		if cluster.NodeReady(&node) && !cordoned && cluster.MayRunOn(&w.Template.Spec, &node) {
			now.nodes = append(now.nodes, node.Name)
		}
	}
	return now, errors.Join(errOwn, errRetiring, errNodes)
}

func isReady(pod corev1.Pod) bool { return cluster.PodReady(&pod) }

func (p pods) without(marks []string) []corev1.Pod {
	return slices.DeleteFunc(slices.Clone(p.own), func(pod corev1.Pod) bool { return slices.Contains(marks, pod.Annotations[policy.MarkAnnotation]) })
}

func (p pods) unscheduled() []corev1.Pod {
	return slices.DeleteFunc(slices.Clone(p.own), func(pod corev1.Pod) bool { return pod.Spec.NodeName != "" })
}

// serving names the nodes that take a pod and have a ready one.
func (p pods) serving() []string {
	return slices.DeleteFunc(slices.Clone(p.nodes), func(node string) bool {
		return !slices.ContainsFunc(p.own, func(pod corev1.Pod) bool { return pod.Spec.NodeName == node && isReady(pod) })
	})
}

func (p pods) onePerNode() bool {
	return p.workload.Kind == cluster.KindDaemonSet || manifest.SurgeObstacle(&p.workload.Template) != ""
}

// claimsPorts reports whether two pods cannot run on one node, whoever puts them there.
func (p pods) claimsPorts() bool {
	p.workload.Template.Spec.Affinity = nil
	return p.onePerNode()
}

// blocked reports whether the successor of a retiring pod needs that pod's place, and would get it.
func (p pods) blocked() bool {
	others := slices.DeleteFunc(slices.Clone(p.nodes), func(node string) bool {
		return slices.ContainsFunc(p.retiring, func(pod corev1.Pod) bool { return pod.Spec.NodeName == node })
	})
	return p.onePerNode() && len(others) < len(p.nodes) && (p.workload.Kind == cluster.KindDaemonSet || len(others) < p.workload.Counts().Wanted)
}

// checkRoom finds out beforehand that a pod that serves would get no successor.
func (p pods) checkRoom() error {
	ready := len(slices.DeleteFunc(slices.Clone(p.own), func(pod corev1.Pod) bool { return !isReady(pod) }))
	if ready > len(p.nodes) && (p.onePerNode() || len(p.nodes) == 0) {
		return fmt.Errorf("%s has %d pods to replace, and only %d nodes would take one; uncordon a node first", p.workload, ready, len(p.nodes))
	}
	return nil
}
