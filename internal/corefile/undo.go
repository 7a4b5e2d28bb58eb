package corefile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/splice"
)

// Undo takes the change from before to after out of now, and keeps what was edited since.
// If before ran no upstreams, neither does the result.
func Undo(now, before, after string) (Result, error) {
	if now == after {
		return Result{Text: before}, nil
	}
	var files [3]*File
	for i, text := range []string{now, before, after} {
		var err error
		if files[i], err = Parse(text); err != nil {
			return Result{}, err
		}
	}
	is, was, became := files[0], files[1], files[2]
	text := splice.Apply(now, slices.Concat(restore(is, was, became, "health"), restore(is, was, became, "forward", "upstreams")))
	if len(was.Find("upstreams")) == 0 && len(became.Find("upstreams")) > 0 {
		if !was.hasFailover() && became.hasFailover() {
			text = withoutFailover(text)
		}
		return UseForward(text)
	}
	return Result{Text: text}, nil
}

func (f *File) hasFailover() bool {
	return slices.ContainsFunc(slices.Concat(f.Find("forward"), f.Find("upstreams")), func(d Directive) bool { return len(f.failoverCodes(d)) > 0 })
}

// withoutFailover takes the option out of each upstreams. An older stock forward does not start with it.
func withoutFailover(text string) string {
	file, err := Parse(text)
	if err != nil {
		return text
	}
	var edits []splice.Edit
	for _, d := range file.Find("upstreams") {
		for _, option := range named(d.Options, "failover") {
			edits = append(edits, file.cut(option))
		}
	}
	return splice.Apply(text, edits)
}

// restore gives back its old text to each directive that is still as the change left it.
// Our edits add and remove no directive, so those of before and after pair up in order.
func restore(now, before, after *File, names ...string) (edits []splice.Edit) {
	was, became, are := before.spans(names), after.spans(names), now.spans(names)
	if len(was) != len(became) {
		return nil
	}
	for i := range became {
		if at := slices.IndexFunc(are, func(span splice.Edit) bool { return span.Text == became[i].Text }); at >= 0 {
			edits = append(edits, splice.Edit{Start: are[at].Start, End: are[at].End, Text: was[i].Text})
			are = slices.Delete(are, at, at+1)
		}
	}
	return edits
}

// spans gives the directives of those names in order, each with its text.
func (f *File) spans(names []string) (spans []splice.Edit) {
	for _, name := range names {
		for _, d := range f.Find(name) {
			end := f.end(d)
			spans = append(spans, splice.Edit{Start: d.Name.Start, End: end, Text: f.Text[d.Name.Start:end]})
		}
	}
	slices.SortFunc(spans, func(a, b splice.Edit) int { return cmp.Compare(a.Start, b.Start) })
	return spans
}

// end is where a directive ends. The comment behind one without braces belongs to it, since it moves
// inside when the directive gains braces.
func (f *File) end(d Directive) int {
	if d.Close != nil {
		return d.Close.End
	}
	return f.afterComment(d.lastToken().End)
}

// UseForward turns each upstreams into a forward to /etc/resolv.conf with the same addresses and options.
func UseForward(text string) (Result, error) {
	file, err := Parse(text)
	if err != nil {
		return Result{}, err
	}
	var edits []splice.Edit
	var notes []string
	for _, d := range file.Find("upstreams") {
		if len(d.Args) == 0 {
			return Result{}, errorAt(d.Name.Line, "upstreams names no zone")
		}
		for _, option := range file.Expand(d.Options) {
			ownExclude := option.Name.Text == "exclude" && d.Open.End <= option.Name.Start && option.Name.Start < d.Close.Start
			if ownExclude {
				edits = append(edits, file.cut(option))
			} else if !slices.Contains(sharedOptions, option.Name.Text) {
				return Result{}, errorAt(option.Name.Line, "upstreams's option %q cannot be carried over to forward; remove it", option.Name.Text)
			}
		}
		ahead, _, behind := d.Sources()
		edits = append(edits,
			splice.Edit{Start: d.Name.Start, End: d.Name.End, Text: "forward"},
			splice.Edit{Start: d.Args[0].End, End: d.lastToken().End, Text: " " + strings.Join(slices.Concat(ahead, []string{resolvConf}, behind), " ")})
		notes = append(notes, fmt.Sprintf("Corefile line %d: this upstreams was edited since the install; it becomes a forward to %s "+
			"with the same options, less exclude and any files", d.Name.Line, resolvConf))
	}
	return Result{splice.Apply(text, edits), notes}, nil
}

// cut removes an option, with its line if nothing else is on it.
func (f *File) cut(option Directive) splice.Edit {
	start, end := option.Name.Start, option.lastToken().End
	if splice.BeginsLine(f.Text, start) && end == splice.LineEnd(f.Text, end) {
		return splice.Edit{Start: splice.LineStart(f.Text, start), End: splice.NextLine(f.Text, end)}
	}
	return splice.Edit{Start: start, End: end}
}
