// Package yamltext reads YAML and JSON as Kubernetes does, and writes changed values back into the
// text that they came from. Encoding a document anew would reflow lines that did not change, so
// only the lines of what differs are replaced, and the result is checked by reading it again.
package yamltext

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
)

const (
	byteOrderMark = "\ufeff"
	// A node takes some 350 bytes, and a list can spell one in two. Real manifests spell it in
	// far more, so a large file must not be dense.
	maxEntries    = 500_000
	bytesPerEntry = 8
	// aliasAllowance is how many bytes aliases may add to a file. The library counts only their nodes.
	aliasAllowance = 32 << 20
)

var (
	linePattern   = regexp.MustCompile(`.*?(?:\r\n|[\r\n\x{85}\x{2028}\x{2029}])|.+`) // with the library's line breaks
	entryMark     = regexp.MustCompile(`[,:[{]|[-?]\s`)                               // also in strings: to tell those apart is to parse
	jsonString    = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	libraryPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)
)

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

// Bytes is the file's text.
func (f *File) Bytes() []byte { return []byte(f.mark + f.text) }

// Parse reads every document that is not empty. UTF-16, which PowerShell writes, becomes UTF-8.
func Parse(name string, data []byte) (*File, error) {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // it replaces what it cannot decode
	file := &File{Name: name, text: string(text)}
	if bytes.HasPrefix(data, []byte(byteOrderMark)) {
		file.mark = byteOrderMark
	}
	limit := max(maxEntries, len(text)/bytesPerEntry)
	if marks := entryMark.FindAllIndex(text, limit+1); len(marks) > limit {
		line := 1 + bytes.Count(text[:marks[limit][0]], []byte("\n"))
		return nil, &Error{name, line, fmt.Sprintf("the file is packed with more than %d keys and list items; split it", maxEntries)}
	}
	if json.Valid(text) {
		text = jsonString.ReplaceAllFunc(text, withYAMLEscapes)
	}
	lines := linePattern.FindAllIndex(text, -1)
	nodes, err := parseNodes(text)
	if err != nil {
		// The library names the start of the enclosing block, which can be far away, or no line at all.
		at := sort.Search(len(lines)-1, func(i int) bool {
			_, early := parseNodes(text[:lines[i][1]])
			return early != nil && early.Error() == err.Error()
		})
		line := bytes.Trim(text[lines[at][0]:lines[at][1]], " \r\n")
		return nil, &Error{name, at + 1, fmt.Sprintf("not valid YAML: %s; the line begins %.24q", libraryPrefix.ReplaceAllString(err.Error(), ""), line)}
	}
	size := 0.0
	for i, node := range nodes {
		document := Document{root: node.Content[0], end: len(lines)}
		if i+1 < len(nodes) {
			document.end = nodes[i+1].Line - 1
		}
		if err := checkKeys(name, document.root); err != nil {
			return nil, err
		}
		if size += spelledSize(document.root, map[*yaml.Node]float64{}); size > float64(len(text)+aliasAllowance) {
			return nil, &Error{name, document.Line(), "the aliases of this document stand for far more than the file holds"}
		}
		// This is kubectl's reader. It stops at the end of the first document.
		if err := kubeyaml.Unmarshal(text[lines[node.Line-1][0]:], &document.Value); err != nil {
			return nil, &Error{name, document.Line(), "Kubernetes cannot read the document that begins here: " + err.Error()}
		}
		if document.Value != nil {
			file.Documents = append(file.Documents, document)
		}
	}
	return file, nil
}

// withYAMLEscapes respells a JSON string, since the library lacks \/ and surrogate pairs.
func withYAMLEscapes(quoted []byte) []byte {
	var text string
	_ = json.Unmarshal(quoted, &text) // it is part of valid JSON
	return []byte(strconv.Quote(text))
}

func parseNodes(text []byte) (documents []*yaml.Node, err error) {
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")) // or the library sees a blank line after each comment
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		node := new(yaml.Node)
		if err := decoder.Decode(node); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		documents = append(documents, node)
	}
}

// spelledSize is how long a node's values are with every alias spelled out. It can outgrow an int.
func spelledSize(node *yaml.Node, anchored map[*yaml.Node]float64) float64 {
	size := float64(len(node.Value)) + anchored[node.Alias]
	for _, child := range node.Content {
		size += spelledSize(child, anchored)
	}
	if node.Anchor != "" {
		anchored[node] = size
	}
	return size
}

// checkKeys refuses the keys that tools read in different ways.
func checkKeys(name string, node *yaml.Node) error {
	seen := map[string]bool{}
	clashes := func(merged entry) bool {
		return merged.key == nil || merged.key.Value == "<<" || seen[merged.key.Value]
	}
	for i, child := range childrenOf(node) {
		switch key := child.key; {
		case key == nil:
		case key.Kind != yaml.ScalarNode || strings.HasPrefix(key.Value, byteOrderMark):
			return &Error{name, key.Line, "a key must be plain text; is this a template, or a byte order mark from joining files?"}
		case seen[key.Value]:
			return &Error{name, key.Line, fmt.Sprintf("the key %.64q appears twice; is a --- missing between two objects?", key.Value)}
		case key.Tag == "!!merge" && i > 0 && slices.ContainsFunc(childrenOf(cmp.Or(child.node.Alias, child.node)), clashes):
			return &Error{name, key.Line, "tools disagree on whether << overrides the keys above it; put it first"}
		default:
			seen[key.Value] = true
		}
		if err := checkKeys(name, child.node); err != nil {
			return err
		}
	}
	return nil
}
