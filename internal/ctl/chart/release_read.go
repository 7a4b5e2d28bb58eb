package chart

import (
	"cmp"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/yamltext"
)

// valuesReference is an item of a HelmRelease's valuesFrom.
type valuesReference struct {
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	ValuesKey  string `json:"valuesKey"`
	TargetPath string `json:"targetPath"`
}

// readValues merges as Flux does: the chart's defaults, valuesFrom in order, and then the inline values. It does
// not read a single value, or a Secret, whose values would end up in the output.
func (r release) readValues(objects []*manifest.Object) (merged fields, unread []valuesReference, err error) {
	var spec struct {
		ValuesFrom []valuesReference `json:"valuesFrom"`
		Values     fields            `json:"values"`
	}
	if err := r.Decode(&spec, "spec"); err != nil {
		return nil, nil, err
	}
	merged = defaultValues
	for _, ref := range spec.ValuesFrom {
		var text string
		key, found := cmp.Or(ref.ValuesKey, "values.yaml"), false
		source := lookUp(objects, manifest.Ref{Kind: ref.Kind, Namespace: r.GetNamespace(), Name: ref.Name})
		if source != nil && ref.Kind == "ConfigMap" && ref.TargetPath == "" {
			text, found, _ = unstructured.NestedString(source.Object, "data", key)
		}
		if !found {
			unread = append(unread, ref)
			continue
		}
		file, err := yamltext.Parse(key, []byte(text))
		if err != nil {
			return nil, nil, source.Errorf("%v", err)
		}
		for _, document := range file.Documents {
			values, _ := document.Value.(fields)
			merged = mergedValues(merged, values)
		}
	}
	return mergedValues(merged, spec.Values), unread, nil
}

// mergedValues merges mappings, and replaces all else whole.
func mergedValues(below, above fields) fields {
	merged := fields{}
	maps.Copy(merged, below)
	for key, value := range above {
		inner, isMapping := value.(fields)
		if merged[key] = value; isMapping {
			under, _ := below[key].(fields)
			merged[key] = mergedValues(under, inner)
		}
	}
	return merged
}

// checkWritable refuses a value that would not take effect, or would replace a list that we cannot see.
func (r release) checkWritable(unread []valuesReference, dotted string, value any) error {
	_, isList := value.([]any)
	for _, ref := range unread {
		switch target, _, _ := strings.Cut(ref.TargetPath, "["); {
		case strings.HasPrefix(target+".", dotted+"."), strings.HasPrefix(dotted+".", target+"."):
			return r.Errorf("valuesFrom sets %.64q from the %s %s, which would override the new %s; move it to values", ref.TargetPath, ref.Kind, ref.Name, dotted)
		case target == "" && isList && valueAt(r.Object.Object, "spec.values."+dotted) == nil:
			return r.Errorf("Helm replaces a list whole, so a new %s would hide one in the %s %s of valuesFrom; "+
				"write your env, extraVolumes and extraVolumeMounts under values, as [] if you have none, or add a ConfigMap to the input", dotted, ref.Kind, ref.Name)
		}
	}
	return nil
}
