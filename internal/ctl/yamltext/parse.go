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

// Error is a fault at a line of a file, or at none if Line is 0.
type Error struct {
	File  string
	Line  int
	Cause string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.File + ": " + e.Cause
	}
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Cause)
}

// Parse reads every document that is not empty. UTF-16, which PowerShell writes, becomes UTF-8.
func Parse(name string, data []byte) (*File, error) {
	if bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) {
		var err error
		if data, err = unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Bytes(data); err != nil {
			return nil, &Error{name, 1, err.Error()}
		}
	}
	text := strings.TrimPrefix(string(data), byteOrderMark)
	if err := checkDensity(name, text); err != nil {
		return nil, err
	}
	documents, err := readDocuments(name, text, aliasBudget(text))
	return &File{name, documents, string(data[:len(data)-len(text)]), text}, err
}

func readDocuments(name, text string, aliasBudget int) (documents []Document, err error) {
	input := &lineReader{text: forLibrary(text)}
	decoder, source := yaml.NewDecoder(input), newSource(text)
	values := valueReader{file: name, aliasBudget: aliasBudget}
	for {
		var node yaml.Node
		if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, syntaxError(name, input, err)
		}
		values.anchors = map[*yaml.Node]anchor{}
		value, err := values.value(node.Content[0])
		if err != nil {
			return nil, err
		}
		if value == nil {
			continue
		}
		start := 0
		if len(documents) > 0 { // the one before it ends here
			last := &documents[len(documents)-1]
			start = source.start(&node)
			last.text = text[len(last.above):start]
		}
		documents = append(documents, Document{value, text[:start], text[start:]})
	}
}

// Bytes is the file's text.
func (f *File) Bytes() []byte { return []byte(f.mark + f.text) }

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
func syntaxError(name string, input *lineReader, err error) error {
	parts := libraryError.FindStringSubmatch(err.Error())
	cause := parts[2]
	if line, err := strconv.Atoi(parts[1]); err == nil && !strings.HasPrefix(cause, "did not find expected") {
		return &Error{name, line, "not valid YAML: " + cause + hint(input.text, line, cause)}
	}
	line := max(input.line, 1)
	return &Error{name, line, "not valid YAML, here or just above: " + cause + hint(input.text, line, cause)}
}

// hint names the faults that one cannot see, or that the library's words hide.
func hint(text string, line int, cause string) string {
	if strings.Contains(cause, "<document start>") {
		return "; is a --- missing between two objects?"
	}
	start := 0
	for range line - 1 {
		start = splice.NextLine(text, start)
	}
	above := splice.LineStart(text, len(strings.TrimRight(text[:start], "\r\n")))
	switch {
	case strings.Contains(splice.Indent(text, start), "\t"):
		return "; the line is indented with a tab"
	case strings.HasPrefix(text[start:], "```"):
		return "; remove the Markdown fence"
	case strings.Contains(text[above:splice.LineEnd(text, start)], "\u00a0"):
		return "; this line or the one above has a no-break space"
	default:
		return ""
	}
}
