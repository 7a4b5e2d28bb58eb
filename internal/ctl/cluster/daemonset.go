package cluster

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// CreateDaemonSet creates it in CoreDNS's namespace.
func (c *Client) CreateDaemonSet(ctx context.Context, d *appsv1.DaemonSet) error {
	_, err := c.api.AppsV1().DaemonSets(c.Namespace).Create(ctx, d, metav1.CreateOptions{FieldManager: fieldManager})
	return c.explain(err, c.Permission("create", "daemonsets.apps"))
}

// AdmitDaemonSet asks, in dry runs, whether a new DaemonSet and a pod of it may be created.
func (c *Client) AdmitDaemonSet(ctx context.Context, d *appsv1.DaemonSet) error {
	options := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldManager: fieldManager}
	if _, err := c.api.AppsV1().DaemonSets(c.Namespace).Create(ctx, d, options); err != nil {
		return c.explain(err, c.Permission("create", "daemonsets.apps"))
	}
	return c.admitPod(ctx, d.Name, d.Spec.Template)
}

// DeleteDaemonSet deletes a DaemonSet if it is there. Its pods follow.
func (c *Client) DeleteDaemonSet(ctx context.Context, name string) error {
	err := c.api.AppsV1().DaemonSets(c.Namespace).Delete(ctx, name, metav1.DeleteOptions{})
	return c.explain(ignoreNotFound(err), c.Permission("delete", "daemonsets.apps"))
}
