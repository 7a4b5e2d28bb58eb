package manifest

import (
	"errors"
	"slices"

	"example.com/coredns-upstreams/internal/corefile"
)

type corefileEdit func(text string) (corefile.Result, error)

// reviewCorefiles tries each edit on the Corefiles as they came, so that its errors and notes name
// the user's lines and not those that an earlier step has moved.
func (p *patcher) reviewCorefiles(found []CoreDNS, last Step) error {
	var edits []corefileEdit
	if !p.ForPolicy {
		edits = append(edits, corefile.AddLameduck)
	}
	if last == Plugin && !p.LeaveForward {
		edits = append(edits, func(text string) (corefile.Result, error) { return corefile.UseUpstreams(text, corefile.Upstreams{}) })
	}
	for _, c := range found {
		for _, edit := range edits {
			result, err := edit(c.Corefile)
			if err != nil {
				return c.corefileError(err)
			}
			for _, note := range result.Notes {
				p.notef(c.ConfigMap, "%s", note)
			}
		}
		if file, err := corefile.Parse(c.Corefile); err == nil && last != Drain {
			for _, word := range file.Unknown() {
				p.notef(c.ConfigMap, "Corefile line %d: the image does not start on %.64q; remove it, or use your own build of CoreDNS", word.Line, word.Text)
			}
			p.noteStaying(c.ConfigMap, "Corefile", file.Forwards()...)
		}
	}
	return nil
}

func (p *patcher) noteStaying(configMap *Object, file string, forwards ...corefile.Forward) {
	for _, forward := range forwards {
		if forward.Reason != "" {
			p.notef(configMap, "%s line %d: this forward stays, and uses only the pod's dnsConfig: %s", file, forward.Name.Line, forward.Reason)
		}
	}
}

func (c CoreDNS) editCorefile(edit corefileEdit) (string, error) {
	result, err := edit(c.Corefile)
	if err != nil {
		return "", c.corefileError(err)
	}
	mapAt(c.ConfigMap.Object, "data")[c.Key] = result.Text
	return result.Text, nil
}

func (c CoreDNS) corefileError(err error) error {
	at := c.ConfigMap.origin
	fault := at.fault(c.ConfigMap.notef("%v", err), "data", c.Key)
	if inner, ok := errors.AsType[*corefile.Error](err); ok && at.document.IsLiteral(slices.Concat(at.path, []string{"data", c.Key})...) {
		fault.Line += inner.Line
	}
	return fault
}
