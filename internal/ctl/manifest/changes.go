package manifest

import (
	"bytes"
	"cmp"
	"fmt"
	"reflect"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"example.com/coredns-upstreams/internal/ctl/yamltext"
)

// Change is a strategic-merge patch for one object. It names the object, as kustomize needs.
type Change struct {
	Ref   Ref
	Patch []byte // JSON

	fields map[string]any
}

// YAML spells the patch for people.
func (c Change) YAML() string { return yamltext.Render(c.fields) }

// Changes lists the patches that turn the objects of before into those of after, which has them in the same order.
func Changes(before, after *Stream) (changes []Change, err error) {
	for i, object := range after.objects {
		ref := object.Ref()
		if i >= len(before.objects) || before.objects[i].Ref() != ref {
			return nil, fmt.Errorf("%s is not in %s, so no patch can make it", ref, before.Name())
		}
		if reflect.DeepEqual(before.objects[i].Object, object.Object) {
			continue
		}
		typed, _ := scheme.Scheme.New(object.GroupVersionKind()) // a custom resource has none
		fields, err := diff(before.objects[i].Object, object.Object, typed)
		if err != nil {
			return nil, object.Errorf("%v", err)
		}
		patch := unstructured.Unstructured{Object: fields}
		patch.SetGroupVersionKind(object.GroupVersionKind())
		patch.SetName(ref.Name)
		patch.SetNamespace(ref.Namespace)
		changes = append(changes, Change{ref, toJSON(fields), fields})
	}
	return changes, nil
}

// PodPatch is the strategic-merge patch from one pod's spec to another.
func PodPatch(from, to *corev1.PodSpec) (map[string]any, error) { return diff(from, to, to) }

// diff leaves out the directives that kustomize does not know, unless the result needs them.
// Without a type, lists are replaced whole, as kustomize and kubectl do in a custom resource.
func diff(from, to, typed any) (fields map[string]any, err error) {
	before, after := toJSON(from), toJSON(untyped(to)) // with its keys sorted, as a merge's result has them
	if typed == nil {
		patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(before, after, before)
		err = cmp.Or(err, json.Unmarshal(patch, &fields))
		return fields, err
	}
	patch, err := strategicpatch.CreateTwoWayMergePatch(before, after, typed)
	if err := cmp.Or(err, json.Unmarshal(patch, &fields)); err != nil {
		return nil, err
	}
	plain := runtime.DeepCopyJSON(fields)
	dropDirectives(plain)
	if result, _ := strategicpatch.StrategicMergePatch(before, toJSON(plain), typed); bytes.Equal(result, after) {
		return plain, nil
	}
	return fields, nil
}

func dropDirectives(value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			if key == "$retainKeys" || strings.HasPrefix(key, "$setElementOrder/") {
				delete(value, key)
			}
			dropDirectives(inner)
		}
	case []any:
		for _, item := range value {
			dropDirectives(item)
		}
	}
}

// Diff is the unified diff of two streams' texts, and empty when they are the same.
func Diff(before, after *Stream) string {
	return udiff.Unified(before.Name(), after.Name(), string(before.Bytes()), string(after.Bytes()))
}
