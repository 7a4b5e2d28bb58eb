// Package yamltext reads YAML and JSON as Kubernetes does, and writes changed values back into the
// text that they came from. Encoding a document anew would reflow lines that did not change, so
// only the nodes that differ are spliced, and the result is checked by reading it again.
package yamltext

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"

	"example.com/coredns-upstreams/internal/splice"
)

const byteOrderMark = "\ufeff"

// File is a stream of documents.
type File struct {
	Name      string
	Documents []Document

	mark string // the byte order mark, if the text had one
	text string
}

// Document is one value of a stream, in the types that JSON decodes to; whole numbers are int64.
type Document struct {
	Value any
	root  *yaml.Node
}

// Error is a fault at a line of a file.
type Error struct {
	File  string
	Line  int
	Cause string
}

func (e *Error) Error() string { return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Cause) }

// Parse reads every document that is not empty. UTF-16, which PowerShell writes, becomes UTF-8.
func Parse(name string, data []byte) (*File, error) {
	if bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) {
		var err error
		if data, err = unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Bytes(data); err != nil {
			return nil, &Error{name, 1, err.Error()}
		}
	}
	file := &File{Name: name}
	var marked bool
	if file.text, marked = strings.CutPrefix(string(data), byteOrderMark); marked {
		file.mark = byteOrderMark
	}

	input := &lineReader{text: file.text}
	decoder := yaml.NewDecoder(input)
	values := valueReader{file: name, aliasBudget: aliasAllowance + len(data)/32}
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return file, nil
		} else if err != nil {
			return nil, syntaxError(name, input.line, err)
		}
		root := document.Content[0]
		value, err := values.document(root)
		if err != nil {
			return nil, err
		}
		if value != nil {
			file.Documents = append(file.Documents, Document{value, root})
		}
	}
}

// Bytes is the file's text.
func (f *File) Bytes() []byte { return []byte(f.mark + f.text) }

// Line is where the document spells the value at a path of keys and indexes, or as much of the
// path as it has.
func (d Document) Line(path ...string) int {
	_, line := d.find(path)
	return line
}

// IsLiteral reports whether the string at path is spelled line for line, below its key.
func (d Document) IsLiteral(path ...string) bool {
	node, _ := d.find(path)
	return node.Style&yaml.LiteralStyle != 0
}

func (d Document) find(path []string) (node *yaml.Node, line int) {
	node, line = d.root, d.root.Line
	for _, step := range path {
		if index, err := strconv.Atoi(step); err == nil && node.Kind == yaml.SequenceNode && index < len(node.Content) {
			node = node.Content[index]
			line = node.Line
			continue
		}
		for i, parent := 0, node; parent.Kind == yaml.MappingNode && i < len(parent.Content); i += 2 {
			if parent.Content[i].Value == step {
				node, line = parent.Content[i+1], parent.Content[i].Line
			}
		}
	}
	return node, line
}

// lineReader hands out a line at a time, and so knows how far the parser has come.
type lineReader struct {
	text            string
	offset, lineEnd int
	line            int
}

func (r *lineReader) Read(p []byte) (int, error) {
	if r.offset == len(r.text) {
		return 0, io.EOF
	}
	if r.offset == r.lineEnd {
		r.lineEnd = splice.NextLine(r.text, r.offset)
		r.line++
	}
	n := copy(p, r.text[r.offset:r.lineEnd])
	r.offset += n
	return n, nil
}

var libraryError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)

// syntaxError finds the line of a fault. For a misplaced key or item the library names the start
// of the enclosing block, which can be hundreds of lines away, and for some faults no line at all.
func syntaxError(name string, reached int, err error) error {
	parts := libraryError.FindStringSubmatch(err.Error())
	cause := parts[2]
	if line, err := strconv.Atoi(parts[1]); err == nil && !strings.HasPrefix(cause, "did not find expected") {
		return &Error{name, line, "not valid YAML: " + cause}
	}
	return &Error{name, max(reached, 1), "not valid YAML, here or just above: " + cause}
}
