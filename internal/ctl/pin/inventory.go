// Package pin ends kubelet's DNSConfigForming warning across a live cluster. An Inventory is one reading of it,
// a Plan decides for each workload, and a Pinner makes the changes.
package pin

import (
	"cmp"
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

// Inventory adds to a snapshot what the cluster tells of its other workloads.
type Inventory struct {
	snapshot.Snapshot
	// Everywhere are the workloads of all namespaces, unless Unlisted says why they cannot be listed.
	Everywhere []cluster.Workload
	Unlisted   error
	// Pods, like Warnings here, are those of all namespaces.
	Pods []corev1.Pod
	// KubeletFiles are the resolver files that the nodes' kubelets read.
	KubeletFiles map[string]string

	// release reads a Helm release, which few workloads need.
	release func(*cluster.Workload) (release, error)
}

// Plan reads the cluster, which need not have a CoreDNS, and decides as PlanPins or PlanUnpins does.
func (p Pinner) Plan(ctx context.Context, options Options, decide func(*Inventory, Options) (Plan, error)) (Plan, error) {
	s, err := snapshot.Read(ctx, p.Cluster, snapshot.States)
	if errors.Is(err, manifest.ErrNoCoreDNS) {
		s.DNS.Policies, err = p.Cluster.Policies(ctx)
	}
	if err != nil {
		return Plan{}, err
	}
	inv, err := read(ctx, p.Cluster, s)
	if err != nil {
		return Plan{}, err
	}
	if inv.Unlisted != nil {
		return Plan{}, inv.Unlisted
	}
	return decide(inv, options)
}

func read(ctx context.Context, c *cluster.Client, s *snapshot.Snapshot) (inv *Inventory, err error) {
	inv = &Inventory{Snapshot: *s, release: func(w *cluster.Workload) (release, error) { return readRelease(ctx, c, w) }}
	if inv.Nodes, err = c.Nodes(ctx, cluster.Query{}); err != nil {
		return nil, err
	}
	if inv.Warnings, err = c.DNSConfigWarnings(ctx, corev1.NamespaceAll); err != nil {
		return nil, err
	}
	if inv.Pods, err = c.Pods(ctx, cluster.Query{Fields: cluster.NotEnded}); err != nil {
		return nil, err
	}
	inv.Everywhere, err = c.Workloads(ctx, cluster.Query{}, cluster.KindDeployment, cluster.KindDaemonSet, cluster.KindStatefulSet, cluster.KindCronJob)
	if apierrors.IsForbidden(err) {
		inv.Unlisted = err
	} else if err != nil {
		return nil, err
	}
	inv.KubeletFiles, _ = snapshot.KubeletFiles(ctx, c, inv.Nodes) // no pod gets the file of a node that does not tell
	return inv, ctx.Err()
}

// warning is kubelet's message about a current pod, or empty.
func (inv *Inventory) warning(pod *corev1.Pod) string {
	if pod.DeletionTimestamp != nil {
		return ""
	}
	// Kubelet's events about a static pod carry its own UID for it, not that of the mirror pod.
	return cmp.Or(inv.Warnings[pod.UID], inv.Warnings[types.UID(pod.Annotations[corev1.MirrorPodAnnotationKey])])
}
