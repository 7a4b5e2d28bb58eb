package live

import "slices"

// nameField is what tells the items of a list apart.
func nameField(list string) string {
	if list == "volumeMounts" {
		return "mountPath"
	}
	return "name"
}

func nameOf(list string, item any) string {
	mapping, _ := item.(fields)
	name, _ := mapping[nameField(list)].(string)
	return name
}

// named reports whether each version of a list gives every item a name of its own.
func named(list string, versions ...[]any) bool {
	return !slices.ContainsFunc(versions, func(items []any) bool {
		names := namesOf(list, items)
		return len(names) != len(items) || slices.Contains(names, "")
	})
}

func namesOf(list string, versions ...[]any) (names []string) {
	for _, item := range slices.Concat(versions...) {
		if name := nameOf(list, item); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// item is nil if the list has none of that name.
func item(list string, items []any, name string) (found fields) {
	if i := slices.IndexFunc(items, func(item any) bool { return nameOf(list, item) == name }); i >= 0 {
		found, _ = items[i].(fields)
	}
	return found
}
