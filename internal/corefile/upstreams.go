package corefile

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/resolvers"
	"example.com/coredns-upstreams/internal/splice"
)

// Upstreams is what every upstreams directive is to say.
type Upstreams struct {
	Files    []string // read before the default files
	Exclude  []netip.Addr
	Failover []string // reply codes
}

// sharedOptions mean the same to forward and to upstreams.
var sharedOptions = []string{
	"except", "expire", "failfast_all_unhealthy_upstreams", "failover", "force_tcp", "health_check", "max_age", "max_concurrent",
	"max_connect_attempts", "max_fails", "max_idle_conns", "policy", "prefer_udp", "read_timeout", "source_address",
}

var oneValueOptions = []string{
	"expire", "max_age", "max_concurrent", "max_connect_attempts", "max_fails", "max_idle_conns", "policy", "read_timeout", "source_address",
}

// UseUpstreams turns each forward to /etc/resolv.conf into upstreams, and adds what is missing to
// the upstreams that are there already.
func UseUpstreams(text string, want Upstreams) (Result, error) {
	file, err := Parse(text)
	if err != nil {
		return Result{}, err
	}
	convertible, notes := file.Convertible()
	var edits []splice.Edit
	for _, forward := range convertible {
		if err := file.checkOptions(forward); err != nil {
			return Result{}, err
		}
		ahead, _, _ := forward.Sources()
		files := fileArgs(want.Files, nil)
		if files == "" && len(forward.Args) > 2 { // it marks the place of the files among the addresses
			files = " " + resolvers.Auto
		}
		edits = append(edits,
			splice.Edit{Start: forward.Name.Start, End: forward.Name.End, Text: "upstreams"},
			splice.Edit{Start: forward.Args[len(ahead)].End, End: forward.Args[len(ahead)+1].End, Text: files})
		edits = append(edits, file.exclude(forward, want.Exclude)...)
	}
	for _, d := range file.Running("upstreams") {
		if len(d.Args) == 0 {
			return Result{}, errorAt(d.Name.Line, "upstreams names no zone")
		}
		ahead, files, _ := d.Sources()
		edits = append(edits, splice.Insert(d.Args[len(ahead)].End, fileArgs(want.Files, files)))
		edits = append(edits, file.exclude(d, want.Exclude)...)
	}
	if len(edits) == 0 && len(notes) == 0 {
		notes = []string{fmt.Sprintf("the Corefile has no forward to %s, so nothing in it runs upstreams", resolvConf)}
	}
	text, err = addFailover(splice.Apply(text, edits), want.Failover)
	return Result{text, notes}, err
}

// addFailover is a pass of its own, since the one before may have given a directive its braces.
func addFailover(text string, codes []string) (string, error) {
	if len(codes) == 0 {
		return text, nil
	}
	file, err := Parse(text)
	if err != nil {
		return "", err
	}
	var edits []splice.Edit
	for _, d := range file.Running("upstreams") {
		has := file.failoverCodes(d)
		missing := slices.DeleteFunc(slices.Clone(codes), func(code string) bool { return slices.Contains(has, strings.ToUpper(code)) })
		if len(missing) > 0 {
			edits = append(edits, file.addOption(d, "failover "+strings.Join(missing, " "))...)
		}
	}
	return splice.Apply(text, edits), nil
}

func (f *File) failoverCodes(d Directive) (codes []string) {
	for _, option := range named(f.Expand(d.Options), "failover") {
		for _, word := range option.Words() {
			codes = append(codes, strings.ToUpper(word))
		}
	}
	return codes
}

func (f *File) checkOptions(forward Directive) *Error {
	for _, option := range f.Expand(forward.Options) {
		if !slices.Contains(sharedOptions, option.Name.Text) {
			return &Error{option.Name.Line, fmt.Sprintf("forward's option %q cannot be carried over to upstreams; remove it", option.Name.Text)}
		}
		// forward takes the word after such an option's value for the next option; upstreams does not start.
		if slices.Contains(oneValueOptions, option.Name.Text) && len(option.Args) > 1 {
			return &Error{option.Name.Line, fmt.Sprintf("upstreams takes one option a line; move %q to the next", option.Args[1].Text)}
		}
	}
	return nil
}

// fileArgs is the text that ranks the wanted files before those that a directive has.
func fileArgs(want, have []string) string {
	var args strings.Builder
	for _, file := range want {
		if !slices.Contains(have, file) {
			args.WriteString(" " + Quote(file))
		}
	}
	if args.Len() > 0 && len(have) == 0 {
		args.WriteString(" " + resolvers.Auto)
	}
	return args.String()
}

func (f *File) exclude(d Directive, addrs []netip.Addr) []splice.Edit {
	var excluded []string
	for _, option := range named(f.Expand(d.Options), "exclude") {
		excluded = append(excluded, option.Words()...)
	}
	var words []string
	for _, addr := range addrs {
		if !slices.ContainsFunc(excluded, func(word string) bool { return covers(word, addr) }) {
			words = append(words, addr.String())
		}
	}
	if len(words) == 0 {
		return nil
	}
	missing := " " + strings.Join(words, " ")
	if lines := named(d.Options, "exclude"); len(lines) > 0 {
		return []splice.Edit{splice.Insert(lines[0].lastToken().End, missing)}
	}
	return f.addOption(d, "exclude"+missing)
}

func covers(addressOrCIDR string, addr netip.Addr) bool {
	if prefix, err := netip.ParsePrefix(addressOrCIDR); err == nil {
		return prefix.Contains(addr)
	}
	other, err := netip.ParseAddr(addressOrCIDR)
	return err == nil && other.Unmap() == addr
}
