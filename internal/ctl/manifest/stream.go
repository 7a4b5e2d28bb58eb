// Package manifest makes Kubernetes manifests run the upstreams plugin, and changes nothing else.
package manifest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"example.com/coredns-upstreams/internal/ctl/yamltext"
	"example.com/coredns-upstreams/internal/splice"
)

const (
	// MaxSize is the largest input that is read, in bytes.
	MaxSize = 32 << 20
	// Stdin is the name of an input that was piped in.
	Stdin = "stdin"
)

// ErrNoObject means that a document is YAML, but of another sort.
var ErrNoObject = errors.New("it has no apiVersion or no kind")

// Stream is some objects, and the text that they came from. It never changes: an edit gives a new one.
type Stream struct {
	file    *yamltext.File
	hasText bool
	objects []*Object
}

// Parse reads a YAML stream, a List or JSON. The name appears in errors.
func Parse(name string, data []byte) (*Stream, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("%s: larger than %d MiB", name, MaxSize>>20)
	}
	file, err := yamltext.Parse(name, data)
	if err != nil {
		return nil, err
	}
	return newStream(file, true)
}

func newStream(file *yamltext.File, hasText bool) (*Stream, error) {
	stream := &Stream{file: file, hasText: hasText}
	for _, document := range file.Documents {
		objects, err := objectsIn(document.Value, origin{file: file.Name, document: document})
		if err != nil {
			return nil, err
		}
		stream.objects = append(stream.objects, objects...)
	}
	return stream, nil
}

func objectsIn(value any, at origin) ([]*Object, error) {
	at.fields, _ = value.(map[string]any)
	object := &Object{unstructured.Unstructured{Object: at.fields}, at}
	if object.GetKind() == "" || object.GetAPIVersion() == "" {
		return nil, fmt.Errorf("%w: %w", at.fault("not a Kubernetes object"), ErrNoObject)
	}
	items, isList := at.fields["items"].([]any)
	if !isList || !strings.HasSuffix(object.GetKind(), "List") {
		return []*Object{object}, nil
	}
	var objects []*Object
	for i, item := range items {
		inner, err := objectsIn(item, origin{file: at.file, document: at.document, path: slices.Concat(at.path, []string{"items", strconv.Itoa(i)})})
		if err != nil {
			return nil, err
		}
		objects = append(objects, inner...)
	}
	return objects, nil
}

// Name is what errors call the stream.
func (s *Stream) Name() string { return s.file.Name }

// Bytes is the stream's text.
func (s *Stream) Bytes() []byte {
	if s.hasText {
		return s.file.Bytes()
	}
	var documents []string
	for _, object := range s.objects {
		documents = append(documents, yamltext.Render(object.Object))
	}
	return []byte(strings.Join(documents, "---\n"))
}

// Objects lists the objects, with the items of a List in its place. They are for reading only.
func (s *Stream) Objects() []*Object { return s.objects }

// add puts an object at the end: of a List that stands alone, since JSON has no second document, or else of the stream.
func (s *Stream) add(fields map[string]any) (*Stream, error) {
	values := s.copyValues()
	if !s.hasText {
		return s.with(append(values, fields))
	}
	if len(values) == 1 && len(s.objects) > 0 && s.objects[0].origin.path != nil {
		list := values[0].(map[string]any)
		list["items"] = append(list["items"].([]any), fields)
		return s.with(values)
	}
	text, added := string(s.Bytes()), yamltext.Render(fields)
	if text != "" {
		added = "---\n" + added
	}
	if splice.LineStart(text, len(text)) < len(text) {
		added = "\n" + added
	}
	return Parse(s.Name(), []byte(text+strings.ReplaceAll(added, "\n", splice.LineBreak(text))))
}

// Edit lets change alter copies of the objects in place, and writes what it did into the text.
func (s *Stream) Edit(change func(objects []*Object) error) (*Stream, error) {
	values := s.copyValues()
	var copies []*Object
	for i, document := range s.file.Documents {
		objects, _ := objectsIn(values[i], origin{file: s.Name(), document: document}) // newStream has checked them
		copies = append(copies, objects...)
	}
	if err := change(copies); err != nil {
		return nil, err
	}
	for _, object := range copies { // change may have given an object a whole new map
		fields := maps.Clone(object.Object)
		clear(object.origin.fields)
		maps.Copy(object.origin.fields, fields)
	}
	return s.with(values)
}

func (s *Stream) copyValues() (values []any) {
	for _, document := range s.file.Documents {
		values = append(values, runtime.DeepCopyJSONValue(document.Value))
	}
	return values
}

// with gives each document a new value.
func (s *Stream) with(values []any) (*Stream, error) {
	if !s.hasText {
		return FromValues(s.Name(), values...)
	}
	file, err := s.file.Update(values)
	if err != nil {
		return nil, err
	}
	return newStream(file, true)
}
