// Package pin ends kubelet's DNSConfigForming warning across a live cluster. Read looks at the cluster once,
// Plan decides for each workload, and a Pinner makes the changes.
package pin

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

// permissions are what an Inventory cannot do without.
var permissions = []cluster.Permission{{Verb: "list", Resource: "nodes"}, {Verb: "list", Resource: "events"}, {Verb: "list", Resource: "pods"}}

// Inventory adds to a snapshot what the cluster tells of its other workloads.
type Inventory struct {
	snapshot.Snapshot
	// Everywhere are the workloads of all namespaces, unless Unlisted says why they cannot be listed.
	Everywhere []cluster.Workload
	Unlisted   error
	// Pods, like Warnings here, are those of all namespaces. Jobs are read only if the pod of one warns.
	Pods []corev1.Pod
	Jobs []batchv1.Job
	// KubeletFiles are the resolver files that the nodes' kubelets read.
	KubeletFiles map[string]string

	// release reads a Helm release, which few workloads need.
	release func(namespace, name string) (*release, error)
}

// Read changes nothing. The cluster need not have a CoreDNS.
func Read(ctx context.Context, c *cluster.Client) (*Inventory, error) {
	if err := c.Require(ctx, slices.Concat(permissions, c.CoreDNSPermissions())...); err != nil {
		return nil, err
	}
	s, err := snapshot.Read(ctx, c, snapshot.States)
	if errors.Is(err, manifest.ErrNoCoreDNS) {
		s.DNS.Policies, err = c.Policies(ctx)
	}
	if err != nil {
		return nil, err
	}
	return extend(ctx, c, s)
}

func extend(ctx context.Context, c *cluster.Client, s *snapshot.Snapshot) (*Inventory, error) {
	inv := &Inventory{Snapshot: *s, release: releaseReader(ctx, c)}
	group, reading := errgroup.WithContext(ctx)
	if inv.Nodes == nil {
		group.Go(func() (err error) { inv.Nodes, err = c.Nodes(reading, cluster.Query{}); return err })
	}
	group.Go(func() error { return inv.readWarned(reading, c) })
	group.Go(func() (err error) {
		if inv.Everywhere, err = c.AllWorkloads(reading, cluster.Query{}); apierrors.IsForbidden(err) {
			inv.Everywhere, inv.Unlisted, err = nil, err, nil
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	inv.KubeletFiles, _ = snapshot.KubeletFiles(ctx, c, inv.Nodes) // no pod gets the file of a node that does not tell
	return inv, ctx.Err()
}

func (inv *Inventory) readWarned(ctx context.Context, c *cluster.Client) (err error) {
	if inv.Warnings, err = c.DNSConfigWarnings(ctx, corev1.NamespaceAll); err != nil {
		return err
	}
	if inv.Pods, err = c.Pods(ctx, cluster.Query{Fields: cluster.NotEnded}); err != nil {
		return err
	}
	for i := range inv.Pods {
		if pod := &inv.Pods[i]; inv.warning(pod) != "" && makerOf(pod, nil).Kind == "job" {
			inv.Jobs, err = c.Jobs(ctx, cluster.Query{})
			break
		}
	}
	return err
}

// warning is kubelet's message about a current pod, or empty.
func (inv *Inventory) warning(pod *corev1.Pod) string {
	if pod.DeletionTimestamp != nil {
		return ""
	}
	// Kubelet's events about a static pod carry its own UID for it, not that of the mirror pod.
	if own := pod.Annotations[corev1.MirrorPodAnnotationKey]; own != "" {
		return cmp.Or(inv.Warnings[pod.UID], inv.Warnings[types.UID(own)])
	}
	return inv.Warnings[pod.UID]
}

func isStatic(pod *corev1.Pod) bool { return pod.Annotations[corev1.MirrorPodAnnotationKey] != "" }
