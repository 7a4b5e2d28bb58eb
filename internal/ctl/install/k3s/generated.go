package k3s

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/nodefs"
)

// The generated file is the manifests between two comments. Base64 keeps any text of the user's inside the last one.
const (
	format       = "1"
	formatPrefix = "# coredns-upstreams/format: "
	header       = "# Written by `upstreamsctl k3s install`. Do not edit it: lasting changes belong in an --overlay.\n" + formatPrefix + format + "\n"
	recordTitle  = "# The base and the options, for an upgrade or an uninstall:\n"
	recordPrefix = "#| "
	recordWidth  = 116
)

// Generated is a coredns.upstreams.yaml.
type Generated struct {
	Step manifest.Step `json:"step"`
	Spec Spec          `json:"recipe"`
	// BodySum shows a hand edit.
	BodySum nodefs.Sum `json:"sha256"`

	text string // the whole file
	body string // the manifests
}

func generate(spec Spec, step manifest.Step) (*Generated, error) {
	result, err := spec.render(step)
	if err != nil {
		return nil, err
	}
	body := clean(result.Bytes())
	file := &Generated{Step: step, Spec: spec, BodySum: nodefs.SumOf([]byte(body)), body: body}
	record, err := json.Marshal(file)
	if err != nil {
		return nil, err
	}
	var text strings.Builder
	text.WriteString(header + body + recordTitle)
	for line := range slices.Chunk(base64.StdEncoding.AppendEncode(nil, record), recordWidth) {
		text.WriteString(recordPrefix + string(line) + "\n")
	}
	file.text = text.String()
	return file, nil
}

func isGenerated(content []byte) bool { return strings.Contains(clean(content), formatPrefix) }

// parseGenerated fails only on a format that it does not know. A file without a readable record counts as edited.
// Ours are the first format line and the last title: the base's own comments lie between them.
func parseGenerated(content []byte) (*Generated, error) {
	file := &Generated{text: clean(content)}
	if _, rest, ok := strings.Cut(file.text, formatPrefix); ok {
		if version, _, _ := strings.Cut(rest, "\n"); strings.TrimSpace(version) != format {
			return nil, fmt.Errorf("its format is %.20q, and this upstreamsctl knows only %s; use a newer one", version, format)
		}
	}
	body, tail, record := strings.Replace(file.text, header, "", 1), "", ""
	if at := strings.LastIndex(body, recordTitle); at >= 0 {
		body, tail = body[:at], body[at+len(recordTitle):]
	}
	for line := range strings.Lines(tail) {
		if part, ok := strings.CutPrefix(line, recordPrefix); ok {
			record += part // base64 passes over line breaks
		} else {
			body += line
		}
	}
	if data, err := base64.StdEncoding.DecodeString(record); err != nil || json.Unmarshal(data, file) != nil {
		file = &Generated{text: file.text}
	}
	file.body = body
	return file, nil
}

func (g *Generated) sum() nodefs.Sum {
	if g == nil {
		return ""
	}
	return nodefs.SumOf([]byte(g.text))
}

func (g *Generated) hasSpec() bool { return g != nil && g.Spec.Base != "" }

// whole reports whether it is the last step of its install.
func (g *Generated) whole() bool {
	return g != nil && (g.Step == manifest.Plugin || g.Step == manifest.Image && g.Spec.LeaveForward && !g.Spec.Options.OverlaysConfigMap())
}

func (g *Generated) writesDirective() bool { return g.whole() && !g.Spec.LeaveForward }

func (g *Generated) edited() bool { return g != nil && nodefs.SumOf([]byte(g.body)) != g.BodySum }

// edits shows what was changed by hand.
func (g *Generated) edits() string {
	original, err := generate(g.Spec, g.Step)
	if !g.hasSpec() || err != nil {
		return "The record at its end is missing or damaged.\n"
	}
	return udiff.Unified("as this version writes it", "as edited", original.body, g.body)
}
