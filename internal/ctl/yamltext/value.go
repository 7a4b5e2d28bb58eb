package yamltext

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"
)

// aliasAllowance is how many values the aliases of even the smallest file may stand for. Honest
// files repeat a few labels or a pod spec; a bomb multiplies.
const aliasAllowance = 100_000

func aliasBudget(text string) int { return aliasAllowance + len(text)/32 }

// oldBooleans are booleans in YAML 1.1, which Kubernetes reads, and strings to the library.
var oldBooleans = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

// valueReader turns nodes into values that share nothing, so that an edit to one changes no other.
type valueReader struct {
	file        string
	aliasBudget int
	anchors     map[*yaml.Node]anchor // those of this document that have been read to their end
	size        int                   // of all that has been read, in values
}

type anchor struct {
	value any
	size  int
}

func (r *valueReader) errorf(node *yaml.Node, format string, args ...any) error {
	return &Error{r.file, node.Line, fmt.Sprintf(format, args...)}
}

func (r *valueReader) value(node *yaml.Node) (value any, err error) {
	const bytesPerValue = 64 // a long string costs as much as many short ones
	before := r.size
	r.size += 1 + len(node.Value)/bytesPerValue
	switch node.Kind {
	case yaml.AliasNode:
		value, err = r.aliased(node)
	case yaml.MappingNode:
		value, err = r.mapping(node)
	case yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = r.value(node.Content[i])
		}
		value = items
	default:
		value = scalar(node)
	}
	if node.Anchor != "" {
		r.anchors[node] = anchor{value, r.size - before}
	}
	return value, err
}

func (r *valueReader) aliased(node *yaml.Node) (any, error) {
	anchor, complete := r.anchors[node.Alias]
	if !complete {
		return nil, r.errorf(node, "the alias *%s is inside its own anchor, or in another document", node.Value)
	}
	r.size += anchor.size
	if r.aliasBudget -= anchor.size; r.aliasBudget < 0 {
		return nil, r.errorf(node, "aliases expand to far more than the file holds")
	}
	return runtime.DeepCopyJSONValue(anchor.value), nil
}

func (r *valueReader) mapping(node *yaml.Node) (map[string]any, error) {
	fields, inherited := make(map[string]any, len(node.Content)/2), map[string]any{}
	for i := 0; i < len(node.Content); i += 2 {
		key := node.Content[i]
		value, err := r.value(node.Content[i+1])
		switch _, repeated := fields[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			return nil, r.errorf(key, "a key must be plain text; is this a template that was not rendered?")
		case strings.HasPrefix(key.Value, byteOrderMark):
			return nil, r.errorf(key, "a byte order mark, as from joining files, begins this line; remove it")
		case err != nil:
			return nil, err
		case repeated:
			return nil, r.errorf(key, "the key %.64q appears twice; is a --- missing between two objects?", key.Value)
		case !isMerge(key):
			fields[key.Value] = value
			continue
		}
		merged := map[string]any{}
		if !inherit(merged, value) {
			return nil, r.errorf(key, "<< takes a mapping or a list of mappings")
		}
		// To kubectl a later << wins; to kustomize and YAML's own rules, the field.
		for _, name := range slices.Sorted(maps.Keys(merged)) {
			if own, ok := fields[name]; ok && !equal(own, merged[name]) {
				return nil, r.errorf(key, "this << and a key above it both set %.64q, and tools disagree on which wins; put the << first", name)
			}
		}
		inherit(inherited, merged)
	}
	inherit(fields, inherited)
	return fields, nil
}

func isMerge(key *yaml.Node) bool { return key.Tag == "!!merge" }

// inherit gives fields what the value of a << key has and it lacks.
func inherit(fields map[string]any, merged any) (ok bool) {
	if items, isList := merged.([]any); isList {
		return !slices.ContainsFunc(items, func(item any) bool { return !inherit(fields, item) })
	}
	parent, ok := merged.(map[string]any)
	for key, value := range parent {
		if _, own := fields[key]; !own {
			fields[key] = value
		}
	}
	return ok
}

func scalar(node *yaml.Node) any {
	if value, ok := oldBooleans[node.Value]; ok && node.Style == 0 {
		return value
	}
	var value any
	if node.Tag == "!!str" || node.Decode(&value) != nil {
		return node.Value
	}
	switch value := value.(type) {
	case nil, bool, string, int64:
		return value
	case int:
		return int64(value)
	case float64:
		if value == math.Trunc(value) && math.Abs(value) < math.MaxInt64 {
			return int64(value) // 1.0 is written as 1, and must read back as the same value
		}
		if !math.IsNaN(value) && !math.IsInf(value, 0) {
			return value
		}
	}
	return node.Value // a timestamp, or a number that JSON lacks
}

// equal takes a nil list or mapping for an empty one, as which it reads back.
var equal = equality.Semantic.DeepEqual
