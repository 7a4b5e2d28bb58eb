package cluster

import (
	"context"
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// AdmissionPermissions are what Admit needs.
func (c *Client) AdmissionPermissions(w Workload) []Permission {
	return []Permission{c.Permission("create", "pods"), c.Permission("patch", strings.ToLower(string(w.Kind))+"s.apps")}
}

// Admit asks, in dry runs, whether a workload may get the spec of a template, and whether a pod may be made from it.
// The second matters because Pod Security and quotas let any workload pass, and refuse its pods.
func (c *Client) Admit(ctx context.Context, w Workload, template corev1.PodTemplateSpec) error {
	type replacement struct {
		corev1.PodSpec
		Directive string `json:"$patch"`
	}
	patch, err := json.Marshal(map[string]map[string]map[string]replacement{"spec": {"template": {"spec": {template.Spec, "replace"}}}})
	if err != nil {
		return err
	}
	if _, err := c.DryRunPatch(ctx, Patch{w.Kind, w.Name, patch}); err != nil {
		return err
	}
	return c.admitPod(ctx, w.Name, template)
}

func (c *Client) admitPod(ctx context.Context, workload string, template corev1.PodTemplateSpec) error {
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Name, pod.Namespace = workload+"-dry-run", c.Namespace // a fixed name lets two refusals be compared
	_, err := c.CreatePod(ctx, pod, true)
	return err
}
