package policy

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	admission "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
)

// code is a CEL expression. Every other value is spelled as a literal, so that users' text stays text.
type code string

// quote spells a string. CEL reads Go's escapes alike, for text that is valid UTF-8.
func quote(text string) code { return code(strconv.Quote(text)) }

// untypedPath is that of a value in a JSON patch, where dyn() lets types mix. A list of typed objects
// would panic the API server of Kubernetes 1.34.
const untypedPath = ""

// spell spells a value at a path of an apply configuration, such as Object.spec.
func spell(path string, value any) code {
	switch value := value.(type) {
	case map[string]any:
		keys := slices.Sorted(maps.Keys(value))
		switch path {
		case untypedPath:
			return enclose("{", "}", items(keys, func(key string) code { return quote(key) + ": dyn(" + spell(path, value[key]) + ")" }))
		case "Object.metadata.annotations": // a map, and no object with fields
			return enclose("{", "}", items(keys, func(key string) code { return quote(key) + ": " + spell(path, value[key]) }))
		}
		return enclose(code(path)+"{", "}", items(keys, func(key string) code { return code(key) + ": " + spell(path+"."+key, value[key]) }))
	case []any:
		return enclose("[", "]", items(value, func(item any) code { return spell(path, item) }))
	case string:
		return quote(value)
	default:
		return code(fmt.Sprint(value))
	}
}

func items[T any](list []T, spell func(T) code) (spelled []string) {
	for _, item := range list {
		spelled = append(spelled, string(spell(item)))
	}
	return spelled
}

// enclose gives each part a line of its own, unless all fit on one.
func enclose(opening, closing code, parts []string) code {
	const width = 100
	if line := strings.Join(parts, ", "); len(line) <= width && !strings.Contains(line, "\n") {
		return opening + code(line) + closing
	}
	return opening + code(strings.ReplaceAll("\n"+strings.Join(parts, ",\n"), "\n", "\n  ")) + "\n" + closing
}

// operation is a JSON patch of one operation. Such lists are joined with +.
func operation(op string, path code, value any) code {
	return code(fmt.Sprintf("[JSONPatch{op: %q, path: %s, value: %s}]", op, path, spell(untypedPath, value)))
}

func when(condition, patch code) code { return "(" + condition + " ?\n" + patch + " : [])" }

func applying(object map[string]any) admission.Mutation {
	return admission.Mutation{PatchType: admission.PatchTypeApplyConfiguration, ApplyConfiguration: &admission.ApplyConfiguration{Expression: string(spell("Object", object))}}
}

func patching(patches ...code) admission.Mutation {
	expression := strings.Join(items(patches, func(patch code) code { return patch }), " +\n")
	return admission.Mutation{PatchType: admission.PatchTypeJSONPatch, JSONPatch: &admission.JSONPatch{Expression: expression}}
}

// CheckMergeable knows the pods on which an apply configuration fails in Kubernetes 1.34.
func CheckMergeable(pod *corev1.PodSpec) error {
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		keys := items(c.Env, func(v corev1.EnvVar) code { return code("the variable " + v.Name) })
		for _, port := range c.Ports {
			keys = append(keys, fmt.Sprintf("the port %d/%s", port.ContainerPort, port.Protocol))
		}
		for i, key := range keys {
			if slices.Contains(keys[:i], key) {
				return fmt.Errorf("its container %s has %s twice, on which a policy can fail", c.Name, key)
			}
		}
	}
	return nil
}
