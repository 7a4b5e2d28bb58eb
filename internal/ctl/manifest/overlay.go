package manifest

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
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
			if err := patch.checkFields(); err != nil {
				return nil, err
			}
		}
		patches = append(patches, stream.objects...)
	}
	return patches, nil
}

var mergeDirective = regexp.MustCompile(`\$(patch|retainKeys|setElementOrder/|deleteFromPrimitiveList/)`)

// checkFields refuses a field that the kind lacks, and one of the wrong type, on which a merge may panic.
func (o *Object) checkFields() error {
	typed, err := scheme.Scheme.New(o.GroupVersionKind())
	if err != nil {
		return o.Errorf("a strategic merge works only on Kubernetes's own kinds, not on %s %s", o.GetAPIVersion(), o.GetKind())
	}
	unknown, _ := kjson.UnmarshalStrict(toJSON(o.Object), typed) // Decode words that error
	for _, field := range unknown {
		if !mergeDirective.MatchString(field.Error()) {
			return o.Errorf("%v", field)
		}
	}
	return o.Decode(typed)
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

// Overlaid applies overlays to an input that has no CoreDNS, and so no steps.
func Overlaid(in *Stream, overlays []Overlay) (*Stream, error) {
	patches, err := parseOverlays(overlays)
	if err != nil {
		return nil, err
	}
	return in.Edit(func(objects []*Object) error { return applyOverlays(patches, objects) })
}

func applyOverlays(patches, objects []*Object) error {
	for _, patch := range patches {
		targets := where(objects, patch.matches)
		if len(targets) != 1 {
			return patch.Errorf("an overlay must name one object of the input, and this names %d", len(targets))
		}
		target, ref := targets[0], targets[0].Ref()
		if err := target.merge(patch.Object); err != nil {
			return patch.Errorf("%v", err)
		}
		if target.GetKind() != ref.Kind {
			return patch.Errorf("an overlay cannot delete an object")
		}
		target.SetNamespace(ref.Namespace)
	}
	return nil
}

// overlaid is a copy of the workload as its overlays will leave it.
func (p *patcher) overlaid(c CoreDNS) (CoreDNS, error) {
	own, name := where(p.patches, c.Workload.matches), c.container().Name
	if len(own) == 0 {
		return c, nil
	}
	c.Workload = new(*c.Workload)
	err := cmp.Or(c.Workload.setTemplate(c.Template), applyOverlays(own, []*Object{c.Workload}))
	if err == nil {
		c.Template, err = c.Workload.PodTemplate()
	}
	c.Container = slices.IndexFunc(c.Template.Spec.Containers, func(other corev1.Container) bool { return other.Name == name })
	if err == nil && c.Container < 0 {
		err = own[len(own)-1].Errorf("an overlay cannot delete the container %q", name)
	}
	return c, err
}

// merge applies a strategic-merge patch. The object gets new fields, so a copy keeps the old ones.
func (o *Object) merge(patch map[string]any) error {
	typed, err := scheme.Scheme.New(o.GroupVersionKind())
	if err != nil {
		return err
	}
	fields, err := strategicpatch.StrategicMergeMapPatch(runtime.DeepCopyJSON(o.Object), runtime.DeepCopyJSON(patch), typed)
	if err == nil {
		o.Object = fields
	}
	return err
}
