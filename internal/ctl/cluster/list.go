package cluster

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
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
	return List[corev1.Pod](ctx, c, q)
}

// Nodes lists nodes.
func (c *Client) Nodes(ctx context.Context, q Query) ([]corev1.Node, error) {
	return List[corev1.Node](ctx, c, q)
}

// ConfigMap gets a ConfigMap of CoreDNS's namespace.
func (c *Client) ConfigMap(ctx context.Context, name string) (*corev1.ConfigMap, error) {
	configMap, err := c.api.CoreV1().ConfigMaps(c.Namespace).Get(ctx, name, metav1.GetOptions{})
	return configMap, c.explain(err, c.Permission("get", "configmaps"))
}

// List lists the objects of one of Kubernetes' own types.
func List[Item any](ctx context.Context, c *Client, q Query) ([]Item, error) {
	kinds, _, err := scheme.Scheme.ObjectKinds(any(new(Item)).(runtime.Object))
	if err != nil {
		return nil, err
	}
	objects, err := c.list(ctx, kinds[0], q)
	if err != nil {
		return nil, err
	}
	items := make([]Item, len(objects))
	for i, object := range objects {
		items[i] = *any(object).(*Item)
	}
	return items, nil
}

// list reads page by page, so that a large cluster never has to build one large reply.
func (c *Client) list(ctx context.Context, kind schema.GroupVersionKind, q Query) ([]runtime.Object, error) {
	r := request{Permission: Permission{"list", resourceOf(kind), q.Namespace}}
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, _ := scheme.Scheme.New(kind.GroupVersion().WithKind(kind.Kind + "List")) // each kind has one
		return page, c.locate(r).VersionedParams(&options, scheme.ParameterCodec).Do(ctx).Into(page)
	})
	all, _, err := pages.List(ctx, metav1.ListOptions{LabelSelector: q.Labels, FieldSelector: q.Fields})
	if err != nil {
		return nil, c.explain(err, r.Permission)
	}
	return meta.ExtractList(all)
}

func resourceOf(kind schema.GroupVersionKind) string {
	resource, _ := meta.UnsafeGuessKindToResource(kind) // it is right for the kinds in use here
	return resource.GroupResource().String()
}
