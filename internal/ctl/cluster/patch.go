package cluster

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/util/retry"
)

const fieldManager = "upstreamsctl"

// Patch is a strategic-merge patch for an object in CoreDNS's namespace.
type Patch struct {
	Kind Kind
	Name string
	JSON []byte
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
func (c *Client) Apply(ctx context.Context, patch Patch) error {
	_, err := c.send(ctx, patch, nil)
	return err
}

// DryRunPatch gives the object as the patch would leave it, with defaults and admission applied, and changes nothing.
func (c *Client) DryRunPatch(ctx context.Context, patch Patch) (*unstructured.Unstructured, error) {
	body, err := c.send(ctx, patch, []string{metav1.DryRunAll})
	if err != nil {
		return nil, err
	}
	var object unstructured.Unstructured
	return &object, object.UnmarshalJSON(body)
}

func (c *Client) send(ctx context.Context, patch Patch, dryRun []string) ([]byte, error) {
	resource := strings.ToLower(string(patch.Kind)) + "s"
	group, needed := c.api.CoreV1().RESTClient(), c.Permission("patch", resource)
	if patch.Kind == KindDeployment || patch.Kind == KindDaemonSet {
		group, needed = c.api.AppsV1().RESTClient(), c.Permission("patch", resource+".apps")
	}
	result := group.Patch(types.StrategicMergePatchType).Namespace(c.Namespace).Resource(resource).Name(patch.Name).
		VersionedParams(&metav1.PatchOptions{DryRun: dryRun, FieldManager: fieldManager}, metav1.ParameterCodec).
		SetHeader("Accept", runtime.ContentTypeJSON).Body(patch.JSON).Do(ctx)
	body, _ := result.Raw()
	return body, c.explain(result.Error(), needed)
}

// AnnotatePod sets an annotation, or removes it when value is nil. A pod that has gone is no error.
func (c *Client) AnnotatePod(ctx context.Context, pod *corev1.Pod, key string, value *string) error {
	_, err := c.api.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, metadataPatch("annotations", key, value), metav1.PatchOptions{})
	return c.explain(ignoreNotFound(err), c.Permission("patch", "pods"))
}

// SaveConfigMap sets one key of a ConfigMap, which it creates if need be.
func (c *Client) SaveConfigMap(ctx context.Context, name, key, value string) error {
	configMap := applycorev1.ConfigMap(name, c.Namespace).WithData(map[string]string{key: value})
	_, err := c.api.CoreV1().ConfigMaps(c.Namespace).Apply(ctx, configMap, metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
	return c.explain(err, c.Permission("patch", "configmaps"))
}

// DeleteConfigMap deletes a ConfigMap if it is there.
func (c *Client) DeleteConfigMap(ctx context.Context, name string) error {
	err := c.api.CoreV1().ConfigMaps(c.Namespace).Delete(ctx, name, metav1.DeleteOptions{})
	return c.explain(ignoreNotFound(err), c.Permission("delete", "configmaps"))
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// Disown takes a field manager off a workload that it has just patched. An owner that applies those
// fields would otherwise fail with a conflict, as Helm 4 does.
func (c *Client) Disown(ctx context.Context, w Workload, manager string) error {
	const attempts = 20 // a controller writes the status many times in a rollout
	backoff := retry.DefaultRetry
	backoff.Steps = attempts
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
