package chart

import (
	"cmp"
	"errors"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/yamltext"
)

var helmRelease = schema.GroupKind{Group: "helm.toolkit.fluxcd.io", Kind: "HelmRelease"}

// release is a Flux HelmRelease of the CoreDNS chart.
type release struct {
	*manifest.Object
	chartVersion string // or a range; empty for the newest
}

func releasesIn(objects []*manifest.Object) (releases []release) {
	for _, object := range objects {
		if object.GroupVersionKind().GroupKind() != helmRelease {
			continue
		}
		if name, chartVersion := chartOf(object, objects); path.Base(name) == "coredns" {
			releases = append(releases, release{object, chartVersion})
		}
	}
	return releases
}

// chartOf follows a chartRef. Where its target is not in the input, only the target's name is known.
func chartOf(object *manifest.Object, objects []*manifest.Object) (name, chartVersion string) {
	ref := manifest.Ref{
		Kind: textAt(object, "spec.chartRef.kind"), Name: textAt(object, "spec.chartRef.name"),
		Namespace: cmp.Or(textAt(object, "spec.chartRef.namespace"), object.GetNamespace()),
	}
	source := lookUp(objects, ref)
	if source == nil {
		return cmp.Or(textAt(object, "spec.chart.spec.chart"), ref.Name), textAt(object, "spec.chart.spec.version")
	}
	return cmp.Or(textAt(source, "spec.chart"), textAt(source, "spec.url"), ref.Name),
		cmp.Or(textAt(source, "spec.version"), textAt(source, "spec.ref.semver"), textAt(source, "spec.ref.tag"))
}

// patch takes the steps on what the chart would render, and writes what they changed into the inline values.
func (r release) patch(objects []*manifest.Object, opts manifest.Options, last manifest.Step) (result manifest.Result, err error) {
	given, unread, err := r.readValues(objects)
	if err != nil {
		return result, err
	}
	rendered, err := r.render(given)
	if err != nil {
		return result, err
	}
	if result, err = patchPod(rendered, r.chartVersion, opts, last); err != nil {
		if fault, ok := errors.AsType[*yamltext.Error](err); ok { // its line is none of the user's
			err = errors.New(fault.Cause)
		}
		return result, r.Errorf("%v", err)
	}
	for i, note := range result.Notes {
		result.Notes[i] = r.Ref().String() + ": " + note
	}
	return result, r.writeValues(given, unread, result.Stream)
}

func (r release) writeValues(given fields, unread []valuesReference, patched *manifest.Stream) error {
	found, err := manifest.Find(patched)
	if err != nil {
		return err
	}
	values, err := podValues(found[0], configVolume)
	for _, dotted := range slices.Sorted(maps.Keys(values)) {
		if reflect.DeepEqual(values[dotted], valueAt(given, dotted)) {
			continue
		}
		if err := r.checkWritable(unread, dotted, values[dotted]); err != nil {
			return err
		}
		r.Set(values[dotted], strings.Split("spec.values."+dotted, ".")...)
	}
	return err
}

func lookUp(objects []*manifest.Object, ref manifest.Ref) *manifest.Object {
	if i := slices.IndexFunc(objects, func(o *manifest.Object) bool { return o.Ref().Matches(ref) }); i >= 0 {
		return objects[i]
	}
	return nil
}

func valueAt(in fields, dotted string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(in, strings.Split(dotted, ".")...)
	return value
}

func textAt(object *manifest.Object, dotted string) string {
	text, _ := valueAt(object.Object, dotted).(string)
	return text
}
