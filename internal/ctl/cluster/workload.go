package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Kind is a kind of object that an install changes. An overlay may bring others, such as a Service.
type Kind string

// The kinds that commands change.
const (
	KindConfigMap   Kind = "ConfigMap"
	KindNode        Kind = "Node"
	KindPod         Kind = "Pod"
	KindDeployment  Kind = "Deployment"
	KindDaemonSet   Kind = "DaemonSet"
	KindStatefulSet Kind = "StatefulSet"
	KindCronJob     Kind = "CronJob"
)

var groups = map[Kind]string{KindDeployment: "apps", KindDaemonSet: "apps", KindStatefulSet: "apps", KindCronJob: "batch"}

func (k Kind) qualified() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: groups[k], Version: "v1", Kind: string(k)}
}

// Workload is an object whose pod template can be changed in place, and takes effect.
type Workload struct {
	Kind Kind
	metav1.ObjectMeta
	Selector *metav1.LabelSelector
	Template corev1.PodTemplateSpec
	// Object is the typed object itself, such as an *appsv1.Deployment, with its kind and apiVersion set.
	Object runtime.Object
}

// String names the workload as kubectl does: deployment/coredns.
func (w Workload) String() string { return strings.ToLower(string(w.Kind)) + "/" + w.Name }

func newWorkload(kind Kind, object runtime.Object) Workload {
	object.GetObjectKind().SetGroupVersionKind(kind.qualified())
	switch o := object.(type) {
	case *appsv1.Deployment:
		return Workload{kind, o.ObjectMeta, o.Spec.Selector, o.Spec.Template, o}
	case *appsv1.DaemonSet:
		return Workload{kind, o.ObjectMeta, o.Spec.Selector, o.Spec.Template, o}
	case *appsv1.StatefulSet:
		return Workload{kind, o.ObjectMeta, o.Spec.Selector, o.Spec.Template, o}
	default:
		cronJob := object.(*batchv1.CronJob)
		return Workload{kind, cronJob.ObjectMeta, nil, cronJob.Spec.JobTemplate.Spec.Template, o}
	}
}

// Workloads lists those of some kinds, kind by kind.
func (c *Client) Workloads(ctx context.Context, q Query, kinds ...Kind) (workloads []Workload, err error) {
	for _, kind := range kinds {
		objects, err := c.list(ctx, kind.qualified(), q)
		if err != nil {
			return nil, err
		}
		for _, object := range objects {
			workloads = append(workloads, newWorkload(kind, object))
		}
	}
	return workloads, nil
}

// Reread gives a workload of any namespace as it is now.
func (c *Client) Reread(ctx context.Context, w Workload) (Workload, error) {
	named, err := c.Workloads(ctx, Query{Namespace: w.Namespace, Fields: "metadata.name=" + w.Name}, w.Kind)
	if i := slices.IndexFunc(named, func(other Workload) bool { return other.UID == w.UID }); i >= 0 {
		return named[i], nil
	}
	return w, cmp.Or(err, fmt.Errorf("%s in %s has been deleted", w, w.Namespace))
}

// CreateDaemonSet creates it in CoreDNS's namespace.
func (c *Client) CreateDaemonSet(ctx context.Context, d *appsv1.DaemonSet) (Workload, error) {
	var created appsv1.DaemonSet
	err := c.send(ctx, request{Permission: c.Permission("create", "daemonsets.apps"), body: d}, &created)
	return newWorkload(KindDaemonSet, &created), err
}

// NotEnded is the field selector that leaves out the pods that have ended, such as evicted ones.
const NotEnded = "status.phase!=Failed,status.phase!=Succeeded"

// PodsOf lists those of a workload's pods that have the fields. Terminating ones count, but not those that have ended.
func (c *Client) PodsOf(ctx context.Context, w Workload, fields ...string) ([]corev1.Pod, error) {
	pods, err := c.Pods(ctx, Query{w.Namespace, metav1.FormatLabelSelector(w.Selector), strings.Join(append(fields, NotEnded), ",")})
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !w.owns(&pod) }), err
}

// owns tells a workload's pods from others that carry the same labels.
func (w Workload) owns(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return owner != nil && (owner.UID == w.UID || owner.Name == w.Name+"-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
}

// SelectedBy reports whether a Service sends its traffic to the workload's pods.
func (w Workload) SelectedBy(service *corev1.Service) bool {
	return service.Namespace == w.Namespace && len(service.Spec.Selector) > 0 &&
		labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(w.Template.Labels))
}
