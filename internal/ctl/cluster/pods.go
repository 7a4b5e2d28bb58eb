package cluster

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// CreatePod gives the pod as it was admitted.
func (c *Client) CreatePod(ctx context.Context, pod *corev1.Pod, dryRun bool) (*corev1.Pod, error) {
	var admitted corev1.Pod
	return &admitted, c.send(ctx, request{Permission: Permission{"create", "pods", pod.Namespace}, body: pod, dryRun: dryRun}, &admitted)
}

// Refusal asks in a dry run whether a pod may be created. A controller makes the real one, so a refusal may be
// about who asks. It is certain if the baseline, a pod without the change, is admitted, or if it holds for all.
func (c *Client) Refusal(ctx context.Context, pod, baseline *corev1.Pod) (certain bool, refusal error) {
	if _, refusal = c.CreatePod(ctx, pod, true); refusal == nil {
		return false, nil
	}
	_, err := c.CreatePod(ctx, baseline, true)
	return err == nil || strings.Contains(refusal.Error(), "violates PodSecurity") || strings.Contains(refusal.Error(), " quota: "), refusal
}

// DeletePod gives a pod that many seconds to stop, or its own grace period for nil. A pod that has gone is no error.
func (c *Client) DeletePod(ctx context.Context, pod *corev1.Pod, grace *int64) error {
	err := c.api.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: grace})
	return c.explain(ignoreNotFound(err), Permission{"delete", "pods", pod.Namespace})
}

// BindPod puts a pod on a node, in the scheduler's place.
func (c *Client) BindPod(ctx context.Context, pod *corev1.Pod, node string) error {
	binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID}, Target: corev1.ObjectReference{Kind: "Node", Name: node}}
	return c.explain(c.api.CoreV1().Pods(pod.Namespace).Bind(ctx, binding, metav1.CreateOptions{}), Permission{"create", "pods/binding", pod.Namespace})
}

// EvictPod deletes a pod unless its disruption budget forbids that now. It spares a successor of the same name.
func (c *Client) EvictPod(ctx context.Context, pod *corev1.Pod) error {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))},
	}
	return c.explain(c.api.CoreV1().Pods(pod.Namespace).EvictV1(ctx, eviction), Permission{"create", "pods/eviction", pod.Namespace})
}

// Log gives the last lines of a container's log.
func (c *Client) Log(ctx context.Context, pod *corev1.Pod, container string, lines int64) (string, error) {
	const longestLine = 1024
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	options := &corev1.PodLogOptions{Container: container, TailLines: &lines, LimitBytes: new(lines * longestLine)}
	text, err := c.api.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).DoRaw(ctx)
	if err != nil {
		return "", c.explain(err, Permission{Verb: "get", Resource: "pods/log", Namespace: pod.Namespace})
	}
	return string(text), nil
}

// NewPod is a pod of the workload's template, for a dry run or a trial.
func (w Workload) NewPod() *corev1.Pod {
	template := w.Template.DeepCopy()
	template.Name, template.GenerateName, template.Namespace = "", w.Name+"-trial-", w.Namespace
	return &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
}

// PodReady reports whether a pod is Ready and not on its way out.
func PodReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && holds(pod, corev1.PodReady)
}

// ContainersReady leaves a pod's readiness gates aside.
func ContainersReady(pod *corev1.Pod) bool { return holds(pod, corev1.ContainersReady) }

func holds(pod *corev1.Pod, condition corev1.PodConditionType) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == condition && c.Status == corev1.ConditionTrue })
}

// Stranded reports whether a deleted pod is long overdue. One on a node that has gone silent stays for ever.
func Stranded(pod corev1.Pod) bool {
	const patience = 30 * time.Second
	return pod.DeletionTimestamp != nil && time.Since(pod.DeletionTimestamp.Time) > patience
}
