package cluster

import (
	"context"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
)

// Kind is a kind of object that an install changes. An overlay may bring others, such as a Service.
type Kind string

// The kinds that the steps change.
const (
	KindConfigMap  Kind = "ConfigMap"
	KindDeployment Kind = "Deployment"
	KindDaemonSet  Kind = "DaemonSet"
)

// Workload is a Deployment or a DaemonSet.
type Workload struct {
	Kind Kind
	metav1.ObjectMeta
	Selector *metav1.LabelSelector
	Template corev1.PodTemplateSpec
	// Object is the *appsv1.Deployment or *appsv1.DaemonSet itself, with its kind and apiVersion set.
	Object runtime.Object
}

// String names the workload as kubectl does: deployment/coredns.
func (w Workload) String() string { return strings.ToLower(string(w.Kind)) + "/" + w.Name }

// Workloads lists Deployments, and then DaemonSets.
func (c *Client) Workloads(ctx context.Context, q Query) ([]Workload, error) {
	deployments, err := list[appsv1.Deployment](ctx, c, "deployments.apps", q, c.api.AppsV1().Deployments(q.Namespace).List)
	if err != nil {
		return nil, err
	}
	daemonSets, err := list[appsv1.DaemonSet](ctx, c, "daemonsets.apps", q, c.api.AppsV1().DaemonSets(q.Namespace).List)
	if err != nil {
		return nil, err
	}
	var workloads []Workload
	for _, d := range deployments {
		d.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind(string(KindDeployment)))
		workloads = append(workloads, Workload{KindDeployment, d.ObjectMeta, d.Spec.Selector, d.Spec.Template, &d})
	}
	for _, d := range daemonSets {
		d.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind(string(KindDaemonSet)))
		workloads = append(workloads, Workload{KindDaemonSet, d.ObjectMeta, d.Spec.Selector, d.Spec.Template, &d})
	}
	return workloads, nil
}

// NotEnded is the field selector that leaves out the pods that have ended, such as evicted ones.
const NotEnded = "status.phase!=Failed,status.phase!=Succeeded"

// PodsOf lists a workload's pods, terminating ones included, but not those that have ended.
func (c *Client) PodsOf(ctx context.Context, w Workload) ([]corev1.Pod, error) {
	return c.PodsOn(ctx, w, "")
}

// PodsOn is PodsOf for one node, or with no name for all.
func (c *Client) PodsOn(ctx context.Context, w Workload, node string) ([]corev1.Pod, error) {
	query := w.selection()
	if query.Fields = NotEnded; node != "" {
		query.Fields += ",spec.nodeName=" + node
	}
	pods, err := c.Pods(ctx, query)
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !w.owns(&pod) }), err
}

func (w Workload) selection() Query {
	return Query{Namespace: w.Namespace, Labels: metav1.FormatLabelSelector(w.Selector)}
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

// PodReady reports whether a pod is Ready and not on its way out.
func PodReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && holds(pod, corev1.PodReady)
}

// ContainersReady leaves a pod's readiness gates aside.
func ContainersReady(pod *corev1.Pod) bool { return holds(pod, corev1.ContainersReady) }

func holds(pod *corev1.Pod, condition corev1.PodConditionType) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == condition && c.Status == corev1.ConditionTrue })
}
