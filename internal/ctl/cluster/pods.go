package cluster

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// CreatePod gives the pod as it was admitted.
func (c *Client) CreatePod(ctx context.Context, pod *corev1.Pod, dryRun bool) (*corev1.Pod, error) {
	admitted, err := c.api.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: dryRunIf(dryRun), FieldManager: fieldManager})
	return admitted, c.explain(err, Permission{"create", "pods", pod.Namespace})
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

// LabelPod sets labels, and removes those that are nil. A pod that has gone is no error.
func (c *Client) LabelPod(ctx context.Context, pod *corev1.Pod, labels map[string]*string) error {
	patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{"labels": labels}}) // only strings
	_, err := c.api.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
	return c.explain(ignoreNotFound(err), Permission{"patch", "pods", pod.Namespace})
}

// NewPod is a pod of the workload's template, for a dry run or a trial.
func (w Workload) NewPod() *corev1.Pod {
	template := w.Template.DeepCopy()
	template.Name, template.GenerateName, template.Namespace = "", w.Name+"-trial-", w.Namespace
	return &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
}

func dryRunIf(dryRun bool) []string {
	if dryRun {
		return []string{metav1.DryRunAll}
	}
	return nil
}
