package manifest

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"example.com/coredns-upstreams/internal/ctl/yamltext"
)

// FromObjects makes a stream of live objects.
func FromObjects(objects ...runtime.Object) (*Stream, error) {
	var values []any
	for _, object := range objects {
		kinds, _, err := scheme.Scheme.ObjectKinds(object)
		if err != nil {
			return nil, err
		}
		live := unstructured.Unstructured{Object: untyped(object).(map[string]any)}
		live.SetGroupVersionKind(kinds[0])
		live.SetManagedFields(nil)
		values = append(values, live.Object)
	}
	return FromValues("cluster", values...)
}

// FromValues makes a stream that has no text to keep, and is spelled only for a diff. The name appears in errors.
func FromValues(name string, values ...any) (*Stream, error) {
	file := &yamltext.File{Name: name}
	for _, value := range values {
		// Numbers get the types that the API server's own have, so that 1.0 is no change from 1.
		file.Documents = append(file.Documents, yamltext.Document{Value: untyped(value)})
	}
	return newStream(file, false)
}
