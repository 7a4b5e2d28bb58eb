package chart

import (
	"cmp"
	"maps"
	"slices"
	"strings"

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

// sources are a release's values, as far as the input holds them.
type sources struct {
	merged fields
	unread []valuesReference // whole files, which inline values override
	single []valuesReference // single values, which override inline ones
}

// readValues merges as Flux does: the chart's defaults, valuesFrom in order, and then the inline values.
func (r release) readValues(objects []*manifest.Object) (s sources, err error) {
	var spec struct {
		ValuesFrom []valuesReference `json:"valuesFrom"`
		Values     fields            `json:"values"`
	}
	if err := r.Decode(&spec, "spec"); err != nil {
		return s, err
	}
	s.merged = defaultValues
	for _, ref := range spec.ValuesFrom {
		var text any
		key := cmp.Or(ref.ValuesKey, "values.yaml")
		// A Secret is never read: its values would end up in the output.
		source := lookUp(objects, manifest.Ref{Kind: ref.Kind, Namespace: r.GetNamespace(), Name: ref.Name})
		if source != nil && ref.Kind == "ConfigMap" {
			data, _ := source.Object["data"].(fields)
			text = data[key]
		}
		switch text, found := text.(string); {
		case ref.TargetPath != "":
			s.single = append(s.single, ref)
		case !found:
			s.unread = append(s.unread, ref)
		default:
			file, err := yamltext.Parse(key, []byte(text))
			if err != nil {
				return s, source.Errorf("%v", err)
			}
			for _, document := range file.Documents {
				values, _ := document.Value.(fields)
				s.merged = mergedValues(s.merged, values)
			}
		}
	}
	s.merged = mergedValues(s.merged, spec.Values)
	return s, nil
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
func (r release) checkWritable(s sources, dotted string, value any) error {
	overlaps := func(ref valuesReference) bool {
		target, _, _ := strings.Cut(ref.TargetPath, "[")
		return strings.HasPrefix(target+".", dotted+".") || strings.HasPrefix(dotted+".", target+".")
	}
	if i := slices.IndexFunc(s.single, overlaps); i >= 0 {
		return r.Errorf("valuesFrom sets %.64q from the %s %s, which would override the new %s; move it to values", s.single[i].TargetPath, s.single[i].Kind, s.single[i].Name, dotted)
	}
	if _, isList := value.([]any); isList && len(s.unread) > 0 && valueAt(r.Object.Object, "spec.values."+dotted) == nil {
		return r.Errorf("Helm replaces a list whole, so a new %s would hide one in the %s %s of valuesFrom; "+
			"write your env, extraVolumes and extraVolumeMounts under values, as [] if you have none, or add a ConfigMap to the input", dotted, s.unread[0].Kind, s.unread[0].Name)
	}
	return nil
}
