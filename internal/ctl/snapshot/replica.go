package snapshot

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/resolvers"
)

// Replica is a CoreDNS pod, and what it tells of itself.
type Replica struct {
	// Instance has the pod in place of the template, so that what is asked of it holds for this pod.
	Instance cluster.Instance
	Pod      *corev1.Pod
	// Trouble is why the pod is not ready.
	Trouble cluster.Trouble
	// Err is why its State is not known.
	Err error
	state.State
}

// NewReplica has not been asked anything yet.
func NewReplica(instance cluster.Instance, pod *corev1.Pod) Replica {
	if container, ok := manifest.CoreDNSContainer(&pod.Spec); ok {
		instance.Template, instance.Container = corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}, container
	}
	return Replica{Instance: instance, Pod: pod}
}

func (r *Replica) diagnose(ctx context.Context, c *cluster.Client) {
	if !cluster.PodReady(r.Pod) {
		r.Trouble = c.Diagnose(ctx, r.Pod)
	}
	if !r.Running() {
		r.Err = errors.New("it is not running: " + cmp.Or(r.Trouble.Reason, string(r.Pod.Status.Phase)))
	}
}

// Running reports whether its CoreDNS has started and not ended.
func (r Replica) Running() bool { return r.Pod.Status.Phase == corev1.PodRunning && !r.Trouble.Broken }

// RunsUpstreams goes by the pod's spec and the Corefile where the replica has not told.
func (r Replica) RunsUpstreams() bool {
	if r.Err == nil {
		return len(r.Zones) > 0
	}
	return r.Instance.Applied(manifest.Plugin) || r.Instance.SeemsToReplaceForward() && r.Instance.CanRunUpstreams()
}

// Working reports whether it is ready and runs upstreams, with an active server for every zone.
func (r Replica) Working() bool {
	return cluster.PodReady(r.Pod) && len(r.Zones) > 0 && !slices.ContainsFunc(r.Zones, func(z state.Zone) bool { return len(z.In(api.Active)) == 0 })
}

// Inherits reports whether the pod has no pin, so that its own file is kubelet's copy of the node's.
func (r Replica) Inherits() bool { return manifest.InheritsResolvers(&r.Pod.Spec) }

// Notes tell what a replica that replaces forward lacks.
func (r Replica) Notes() []string {
	// A source counts as mounted also at a path of the user's.
	mounted := func(s state.Source) bool {
		return strings.HasPrefix(s.Path, manifest.HostRoot+"/") || s.Path != OwnFile && s.State != resolvers.Missing
	}
	if r.ReplacesForward && len(r.Zones) > 0 && !slices.ContainsFunc(r.Zones, func(z state.Zone) bool { return slices.ContainsFunc(z.Sources, mounted) }) {
		return append(slices.Clone(r.KeptForwards), WithoutMounts)
	}
	return r.KeptForwards
}

// Port is where a Service sends its TCP port 53.
func (r Replica) Port() int {
	if slot := manifest.SlotOf(&r.Pod.Spec); slot > 0 {
		return slot.Port()
	}
	for _, service := range r.Instance.Services {
		i := cluster.DNSPortIndex(service, corev1.ProtocolTCP)
		if i < 0 {
			continue
		}
		target := service.Spec.Ports[i].TargetPort
		if target.IntVal != 0 {
			return int(target.IntVal)
		}
		for _, container := range r.Pod.Spec.Containers {
			if i := slices.IndexFunc(container.Ports, func(p corev1.ContainerPort) bool { return p.Name == target.StrVal }); i >= 0 {
				return int(container.Ports[i].ContainerPort)
			}
		}
	}
	return cluster.DNSPort
}
