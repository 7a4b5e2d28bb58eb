package chart

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"example.com/coredns-upstreams/internal/ctl/manifest"
)

var helmRelease = schema.GroupKind{Group: "helm.toolkit.fluxcd.io", Kind: "HelmRelease"}

// release is a Flux HelmRelease of the CoreDNS chart.
type release struct {
	*manifest.Object
	chartVersion string // or a range; empty for the newest
}

// releasesIn also says why the first of the other HelmReleases was passed over, if there is one.
func releasesIn(objects []*manifest.Object) (releases []release, passedOver error) {
	for _, object := range objects {
		if object.GroupVersionKind().GroupKind() != helmRelease {
			continue
		}
		switch name, chartVersion, known := chartOf(object, objects); {
		case path.Base(name) == "coredns":
			releases = append(releases, release{object, chartVersion})
		case passedOver != nil:
		case known:
			passedOver = object.Errorf("nothing to change: its chart is %.64q, and patch knows only the values of the chart coredns", name)
		case name == "":
			passedOver = object.Errorf("it names no chart; give the whole HelmRelease, not a patch for it")
		default:
			passedOver = object.Errorf("its chart comes from %.64q, which is missing from the input; add it, to show that the chart is coredns", name)
		}
	}
	return releases, passedOver
}

// chartOf follows a chartRef. Where its target is not in the input, only the target's name is known.
func chartOf(object *manifest.Object, objects []*manifest.Object) (name, chartVersion string, known bool) {
	if name := textAt(object, "spec.chart.spec.chart"); name != "" {
		return name, textAt(object, "spec.chart.spec.version"), true
	}
	ref := manifest.Ref{
		Kind: textAt(object, "spec.chartRef.kind"), Name: textAt(object, "spec.chartRef.name"),
		Namespace: cmp.Or(textAt(object, "spec.chartRef.namespace"), object.GetNamespace()),
	}
	source := lookUp(objects, ref)
	if source == nil {
		return ref.Name, "", false
	}
	return cmp.Or(textAt(source, "spec.chart"), textAt(source, "spec.url"), ref.Name),
		cmp.Or(textAt(source, "spec.version"), textAt(source, "spec.ref.semver"), textAt(source, "spec.ref.tag")), true
}

func lookUp(objects []*manifest.Object, ref manifest.Ref) *manifest.Object {
	if i := slices.IndexFunc(objects, func(o *manifest.Object) bool { return o.Ref().Matches(ref) }); i >= 0 {
		return objects[i]
	}
	return nil
}

func valueAt(fields map[string]any, dotted string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(fields, strings.Split(dotted, ".")...)
	return value
}

func textAt(object *manifest.Object, dotted string) string {
	text, _ := valueAt(object.Object, dotted).(string)
	return text
}
