package live

import (
	"maps"
	"reflect"
	"slices"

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
	change := stored.Change{Step: step, Kind: cluster.Kind(before.GetKind()), Name: before.GetName()}
	change.Before, change.After = differing(settable(before), settable(after))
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

// differing strips what two mappings have in common. A list item keeps the field that names it.
func differing(before, after fields) (was, became fields) {
	was, became = fields{}, fields{}
	for _, key := range keysOf(before, after) {
		a, b := before[key], after[key]
		if reflect.DeepEqual(a, b) {
			continue
		}
		if x, y, ok := both[fields](a, b); ok && !isWhole(key) {
			a, b = differing(x, y)
		} else if x, y, ok := both[[]any](a, b); ok && named(key, x, y) {
			a, b = differingItems(key, x, y)
		}
		set(was, key, a)
		set(became, key, b)
	}
	return was, became
}

// differingItems keeps the names of the other items too where one is removed, so that it can return to its place.
func differingItems(list string, before, after []any) (was, became []any) {
	was, became = []any{}, []any{}
	names := namesOf(list, before, after)
	for _, name := range names {
		a, b := item(list, before, name), item(list, after, name)
		if reflect.DeepEqual(a, b) && len(names) == len(after) {
			continue
		}
		if x, y, ok := both[fields](a, b); ok {
			x, y = differing(x, y)
			x[nameField(list)], y[nameField(list)] = name, name
			a, b = x, y
		}
		was, became = appendSet(was, a), appendSet(became, b)
	}
	return was, became
}

func both[T any](a, b any) (x, y T, ok bool) {
	x, isX := a.(T)
	y, isY := b.(T)
	return x, y, isX && isY
}

func keysOf(a, b fields) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

func set(mapping fields, key string, value any) {
	if mapping[key] = value; value == nil {
		delete(mapping, key)
	}
}
