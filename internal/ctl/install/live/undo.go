package live

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"example.com/coredns-upstreams/internal/corefile"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/stored"
)

// undo takes an object's changes out of it, last first. Its notes name the fields that were edited since, and stay.
func undo(object *unstructured.Unstructured, changes []stored.Change, isCorefile func(key string) bool) (notes []string, err error) {
	var u undoer
	for _, c := range slices.Backward(changes) {
		if object.GetKind() != string(c.Kind) || object.GetName() != c.Name {
			continue
		}
		before, after := runtime.DeepCopyJSON(c.Before), runtime.DeepCopyJSON(c.After)
		said, err := undoCorefiles(object.Object, before, after, isCorefile)
		if err != nil {
			return nil, fmt.Errorf("ConfigMap %s: %w", c.Name, err)
		}
		notes = append(notes, said...)
		u.mapping("", object.Object, before, after)
	}
	for _, path := range u.kept {
		notes = append(notes, fmt.Sprintf("%s %s: %s was edited since, and stays", object.GetKind(), object.GetName(), strings.TrimPrefix(path, ".")))
	}
	return notes, nil
}

// undoCorefiles goes by directives, not by whole values. It deletes the keys that it has dealt with from before and after.
func undoCorefiles(now, before, after fields, isCorefile func(key string) bool) (notes []string, err error) {
	data, _ := now["data"].(fields)
	was, became, _ := both[fields](before["data"], after["data"])
	for key, value := range data {
		text, isText := value.(string)
		if a, b, changed := both[string](was[key], became[key]); changed && isText && isCorefile(key) {
			result, err := corefile.Undo(text, a, b)
			if err != nil {
				return nil, err
			}
			data[key], notes = result.Text, append(notes, result.Notes...)
			delete(was, key)
			delete(became, key)
		}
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
	if reflect.DeepEqual(before, after) {
		return now
	}
	// Of two changes to a field, the earlier one decides what becomes of it.
	u.kept = slices.DeleteFunc(u.kept, func(kept string) bool { return kept == path })
	if reflect.DeepEqual(now, before) {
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
			result = slices.Insert(result, placeOf(list, name, before, result), was)
		case is != nil && became != nil:
			result = append(result, u.value(fmt.Sprintf("%s[%s]", path, name), "", is, was, became))
		default:
			result = appendSet(result, is)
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
