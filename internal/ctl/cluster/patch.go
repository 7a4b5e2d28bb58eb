package cluster

import (
	"context"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/util/retry"
)

// Patch is a strategic-merge patch for an object in CoreDNS's namespace.
type Patch struct {
	Kind Kind
	Name string
	JSON json.RawMessage
}

// IfUnchanged makes the patch fail with a conflict unless the object still has that resource version.
func (p Patch) IfUnchanged(resourceVersion string) (Patch, error) {
	var fields unstructured.Unstructured
	err := json.Unmarshal(p.JSON, &fields.Object)
	if err == nil {
		fields.SetResourceVersion(resourceVersion)
		p.JSON, err = json.Marshal(fields.Object)
	}
	return p, err
}

// Apply patches the object.
func (c *Client) Apply(ctx context.Context, p Patch) error {
	return c.send(ctx, request{Permission: c.permissionOn("patch", p.Kind), name: p.Name, body: p.JSON}, nil)
}

// DryRunPatch gives the object as the patch would leave it, with defaults and admission applied, and changes nothing.
func (c *Client) DryRunPatch(ctx context.Context, p Patch) (*unstructured.Unstructured, error) {
	var object unstructured.Unstructured
	return &object, c.send(ctx, request{Permission: c.permissionOn("patch", p.Kind), name: p.Name, body: p.JSON, dryRun: true}, &object.Object)
}

// SetMetadata sets "labels" or "annotations", and removes those that are nil. An object that has gone is no error.
func (c *Client) SetMetadata(ctx context.Context, kind Kind, name, field string, values map[string]*string) error {
	patch := map[string]any{"metadata": map[string]any{field: values}}
	return ignoreNotFound(c.send(ctx, request{Permission: c.permissionOn("patch", kind), name: name, body: patch}, nil))
}

// SaveConfigMap sets one key of a ConfigMap, which it creates if need be.
func (c *Client) SaveConfigMap(ctx context.Context, name, key, value string) error {
	configMap := applycorev1.ConfigMap(name, c.Namespace).WithData(map[string]string{key: value})
	return c.send(ctx, request{Permission: c.Permission("patch", "configmaps"), name: name, body: configMap, serverSide: true}, nil)
}

// Delete deletes an object if it is there. A workload's pods follow.
func (c *Client) Delete(ctx context.Context, kind Kind, name string) error {
	return ignoreNotFound(c.send(ctx, request{Permission: c.permissionOn("delete", kind), name: name}, nil))
}

// PatchPermission is what MergePatch needs.
func (w Workload) PatchPermission() Permission {
	return Permission{"patch", resourceOf(w.Kind.qualified()), w.Namespace}
}

// MergePatch sends a strategic-merge patch for a workload of any namespace, in the name of a field manager.
func (c *Client) MergePatch(ctx context.Context, w Workload, manager string, patch map[string]any) error {
	return c.send(ctx, request{Permission: w.PatchPermission(), name: w.Name, body: patch, manager: manager}, nil)
}

// Disown takes a field manager off a workload that it has just patched. An owner that applies those
// fields would otherwise fail with a conflict, as Helm 4 does.
func (c *Client) Disown(ctx context.Context, w Workload, manager string) error {
	backoff := retry.DefaultRetry
	backoff.Steps = 20 // a controller writes the status many times in a rollout
	return retry.RetryOnConflict(backoff, func() error {
		now, err := c.Reread(ctx, w)
		if err != nil {
			return err
		}
		others := slices.DeleteFunc(now.ManagedFields, func(m metav1.ManagedFieldsEntry) bool { return m.Manager == manager })
		if len(others) == 0 {
			others = []metav1.ManagedFieldsEntry{{}} // an empty list would mean no change
		}
		return c.MergePatch(ctx, w, manager, map[string]any{"metadata": map[string]any{"managedFields": others, "resourceVersion": now.ResourceVersion}})
	})
}
