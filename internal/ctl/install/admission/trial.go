package admission

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/policy"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/ctl/stored"
)

// trialNodes bounds the trial on a large cluster.
const trialNodes = 8

// try proves a policy before it matches anything real. A bad one would break every new pod, the old ReplicaSet's too.
func (b *backend) try(ctx context.Context, p policy.Policy, spec stored.Spec) error {
	instance := b.dns.Instances[slices.IndexFunc(b.dns.Instances, func(i cluster.Instance) bool {
		return policy.Set{p}.For(p.Role(), i.Live.Namespace, i.Live.Name) != nil
	})]
	if p.Role() == policy.Surge {
		return b.trySurge(ctx, instance.Live)
	}
	b.Progress.Sayf("  trying the policy on pods that get no queries")
	return errors.Join(b.tryPods(ctx, instance, p.Mark(), spec), b.deleteTrialPods(context.WithoutCancel(ctx)))
}

func (b *backend) tryPods(ctx context.Context, instance cluster.Instance, mark string, spec stored.Spec) error {
	c := b.Cluster
	record, err := c.ConfigMap(ctx, c.OfPolicy().RecordName)
	if err != nil {
		return err
	}
	pod := b.trialPod(instance.Live, record)
	if err := c.AwaitMark(ctx, pod, mark); err != nil {
		return err
	}
	now, err := b.readPods(ctx, instance.Live)
	if err != nil {
		return err
	}
	serving := now.serving()
	nodes := append(slices.Clone(serving), slices.DeleteFunc(now.nodes, func(node string) bool { return slices.Contains(serving, node) })...)
	for _, node := range nodes[:min(len(nodes), trialNodes)] {
		pod.Spec.NodeName = node
		if created, err := c.CreatePod(ctx, pod, false); err != nil || created.Annotations[policy.MarkAnnotation] != mark {
			return cmp.Or(err, errors.New("a trial pod was admitted without the policy; does each API server have MutatingAdmissionPolicy?"))
		}
	}
	replicas, err := b.awaitTrialPods(ctx, instance)
	if err != nil && instance.Template.Spec.HostNetwork {
		return fmt.Errorf("%w\nTrial pods are off the host's network. If CoreDNS cannot start there, install with --policy=false", err)
	} else if err != nil {
		return err
	}
	// Elsewhere there is no answer to compare with.
	if len(serving) > 0 {
		replicas = slices.DeleteFunc(replicas, func(r snapshot.Replica) bool { return !slices.Contains(serving, r.Pod.Spec.NodeName) })
	}
	return b.Checks.Trial(ctx, replicas, spec)
}

// trialPod keeps its labels, by which NetworkPolicies know it. A readiness gate keeps it out of the Service.
// It claims no port and no resources of its node, so it runs beside a replica and pushes out no other pod.
func (b *backend) trialPod(w cluster.Workload, owner *corev1.ConfigMap) *corev1.Pod {
	pod := w.NewPod()
	pod.Labels[policy.TrialLabel] = "true"
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: owner.Name, UID: owner.UID, Controller: new(true)}} // or a DaemonSet adopts it
	pod.Spec.ReadinessGates = append(pod.Spec.ReadinessGates, corev1.PodReadinessGate{ConditionType: policy.TrialLabel})
	pod.Spec.ActiveDeadlineSeconds = new(int64((b.Timeout + install.DefaultTimeout).Seconds())) // in case this command is killed
	pod.Spec.HostNetwork = false
	for i := range pod.Spec.Containers {
		container := &pod.Spec.Containers[i]
		for j := range container.Ports {
			container.Ports[j].HostPort = 0
		}
		container.Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: {}, corev1.ResourceMemory: {}}
	}
	return pod
}

func (b *backend) trialPods(ctx context.Context, fields string) ([]corev1.Pod, error) {
	pods, err := b.Cluster.Pods(ctx, cluster.Query{Namespace: b.Cluster.Namespace, Labels: policy.TrialLabel, Fields: fields})
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil }), err
}

func (b *backend) awaitTrialPods(ctx context.Context, instance cluster.Instance) (replicas []snapshot.Replica, err error) {
	broken := install.Broken{}
	err = b.Until(ctx, "the trial", func(ctx context.Context) error {
		pods, err := b.trialPods(ctx, cluster.NotEnded) // a full node turns its pod away
		if replicas = nil; err == nil && len(pods) == 0 {
			return install.PermanentError{Err: errors.New("no node takes a pod of CoreDNS")}
		}
		for _, pod := range pods {
			r := snapshot.NewReplica(instance, &pod)
			if !cluster.ContainersReady(&pod) {
				err = errors.Join(err, broken.Why(ctx, b.Cluster, &pod))
			} else if r.State, r.Err = r.ReadState(ctx, b.Cluster); r.Err == nil && !r.RunsUpstreams() {
				return install.PermanentError{Err: fmt.Errorf("the image %s is a CoreDNS without the upstreams plugin, or does not run forward as upstreams", r.Instance.Image())}
			}
			replicas, err = append(replicas, r), errors.Join(err, r.Err)
		}
		return err
	})
	return replicas, err
}

func (b *backend) deleteTrialPods(ctx context.Context) error {
	pods, err := b.trialPods(ctx, "")
	return errors.Join(err, b.deletePods(ctx, pods))
}
