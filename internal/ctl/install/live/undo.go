package live

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"example.com/coredns-upstreams/internal/corefile"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/stored"
)

// undo takes an object's changes out of it, last first. Its notes name what was edited since, and stays.
func undo(object *unstructured.Unstructured, changes []stored.Change, isCorefile func(key string) bool) (notes []string, err error) {
	var u undoer
	for _, c := range slices.Backward(changes) {
		if object.GetKind() != string(c.Kind) || object.GetName() != c.Name {
			continue
		}
		before, after := runtime.DeepCopyJSON(c.Before), runtime.DeepCopyJSON(c.After)
		// A Corefile goes back by directives, and not as one value.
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
		u.undoFields(object.Object, before, after)
	}
	for _, key := range u.kept {
		notes = append(notes, fmt.Sprintf("%s %s: %s was edited since, and stays", object.GetKind(), object.GetName(), key))
	}
	return notes, nil
}

// An undoer collects the keys of the fields that it leaves as someone has edited them.
type undoer struct{ kept []string }

func (u *undoer) undoFields(now, before, after fields) fields {
	changed := fields{}
	maps.Copy(changed, before)
	maps.Copy(changed, after)
	for key := range changed {
		if now[key] = u.undoValue(key, now[key], before[key], after[key]); now[key] == nil {
			delete(now, key)
		}
	}
	return now
}

// undoValue gives nil for a field that goes.
func (u *undoer) undoValue(key string, now, before, after any) any {
	if reflect.DeepEqual(before, after) || reflect.DeepEqual(now, before) {
		return now
	}
	if inner, ok := now.(fields); ok && !isWhole(key) {
		was, became, _ := both[fields](before, after)
		if len(u.undoFields(inner, was, became)) == 0 && before == nil {
			return nil
		}
		return inner
	}
	was, became, _ := both[[]any](before, after)
	if items, ok := now.([]any); ok && named(key, items, was, became) {
		if items = u.undoItems(key, items, was, became); len(items) == 0 {
			return nil
		}
		return items
	}
	if reflect.DeepEqual(now, after) || strings.HasPrefix(key, "coredns-upstreams/") || key == "image" && isOurImage(now, before, after) {
		return before
	}
	u.kept = append(u.kept, key)
	return now
}

func (u *undoer) undoItems(list string, now, before, after []any) (result []any) {
	for _, name := range namesOf(list, now, before) {
		switch is, was, became := item(list, now, name), item(list, before, name), item(list, after, name); {
		case was == nil && became != nil: // half of an item is of no use, so one that we added goes whole
		case is == nil && became == nil:
			result = slices.Insert(result, placeOf(list, name, before, result), any(was))
		case is != nil && became != nil:
			result = append(result, u.undoFields(is, was, became))
		case is != nil:
			result = append(result, is)
		}
	}
	return result
}

// placeOf is where an item returns to: behind the nearest that stood before it.
func placeOf(list, name string, before, now []any) int {
	names := namesOf(list, before)
	for _, earlier := range slices.Backward(names[:slices.Index(names, name)]) {
		if i := slices.Index(namesOf(list, now), earlier); i >= 0 {
			return i + 1
		}
	}
	return 0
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
