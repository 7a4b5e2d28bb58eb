package pin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/policy"
)

// changePolicy proves a policy on a pod of its own before it matches any other.
func (p Pinner) changePolicy(ctx context.Context, dns cluster.DNS, item Item) error {
	version := dns.Policies.Version
	if item.Action == Unpin {
		return p.Cluster.DeletePolicy(ctx, version, item.policy.Name)
	}
	if len(dns.Instances) == 0 {
		return manifest.ErrNoCoreDNS
	}
	// CoreDNS's namespace, account and registry pass whatever rules the cluster has.
	pod, own := dns.Instances[0].Live.NewPod(), dns.Instances[0].Template.Spec.Containers[dns.Instances[0].Container]
	containers := func(name string) []corev1.Container {
		return []corev1.Container{{Name: name, Image: path.Join(path.Dir(own.Image), "pause"), Resources: own.Resources, SecurityContext: own.SecurityContext}}
	}
	pod.Labels, pod.Annotations = map[string]string{policy.TrialLabel: "true"}, nil
	pod.Spec = corev1.PodSpec{HostNetwork: true, ServiceAccountName: pod.Spec.ServiceAccountName, InitContainers: containers("first"), Containers: containers("second")}
	pins := func() error {
		return cluster.AwaitPolicy(ctx, func(ctx context.Context) error {
			admitted, err := p.Cluster.CreatePod(ctx, pod, true)
			if err == nil && !equality.Semantic.DeepEqual(&admitted.Spec, manifest.Following(&admitted.Spec)) {
				err = errors.New("in a dry run, a pod does not get the whole pin")
			}
			return err
		})
	}
	if err := p.Cluster.TryPolicy(ctx, version, *item.policy, pins); err != nil {
		return err
	}
	if err := p.Cluster.PutPolicy(ctx, version, *item.policy); err != nil {
		return err
	}
	pod.Labels = nil
	return pins()
}

// restart evicts one pod at a time, once a dry run shows that its successor will differ.
func (p Pinner) restart(ctx context.Context, item Item) error {
	for _, pod := range item.restart {
		successor := item.workload.NewPod()
		successor.OwnerReferences, successor.Spec.Volumes = pod.OwnerReferences, manifest.WithDNS(&pod.Spec, "", nil).Volumes // with a StatefulSet's claims
		err := cluster.AwaitPolicy(ctx, func(ctx context.Context) error {
			// A refusal, such as by a quota that is used up until the pod has gone, tells nothing.
			if admitted, err := p.Cluster.CreatePod(ctx, successor, true); err == nil && manifest.Follows(&admitted.Spec) != item.Follows {
				return errors.New("in a dry run, a new pod is like the old one")
			}
			return nil
		})
		if err == nil {
			err = p.replacePod(ctx, *item.workload, pod)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p Pinner) replacePod(ctx context.Context, w cluster.Workload, pod *corev1.Pod) error {
	ready := func(pods []corev1.Pod) int {
		return len(slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !cluster.PodReady(&pod) }))
	}
	before, err := p.Cluster.PodsOf(ctx, w)
	if err != nil {
		return err
	}
	wanted := min(ready(before), w.Counts().Wanted)
	return p.Until(ctx, "the successor of "+pod.Name, func(ctx context.Context) error {
		pods, err := p.Cluster.PodsOf(ctx, w)
		if slices.ContainsFunc(pods, func(other corev1.Pod) bool { return other.UID == pod.UID }) {
			return cmp.Or(p.Cluster.EvictPod(ctx, pod), errors.New("the old pod is still there"))
		}
		if now := ready(pods); err == nil && now < wanted {
			err = fmt.Errorf("%d of %d pods are ready", now, wanted)
		}
		return err
	})
}
