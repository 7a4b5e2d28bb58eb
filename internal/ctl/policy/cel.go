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

// typed spells a value of an apply configuration, at a path such as Object.spec.
func typed(path string, value any) code {
	switch value := value.(type) {
	case map[string]any:
		if path == "Object.metadata.annotations" { // a map, and no object with fields
			return enclose("{", "}", entries(value, func(key string, v any) code { return quote(key) + ": " + scalar(v) }))
		}
		return enclose(code(path)+"{", "}", entries(value, func(key string, v any) code { return code(key) + ": " + typed(path+"."+key, v) }))
	case []any:
		return enclose("[", "]", items(value, func(item any) code { return typed(path, item) }))
	default:
		return scalar(value)
	}
}

// plain spells a value of a JSON patch, with dyn() to let types mix. A list of typed objects would panic
// the API server of Kubernetes 1.34.
func plain(value any) code {
	switch value := value.(type) {
	case map[string]any:
		return enclose("{", "}", entries(value, func(key string, v any) code { return quote(key) + ": dyn(" + plain(v) + ")" }))
	case []any:
		return enclose("[", "]", items(value, plain))
	default:
		return scalar(value)
	}
}

func scalar(value any) code {
	if text, ok := value.(string); ok {
		return quote(text)
	}
	return code(fmt.Sprint(value))
}

func entries(fields map[string]any, spell func(key string, value any) code) []string {
	return items(slices.Sorted(maps.Keys(fields)), func(key string) code { return spell(key, fields[key]) })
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
	return code(fmt.Sprintf("[JSONPatch{op: %q, path: %s, value: %s}]", op, path, plain(value)))
}

func when(condition, patch code) code { return "(" + condition + " ?\n" + patch + " : [])" }

func applying(object map[string]any) admission.Mutation {
	return admission.Mutation{PatchType: admission.PatchTypeApplyConfiguration, ApplyConfiguration: &admission.ApplyConfiguration{Expression: string(typed("Object", object))}}
}

// CheckMergeable knows the pods on which an apply configuration fails in Kubernetes 1.34.
func CheckMergeable(pod *corev1.PodSpec) error {
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		keys := slices.Concat(items(c.Env, func(v corev1.EnvVar) code { return code("the variable " + v.Name) }),
			items(c.Ports, func(p corev1.ContainerPort) code {
				return code(fmt.Sprintf("the port %d/%s", p.ContainerPort, p.Protocol))
			}))
		for i, key := range keys {
			if slices.Contains(keys[:i], key) {
				return fmt.Errorf("its container %s has %s twice, on which a policy can fail", c.Name, key)
			}
		}
	}
	return nil
}

func patching(patches ...code) admission.Mutation {
	expression := strings.Join(items(patches, func(patch code) code { return patch }), " +\n")
	return admission.Mutation{PatchType: admission.PatchTypeJSONPatch, JSONPatch: &admission.JSONPatch{Expression: expression}}
}
