package manifest

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
	kjson "sigs.k8s.io/json"
)

// Overlay is a file of strategic-merge patches. Each names its object by kind and metadata.name.
type Overlay struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

func parseOverlays(overlays []Overlay) ([]*Object, error) {
	var patches []*Object
	for _, overlay := range overlays {
		stream, err := Parse(overlay.Name, []byte(overlay.Text))
		if err != nil {
			return nil, err
		}
		if len(stream.objects) == 0 {
			return nil, fmt.Errorf("%s: the overlay holds no patch", overlay.Name)
		}
		for _, patch := range stream.objects {
			typed, err := patch.newTyped()
			if err != nil {
				return nil, patch.Errorf("%v", err)
			}
			// The merge panics on some fields of the wrong type.
			if err := patch.Decode(typed); err != nil {
				return nil, err
			}
		}
		patches = append(patches, stream.objects...)
	}
	return patches, nil
}

// OverlaysConfigMap reports whether an overlay waits for the step plugin.
func (o Options) OverlaysConfigMap() bool {
	patches, _ := parseOverlays(o.Overlays) // Patch reports one that does not parse
	return slices.ContainsFunc(patches, func(patch *Object) bool { return patch.isCore("ConfigMap") })
}

// dueOverlays keeps each step safe: a workload's patch restarts pods, which must drain by then, and
// a ConfigMap's may use upstreams, which every pod must know by then.
func (p *patcher) dueOverlays(last Step) (ofWorkloads, ofOthers []*Object) {
	for _, patch := range p.patches {
		step := Image
		if patch.isCore("ConfigMap") {
			step = Plugin
		}
		switch _, isWorkload := patch.templatePath(); {
		case slices.Index(Steps, step) > slices.Index(Steps, last):
			p.notef(patch, "its overlay waits for the step %s", step)
		case isWorkload:
			ofWorkloads = append(ofWorkloads, patch)
		default:
			ofOthers = append(ofOthers, patch)
		}
	}
	return ofWorkloads, ofOthers
}

func applyOverlays(patches, objects []*Object) error {
	for _, patch := range patches {
		targets := slices.DeleteFunc(slices.Clone(objects), func(o *Object) bool { return !o.Ref().Matches(patch.Ref()) })
		if len(targets) != 1 {
			return patch.Errorf("an overlay must name one object of the input, and this names %d", len(targets))
		}
		if err := targets[0].merge(patch.Object); err != nil {
			return patch.Errorf("%v", err)
		}
	}
	return nil
}

// merge applies a strategic-merge patch, and refuses one that brings a field the kind lacks.
func (o *Object) merge(patch map[string]any) error {
	known, err := o.unknownFields()
	if err != nil {
		return err
	}
	ref := o.Ref()
	if o.Object, err = merged(o, patch); err != nil {
		return err
	}
	if o.GetKind() != ref.Kind {
		return errors.New("an overlay cannot delete an object")
	}
	o.SetNamespace(ref.Namespace)
	unknown, err := o.unknownFields()
	for _, field := range unknown {
		if !slices.Contains(known, field) {
			return errors.New(field)
		}
	}
	return err
}

func merged(o *Object, patch map[string]any) (map[string]any, error) {
	typed, err := o.newTyped()
	if err != nil {
		return nil, err
	}
	return strategicpatch.StrategicMergeMapPatch(runtime.DeepCopyJSON(o.Object), runtime.DeepCopyJSON(patch), typed)
}

func (o *Object) newTyped() (runtime.Object, error) {
	typed, err := scheme.Scheme.New(o.GroupVersionKind())
	if err != nil {
		return nil, fmt.Errorf("a strategic merge works only on Kubernetes's own kinds, not on %s %s", o.GetAPIVersion(), o.GetKind())
	}
	return typed, nil
}

func (o *Object) unknownFields() ([]string, error) {
	typed, err := o.newTyped()
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(o.Object)
	if err != nil {
		return nil, err
	}
	faults, err := kjson.UnmarshalStrict(data, typed)
	fields := make([]string, len(faults))
	for i, fault := range faults {
		fields[i] = fault.Error()
	}
	return fields, err
}
