package live

import (
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/stored"
)

// fields is a mapping of an object. Undoing is the same for every kind and field, so it is not typed.
type fields = map[string]any

// newChange is false when the objects differ in nothing that a user sets.
func newChange(step manifest.Step, before, after *unstructured.Unstructured) (stored.Change, bool) {
	was, became := settable(before), settable(after)
	change := stored.Change{Step: step, Kind: cluster.Kind(before.GetKind()), Name: before.GetName(), Before: unlike(was, became), After: unlike(became, was)}
	return change, len(change.Before)+len(change.After) > 0
}

func settable(object *unstructured.Unstructured) fields {
	object = object.DeepCopy()
	bare := unstructured.Unstructured{Object: fields{"metadata": fields{}, "spec": object.Object["spec"], "data": object.Object["data"]}}
	annotations := object.GetAnnotations()
	delete(annotations, appsv1.DeprecatedTemplateGeneration) // the API server counts this one up
	bare.SetAnnotations(annotations)
	bare.SetLabels(object.GetLabels())
	return bare.Object
}

// isWhole names the mappings whose fields are valid only together.
func isWhole(key string) bool { return key == "strategy" || key == "updateStrategy" }

// unlike gives what a mapping has, and the other has not.
func unlike(own, other fields) fields {
	rest := fields{}
	for key, value := range own {
		if value == nil || reflect.DeepEqual(value, other[key]) {
			continue
		}
		if x, y, ok := both[fields](value, other[key]); ok && !isWhole(key) {
			value = unlike(x, y)
		} else if x, y, ok := both[[]any](value, other[key]); ok && named(key, x, y) {
			value = unlikeItems(key, x, y)
		}
		rest[key] = value
	}
	return rest
}

// unlikeItems keeps every item's name, so that one that was removed can return to its place.
func unlikeItems(list string, own, other []any) []any {
	rest := []any{}
	for _, name := range namesOf(list, own) {
		part := unlike(item(list, own, name), item(list, other, name))
		part[nameField(list)] = name
		rest = append(rest, part)
	}
	return rest
}

func both[T any](a, b any) (x, y T, ok bool) {
	x, isX := a.(T)
	y, isY := b.(T)
	return x, y, isX && isY
}
