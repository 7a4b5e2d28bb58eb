package manifest

import (
	"fmt"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"example.com/coredns-upstreams/internal/ctl/yamltext"
)

// Ref names an object.
type Ref struct{ Kind, Namespace, Name string }

func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

// Matches reports whether both may name one object.
func (r Ref) Matches(other Ref) bool {
	return r.Kind == other.Kind && r.Name == other.Name && sameNamespace(r.Namespace, other.Namespace)
}

// sameNamespace allows for manifests that leave the namespace to kubectl.
func sameNamespace(a, b string) bool { return a == b || a == "" || b == "" }

// Object is a Kubernetes object of a Stream. It is not typed, so that no unknown field is lost.
type Object struct {
	unstructured.Unstructured
	origin origin
}

// origin is where an object is spelled.
type origin struct {
	file     string
	document yamltext.Document
	path     []string       // within a List
	fields   map[string]any // the object, as the document's value holds it
}

func (o origin) fault(cause string, path ...string) *yamltext.Error {
	return &yamltext.Error{File: o.file, Line: o.document.Line(slices.Concat(o.path, path)...), Cause: cause}
}

// Ref names the object.
func (o *Object) Ref() Ref { return Ref{o.GetKind(), o.GetNamespace(), o.GetName()} }

func (o *Object) matches(other *Object) bool { return o.Ref().Matches(other.Ref()) }

// Set puts a value at path, and makes the mappings on the way that are missing or null.
func (o *Object) Set(value any, path ...string) {
	fields := o.Object
	for _, key := range path[:len(path)-1] {
		if _, isMapping := fields[key].(map[string]any); !isMapping {
			fields[key] = map[string]any{}
		}
		fields = fields[key].(map[string]any)
	}
	fields[path[len(path)-1]] = value
}

// Errorf names the object, its file and its line before the cause.
func (o *Object) Errorf(format string, args ...any) error {
	return o.origin.fault(o.notef(format, args...))
}

func (o *Object) notef(format string, args ...any) string {
	return o.Ref().String() + ": " + fmt.Sprintf(format, args...)
}

var typeError = regexp.MustCompile(`^json: cannot unmarshal (\w+).* into Go struct field \w*\.(\S+) of type (\S+)$`)

// Decode fills a typed value from the object, or from its field at path.
func (o *Object) Decode(into any, path ...string) error {
	value, _, err := unstructured.NestedFieldNoCopy(o.Object, path...)
	if err == nil {
		err = json.Unmarshal(toJSON(value), into)
	}
	if err != nil {
		return o.origin.fault(o.notef("%s", typeError.ReplaceAllString(err.Error(), "$2: found $1, want $3")), path...)
	}
	return nil
}

// toJSON is for Kubernetes's types and for what an Object holds, which all are JSON.
func toJSON(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// untyped turns one of Kubernetes's types into what an Object holds.
func untyped(typed any) (value any) {
	_ = json.Unmarshal(toJSON(typed), &value) // any JSON fits
	return value
}
