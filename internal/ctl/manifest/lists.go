package manifest

import "slices"

func where[T any](all []T, holds func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !holds(item) })
}

// unique keeps the first of items that are spelled alike.
func unique[T any](all []T) (kept []T) {
	seen := map[string]bool{}
	for _, item := range all {
		if key := string(toJSON(item)); !seen[key] {
			seen[key], kept = true, append(kept, item)
		}
	}
	return kept
}

func without(all, some []string) []string {
	return where(all, func(word string) bool { return !slices.Contains(some, word) })
}

func inBoth(a, b []string) []string { return without(a, without(a, b)) }
