package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The kinds of Workload that only AllWorkloads lists.
const (
	KindStatefulSet Kind = "StatefulSet"
	KindCronJob     Kind = "CronJob"
)

// AllWorkloads lists every kind whose pod template can be changed in place, and takes effect.
func (c *Client) AllWorkloads(ctx context.Context, q Query) ([]Workload, error) {
	workloads, err := c.Workloads(ctx, q)
	if err != nil {
		return nil, err
	}
	sets, err := list[appsv1.StatefulSet](ctx, c, "statefulsets.apps", q, c.api.AppsV1().StatefulSets(q.Namespace).List)
	if err != nil {
		return nil, err
	}
	for _, s := range sets {
		s.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind(string(KindStatefulSet)))
		workloads = append(workloads, Workload{KindStatefulSet, s.ObjectMeta, s.Spec.Selector, s.Spec.Template, &s})
	}
	cronJobs, err := list[batchv1.CronJob](ctx, c, "cronjobs.batch", q, c.api.BatchV1().CronJobs(q.Namespace).List)
	for _, j := range cronJobs {
		j.SetGroupVersionKind(batchv1.SchemeGroupVersion.WithKind(string(KindCronJob)))
		workloads = append(workloads, Workload{KindCronJob, j.ObjectMeta, nil, j.Spec.JobTemplate.Spec.Template, &j})
	}
	return workloads, err
}

// Reread gives a workload of any namespace as it is now.
func (c *Client) Reread(ctx context.Context, w Workload) (Workload, error) {
	list := c.AllWorkloads
	if w.Kind == KindDeployment || w.Kind == KindDaemonSet { // which an install may list
		list = c.Workloads
	}
	named, err := list(ctx, Query{Namespace: w.Namespace, Fields: "metadata.name=" + w.Name})
	if err != nil {
		return w, err
	}
	i := slices.IndexFunc(named, func(other Workload) bool { return other.UID == w.UID })
	if i < 0 {
		return w, fmt.Errorf("%s in %s has been deleted", w, w.Namespace)
	}
	return named[i], nil
}

// PatchPermission is what MergePatch needs.
func (w Workload) PatchPermission() Permission {
	return Permission{"patch", w.resource() + "." + w.Object.GetObjectKind().GroupVersionKind().Group, w.Namespace}
}

func (w Workload) resource() string { return strings.ToLower(string(w.Kind)) + "s" }

// MergePatch sends a strategic-merge patch for a workload of any namespace, in the name of a field manager.
func (c *Client) MergePatch(ctx context.Context, w Workload, manager string, patch map[string]any) error {
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	group := c.api.AppsV1().RESTClient()
	if w.Kind == KindCronJob {
		group = c.api.BatchV1().RESTClient()
	}
	return c.explain(group.Patch(types.StrategicMergePatchType).Namespace(w.Namespace).Resource(w.resource()).Name(w.Name).
		VersionedParams(&metav1.PatchOptions{FieldManager: manager}, metav1.ParameterCodec).Body(body).Do(ctx).Error(), w.PatchPermission())
}

// EvictPod deletes a pod unless its disruption budget forbids that now. It spares a successor of the same name.
func (c *Client) EvictPod(ctx context.Context, pod *corev1.Pod) error {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))},
	}
	return c.explain(c.api.CoreV1().Pods(pod.Namespace).EvictV1(ctx, eviction), Permission{"create", "pods/eviction", pod.Namespace})
}

// HelmReleases lists the Secrets in which Helm keeps the deployed revision of the releases of that name.
// Flux may keep one in another namespace than the release's.
func (c *Client) HelmReleases(ctx context.Context, name string) ([]corev1.Secret, error) {
	q := Query{Labels: "owner=helm,status=deployed,name=" + name}
	return list[corev1.Secret](ctx, c, "secrets", q, c.api.CoreV1().Secrets(q.Namespace).List)
}
