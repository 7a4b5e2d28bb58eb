// Package splice changes parts of a text and leaves every other byte as it was.
package splice

import (
	"cmp"
	"slices"
	"strings"
)

// Edit puts Text in the place of the bytes from Start up to End.
type Edit struct {
	Start, End int
	Text       string
}

// Insert is an edit that removes nothing.
func Insert(at int, text string) Edit { return Edit{at, at, text} }

// Apply makes the edits. Insertions at one place keep their order.
func Apply(text string, edits []Edit) string {
	edits = slices.Clone(edits)
	slices.SortStableFunc(edits, func(a, b Edit) int { return cmp.Or(a.Start-b.Start, a.End-b.End) })
	var out strings.Builder
	done := 0
	for _, edit := range edits {
		out.WriteString(text[done:max(done, edit.Start)])
		out.WriteString(edit.Text)
		done = max(done, edit.End)
	}
	out.WriteString(text[done:])
	return out.String()
}

// LineStart is where the line that holds offset begins.
func LineStart(text string, offset int) int {
	return strings.LastIndexAny(text[:offset], "\r\n") + 1
}

// LineEnd is where the line that holds offset ends, before its line break.
func LineEnd(text string, offset int) int {
	if n := strings.IndexAny(text[offset:], "\r\n"); n >= 0 {
		return offset + n
	}
	return len(text)
}

// NextLine is where the line after the one that holds offset begins, or the end of the text.
func NextLine(text string, offset int) int {
	end := LineEnd(text, offset)
	if strings.HasPrefix(text[end:], "\r\n") {
		return end + 2
	}
	return min(end+1, len(text))
}

// Indent is the blanks that begin the line that holds offset.
func Indent(text string, offset int) string {
	line := text[LineStart(text, offset):]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

// BeginsLine reports whether only blanks come before offset on its line.
func BeginsLine(text string, offset int) bool {
	before := strings.TrimRight(text[:offset], " \t")
	return before == "" || strings.ContainsAny(before[len(before)-1:], "\r\n")
}

// LineBreak is the first line break of the text, for new lines to match.
func LineBreak(text string) string {
	if end := LineEnd(text, 0); end < len(text) {
		return text[end:NextLine(text, end)]
	}
	return "\n"
}
