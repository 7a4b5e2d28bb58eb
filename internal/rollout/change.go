package rollout

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"example.com/coredns-upstreams/internal/cluster"
	"example.com/coredns-upstreams/internal/corefile"
	"example.com/coredns-upstreams/internal/manifest"
)

// fields is a mapping of an object. Undoing is the same for every kind and field, so it is not typed.
type fields = map[string]any

// Change is what a step did to one object: the fields that differ, before and after.
type Change struct {
	Step   manifest.Step `json:"step"`
	Kind   cluster.Kind  `json:"kind"`
	Name   string        `json:"name"`
	Before fields        `json:"before"`
	After  fields        `json:"after"`
}

// newChange is false when the objects differ in nothing that a user sets.
func newChange(step manifest.Step, before, after *unstructured.Unstructured) (Change, bool) {
	change := Change{Step: step, Kind: cluster.Kind(before.GetKind()), Name: before.GetName()}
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

func differingItems(list string, before, after []any) (was, became []any) {
	was, became = []any{}, []any{}
	for _, name := range namesOf(list, before, after) {
		a, b := item(list, before, name), item(list, after, name)
		if reflect.DeepEqual(a, b) {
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

// undo takes the change out of an object. Its notes name the fields that were edited since, and stay.
func (c Change) undo(object *unstructured.Unstructured, isCorefile func(key string) bool) (notes []string, err error) {
	before, after := runtime.DeepCopyJSON(c.Before), runtime.DeepCopyJSON(c.After)
	data, _ := object.Object["data"].(fields)
	was, became, _ := both[fields](before["data"], after["data"])
	for key, value := range data {
		text, isText := value.(string)
		if a, b, changed := both[string](was[key], became[key]); changed && isText && isCorefile(key) {
			result, err := corefile.Undo(text, a, b)
			if err != nil {
				return nil, fmt.Errorf("ConfigMap %s: %w", c.Name, err)
			}
			data[key], notes = result.Text, append(notes, result.Notes...)
			delete(was, key)
			delete(became, key)
		}
	}
	var u undoer
	u.mapping("", object.Object, before, after)
	for _, path := range u.kept {
		notes = append(notes, fmt.Sprintf("%s %s: %s was edited since, and stays", c.Kind, c.Name, strings.TrimPrefix(path, ".")))
	}
	return notes, nil
}

type undoer struct{ kept []string }

func (u *undoer) mapping(path string, now, before, after fields) {
	for _, key := range keysOf(before, after) {
		set(now, key, u.value(path+"."+key, key, now[key], before[key], after[key]))
	}
}

func (u *undoer) value(path, key string, now, before, after any) any {
	if reflect.DeepEqual(before, after) || reflect.DeepEqual(now, before) {
		return now
	}
	if inner, ok := now.(fields); ok && !isWhole(key) {
		was, _ := before.(fields)
		became, _ := after.(fields)
		if u.mapping(path, inner, was, became); len(inner) == 0 && before == nil {
			return nil
		}
		return inner
	}
	was, _ := before.([]any)
	became, _ := after.([]any)
	if items, ok := now.([]any); ok && named(key, items, was, became) {
		if items = u.items(path, key, items, was, became); len(items) == 0 {
			return nil
		}
		return items
	}
	if reflect.DeepEqual(now, after) || strings.HasPrefix(key, "coredns-upstreams/") || key == "image" && isOurImage(now, before, after) {
		return before
	}
	if now != nil {
		u.kept = append(u.kept, path)
	}
	return now
}

func (u *undoer) items(path, list string, now, before, after []any) (result []any) {
	for _, name := range namesOf(list, now, before) {
		is, was, became := item(list, now, name), item(list, before, name), item(list, after, name)
		switch {
		case was == nil && became != nil: // half of an item is of no use, so one that we added goes whole
		case is == nil && became == nil:
			result = append(result, was)
		case is != nil && became != nil:
			result = append(result, u.value(fmt.Sprintf("%s[%s]", path, name), "", is, was, became))
		default:
			result = appendSet(result, is)
		}
	}
	return result
}

// isOurImage knows another tag of the image that replaced the stock one, as `kubectl set image` leaves it.
func isOurImage(now, before, after any) bool {
	repository := func(image any) string {
		text, _ := image.(string)
		name, _ := manifest.SplitImage(text)
		return name
	}
	return repository(now) == repository(after) && repository(before) != repository(after)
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
