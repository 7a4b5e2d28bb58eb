package yamltext

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// updateMapping reports false, having changed nothing, when the mapping must be spelled anew.
func (e *editor) updateMapping(at place, oldValue, wantValue any) bool {
	old, _ := oldValue.(map[string]any)
	want, ok := wantValue.(map[string]any)
	node := at.node
	if !ok || len(want) == 0 || len(node.Content) == 0 {
		return equal(oldValue, wantValue) && len(node.Content) == 0
	}
	inherited, ok := e.inherited(node, want)
	if !ok {
		return false
	}
	var keys []string
	own := map[string]bool{}
	plan := plan{stays: make([]bool, len(node.Content)/2), added: map[int][]any{}}
	for i := range plan.stays {
		key := node.Content[2*i]
		_, wanted := want[key.Value]
		keys, own[key.Value], plan.stays[i] = append(keys, key.Value), true, wanted || isMerge(key)
	}
	for _, key := range orderedKeys(want) {
		if value, ok := inherited[key]; !own[key] && (!ok || !equal(value, want[key])) {
			position := positionFor(key, keys)
			plan.added[position] = append(plan.added[position], map[string]any{key: want[key]})
		}
	}
	if !slices.Contains(plan.stays, true) {
		return false
	}
	e.rearrange(node, plan, func(i int) {
		if key := node.Content[2*i]; !isMerge(key) {
			e.update(place{node.Content[2*i+1], key, at.flow || isFlow(node)}, old[key.Value], want[key.Value])
		}
	})
	return true
}

// inherited is what a mapping's << keys will give it. It is not ok if that is more than is wanted.
func (e *editor) inherited(node *yaml.Node, want map[string]any) (fields map[string]any, ok bool) {
	fields = map[string]any{}
	for i := 0; i < len(node.Content); i += 2 {
		if !isMerge(node.Content[i]) {
			continue
		}
		if merged, err := e.value(node.Content[i+1]); err != nil || !inherit(fields, merged) {
			return nil, false
		}
	}
	for key := range fields {
		if _, wanted := want[key]; !wanted {
			return nil, false
		}
	}
	return fields, true
}

// positionFor keeps sorted keys sorted. Among others, a key follows its namesake (dnsConfig goes
// to dnsPolicy) or comes last. It always follows a <<, which Kubernetes lets override earlier keys.
func positionFor(key string, keys []string) int {
	const stem = 3
	if slices.Contains(keys, "<<") {
		return len(keys)
	}
	if len(keys) > 2 && slices.IsSorted(keys) {
		position, _ := slices.BinarySearch(keys, key)
		return position
	}
	for i, other := range slices.Backward(keys) {
		if len(key) >= stem && len(other) >= stem && key[:stem] == other[:stem] {
			return i + 1
		}
	}
	return len(keys)
}

// updateSequence reports false, having changed nothing, when the sequence must be spelled anew.
func (e *editor) updateSequence(at place, oldValue, wantValue any) bool {
	old, _ := oldValue.([]any)
	want, ok := wantValue.([]any)
	if !ok || len(want) == 0 || len(old) == 0 {
		return equal(oldValue, wantValue)
	}
	becomes := align(old, want)
	plan := plan{stays: make([]bool, len(old)), added: map[int][]any{}}
	next, position := 0, 0
	add := func(upTo int) {
		for ; next < upTo; next++ {
			plan.added[position] = append(plan.added[position], []any{want[next]})
		}
	}
	for i, j := range becomes {
		if plan.stays[i] = j >= 0; j >= 0 {
			add(j)
			next, position = j+1, i+1
		}
	}
	add(len(want))
	e.rearrange(at.node, plan, func(i int) {
		e.update(place{node: at.node.Content[i], flow: at.flow || isFlow(at.node)}, old[i], want[becomes[i]])
	})
	return true
}

// align tells which wanted item each old one becomes, or -1. At least one becomes something.
func align(old, want []any) []int {
	becomes := make([]int, len(old))
	next := 0
	for i, item := range old {
		becomes[i] = -1
		if n := slices.IndexFunc(want[next:], func(other any) bool { return sameItem(item, other) }); n >= 0 {
			becomes[i] = next + n
			next += n + 1
		}
	}
	if next == 0 {
		for i := range min(len(old), len(want)) {
			becomes[i] = i
		}
	}
	pairRenamed(becomes, old, want)
	return becomes
}

// pairRenamed knows a mapping that has another name now by its place between its neighbours.
func pairRenamed(becomes []int, old, want []any) {
	for i := range becomes {
		before, after := -1, len(want)
		if i > 0 {
			before = becomes[i-1]
		}
		if i+1 < len(becomes) {
			after = becomes[i+1]
		}
		if _, isMapping := old[i].(map[string]any); isMapping && becomes[i] < 0 && (i == 0 || before >= 0) && after == before+2 {
			becomes[i] = before + 1
		}
	}
}

// sameItem knows an item that has changed by its name, as Kubernetes does in most lists.
func sameItem(a, b any) bool {
	name := func(item any) any {
		fields, _ := item.(map[string]any)
		if metadata, ok := fields["metadata"].(map[string]any); ok {
			return []any{fields["kind"], metadata["namespace"], metadata["name"]}
		}
		return fields["name"]
	}
	return name(a) != nil && equal(name(a), name(b)) || equal(a, b)
}
