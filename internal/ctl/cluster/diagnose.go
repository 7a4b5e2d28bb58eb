package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Trouble is why a pod is not ready.
type Trouble struct {
	Reason string
	// Broken means that the pod has tried and failed, rather than that it is waiting its turn.
	Broken bool
	// NoImage means that it is broken for want of its image.
	NoImage bool
}

// Diagnose says why a pod is not ready, with the help of its events and its log.
func (c *Client) Diagnose(ctx context.Context, pod *corev1.Pod) Trouble {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := status.State.Waiting
		switch exit := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated); {
		case status.Ready:
		case exit != nil && status.State.Running == nil:
			line, _ := c.Log(ctx, pod, status.Name, 1) // the user may not be allowed to
			said := cmp.Or(oneLine(line), oneLine(exit.Message), exit.Reason)
			return Trouble{Reason: fmt.Sprintf("container %s exits with status %d: %s", status.Name, exit.ExitCode, said), Broken: true}
		case waiting == nil, waiting.Reason == "ContainerCreating", waiting.Reason == "PodInitializing":
		case strings.Contains(waiting.Reason, "Image"):
			return Trouble{Reason: fmt.Sprintf("cannot get the image %s: %s", status.Image, oneLine(waiting.Message)), Broken: true, NoImage: true}
		default:
			return Trouble{Reason: waiting.Reason + ": " + oneLine(waiting.Message), Broken: true}
		}
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Reason == corev1.PodReasonUnschedulable {
			return Trouble{Reason: "no node takes it: " + oneLine(condition.Message)}
		}
	}
	// DNSConfigForming stops no pod.
	return Trouble{Reason: c.lastWarning(ctx, pod.Namespace, "reason!=DNSConfigForming,involvedObject.uid="+string(pod.UID))}
}
