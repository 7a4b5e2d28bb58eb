package cluster

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
)

// Query picks objects. The zero value picks all, in every namespace.
type Query struct {
	Namespace string
	Labels    string // a label selector
	Fields    string // a field selector
}

// Here picks everything in CoreDNS's namespace.
func (c *Client) Here() Query { return Query{Namespace: c.Namespace} }

// Pods lists pods.
func (c *Client) Pods(ctx context.Context, q Query) ([]corev1.Pod, error) {
	return list[corev1.Pod](ctx, c, "pods", q, c.api.CoreV1().Pods(q.Namespace).List)
}

// Events lists events.
func (c *Client) Events(ctx context.Context, q Query) ([]corev1.Event, error) {
	return list[corev1.Event](ctx, c, "events", q, c.api.CoreV1().Events(q.Namespace).List)
}

// Services lists Services.
func (c *Client) Services(ctx context.Context, q Query) ([]corev1.Service, error) {
	return list[corev1.Service](ctx, c, "services", q, c.api.CoreV1().Services(q.Namespace).List)
}

// ConfigMaps lists ConfigMaps.
func (c *Client) ConfigMaps(ctx context.Context, q Query) ([]corev1.ConfigMap, error) {
	return list[corev1.ConfigMap](ctx, c, "configmaps", q, c.api.CoreV1().ConfigMaps(q.Namespace).List)
}

// Nodes lists nodes.
func (c *Client) Nodes(ctx context.Context, q Query) ([]corev1.Node, error) {
	return list[corev1.Node](ctx, c, "nodes", q, c.api.CoreV1().Nodes().List)
}

// EndpointSlices lists EndpointSlices.
func (c *Client) EndpointSlices(ctx context.Context, q Query) ([]discoveryv1.EndpointSlice, error) {
	return list[discoveryv1.EndpointSlice](ctx, c, "endpointslices.discovery.k8s.io", q, c.api.DiscoveryV1().EndpointSlices(q.Namespace).List)
}

// NetworkPolicies lists NetworkPolicies.
func (c *Client) NetworkPolicies(ctx context.Context, q Query) ([]networkingv1.NetworkPolicy, error) {
	return list[networkingv1.NetworkPolicy](ctx, c, "networkpolicies.networking.k8s.io", q, c.api.NetworkingV1().NetworkPolicies(q.Namespace).List)
}

// ConfigMap gets a ConfigMap of CoreDNS's namespace.
func (c *Client) ConfigMap(ctx context.Context, name string) (*corev1.ConfigMap, error) {
	configMap, err := c.api.CoreV1().ConfigMaps(c.Namespace).Get(ctx, name, metav1.GetOptions{})
	return configMap, c.explain(err, c.Permission("get", "configmaps"))
}

// list reads page by page, so that a large cluster never has to build one large reply.
func list[Item any, List runtime.Object](ctx context.Context, c *Client, resource string, q Query,
	page func(context.Context, metav1.ListOptions) (List, error),
) ([]Item, error) {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return page(ctx, options)
	})
	all, _, err := pages.List(ctx, metav1.ListOptions{LabelSelector: q.Labels, FieldSelector: q.Fields})
	if err != nil {
		return nil, c.explain(err, Permission{Verb: "list", Resource: resource, Namespace: q.Namespace})
	}
	items := make([]Item, 0, meta.LenList(all))
	err = meta.EachListItem(all, func(object runtime.Object) error {
		items = append(items, *any(object).(*Item))
		return nil
	})
	return items, err
}

// HelmReleases lists the Secrets in which Helm keeps the deployed revision of the releases of that name.
// Flux may keep one in another namespace than the release's.
func (c *Client) HelmReleases(ctx context.Context, name string) ([]corev1.Secret, error) {
	q := Query{Labels: "owner=helm,status=deployed,name=" + name}
	return list[corev1.Secret](ctx, c, "secrets", q, c.api.CoreV1().Secrets(q.Namespace).List)
}
