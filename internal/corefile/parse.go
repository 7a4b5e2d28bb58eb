// Package corefile edits Corefiles and keeps every byte that an edit does not concern.
package corefile

import (
	"fmt"
	"strings"
)

// maxDepth is far beyond any plugin's syntax, and bounds the parser's recursion.
const maxDepth = 32

// File is a parsed Corefile. Imports of other files are not followed.
type File struct {
	Text   string
	Blocks []Block
	// Imports are those outside any block.
	Imports []Directive

	snippets map[string]Block
}

// Block is a server block or a snippet.
type Block struct {
	Keys       []Token
	Directives []Directive
}

// Directive is a line of a block, with the lines between its braces if it has any.
type Directive struct {
	Name        Token
	Args        []Token
	Open, Close *Token
	Options     []Directive
}

// Error is a fault at a line of a Corefile.
type Error struct {
	Line  int
	Cause string
}

func (e *Error) Error() string { return fmt.Sprintf("Corefile line %d: %s", e.Line, e.Cause) }

func errorAt(line int, format string, args ...any) error {
	return &Error{line, fmt.Sprintf(format, args...)}
}

// Parse reads a Corefile.
func Parse(text string) (*File, error) {
	tokens, err := lex(text)
	if err != nil {
		return nil, err
	}
	file := &File{Text: text, snippets: map[string]Block{}}
	for p := (parser{tokens}); len(p.rest) > 0; {
		if p.at("import") {
			name := *p.take()
			file.Imports = append(file.Imports, Directive{Name: name, Args: p.words(name)})
			continue
		}
		block, err := p.block()
		if err != nil {
			return nil, err
		}
		file.Blocks = append(file.Blocks, block)
		if name, ok := block.Snippet(); ok {
			file.snippets[name] = block
		}
	}
	return file, nil
}

type parser struct{ rest []Token }

func (p *parser) at(text string) bool { return len(p.rest) > 0 && p.rest[0].Text == text }

func (p *parser) take() *Token {
	token := &p.rest[0]
	p.rest = p.rest[1:]
	return token
}

// words takes what is left of a token's line, up to a brace.
func (p *parser) words(of Token) []Token {
	var words []Token
	for len(p.rest) > 0 && p.rest[0].Line == of.Line && p.rest[0].File == of.File && !p.at("{") && !p.at("}") {
		words = append(words, *p.take())
	}
	return words
}

func (p *parser) block() (block Block, err error) {
	for more := true; more && len(p.rest) > 0; {
		if p.at("{") || p.at("}") {
			return block, p.strayBrace()
		}
		block.Keys = append(block.Keys, p.words(p.rest[0])...)
		more = strings.HasSuffix(block.Keys[len(block.Keys)-1].Text, ",")
	}
	if p.at("{") {
		block.Directives, _, err = p.braced(p.take(), 1)
		return block, err
	}
	// A file's only server block needs no braces.
	block.Directives, err = p.directives(1)
	if err == nil && p.at("}") {
		err = p.strayBrace()
	}
	return block, err
}

func (p *parser) braced(open *Token, depth int) ([]Directive, *Token, error) {
	if depth > maxDepth {
		return nil, nil, errorAt(open.Line, "braces are nested more than %d deep", maxDepth)
	}
	directives, err := p.directives(depth)
	if err != nil {
		return nil, nil, err
	}
	if !p.at("}") {
		return nil, nil, errorAt(open.Line, "this { is never closed")
	}
	return directives, p.take(), nil
}

func (p *parser) directives(depth int) (directives []Directive, err error) {
	for len(p.rest) > 0 && !p.at("}") {
		if p.at("{") {
			return nil, p.strayBrace()
		}
		d := Directive{Name: *p.take()}
		d.Args = p.words(d.Name)
		if p.at("{") {
			d.Open = p.take()
			if d.Options, d.Close, err = p.braced(d.Open, depth+1); err != nil {
				return nil, err
			}
		}
		directives = append(directives, d)
	}
	return directives, nil
}

func (p *parser) strayBrace() error {
	return errorAt(p.rest[0].Line, "unexpected %s (a brace needs a blank on each side)", p.rest[0].Text)
}
