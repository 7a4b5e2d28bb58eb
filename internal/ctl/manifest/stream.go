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
	file    *yamltext.File // nil for a cluster's live objects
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
	return newStream(file)
}

func newStream(file *yamltext.File) (*Stream, error) {
	stream := &Stream{file: file}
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
	fields, _ := value.(map[string]any)
	object := &Object{unstructured.Unstructured{Object: fields}, at}
	if object.GetKind() == "" || object.GetAPIVersion() == "" {
		return nil, fmt.Errorf("%w: %w", at.fault("not a Kubernetes object"), ErrNoObject)
	}
	items, isList := fields["items"].([]any)
	if !isList || !strings.HasSuffix(object.GetKind(), "List") {
		return []*Object{object}, nil
	}
	var objects []*Object
	for i, item := range items {
		inner, err := objectsIn(item, origin{at.file, at.document, slices.Concat(at.path, []string{"items", strconv.Itoa(i)})})
		if err != nil {
			return nil, err
		}
		objects = append(objects, inner...)
	}
	return objects, nil
}

// Name is what errors call the stream.
func (s *Stream) Name() string {
	if s.file == nil {
		return liveName
	}
	return s.file.Name
}

// Bytes is the stream's text.
func (s *Stream) Bytes() []byte {
	if s.file == nil {
		return s.renderLive()
	}
	return s.file.Bytes()
}

// Objects lists the objects, with the items of a List in its place. They are for reading only.
func (s *Stream) Objects() []*Object { return s.objects }

// add puts an object at the end: of a List that stands alone, since JSON has no second document, or else of the stream.
func (s *Stream) add(fields map[string]any) (*Stream, error) {
	if s.file == nil {
		return &Stream{objects: append(slices.Clone(s.objects), liveObject(fields))}, nil
	}
	if len(s.file.Documents) == 1 && len(s.objects) > 0 && s.objects[0].origin.path != nil {
		list := runtime.DeepCopyJSONValue(s.file.Documents[0].Value).(map[string]any)
		list["items"] = append(list["items"].([]any), fields)
		file, err := s.file.Update([]any{list})
		if err != nil {
			return nil, err
		}
		return newStream(file)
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
	if s.file == nil {
		return s.editLive(change)
	}
	values := make([]any, len(s.file.Documents))
	var copies []*Object
	for i, document := range s.file.Documents {
		values[i] = runtime.DeepCopyJSONValue(document.Value)
		objects, err := objectsIn(values[i], origin{file: s.Name(), document: document})
		if err != nil {
			return nil, err
		}
		copies = append(copies, objects...)
	}
	held := make([]map[string]any, len(copies))
	for i, object := range copies {
		held[i] = object.Object
	}
	if err := change(copies); err != nil {
		return nil, err
	}
	for i, object := range copies { // change may have given an object a whole new map
		fields := maps.Clone(object.Object)
		clear(held[i])
		maps.Copy(held[i], fields)
	}
	file, err := s.file.Update(values)
	if err != nil {
		return nil, err
	}
	return newStream(file)
}
