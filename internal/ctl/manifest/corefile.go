package manifest

import (
	"errors"
	"slices"

	"example.com/coredns-upstreams/internal/corefile"
)

// reviewCorefile looks at the Corefile as it came, so that errors and notes name the user's lines
// and not those that the step drain has moved.
func (p *patcher) reviewCorefile(c CoreDNS, last Step) error {
	if last == Plugin && !p.LeaveForward {
		result, err := corefile.UseUpstreams(c.Corefile, corefile.Upstreams{})
		if err != nil {
			return c.corefileError(err)
		}
		p.noteAll(c.ConfigMap, result.Notes)
	}
	if last == Drain {
		return nil
	}
	if file, err := corefile.Parse(c.Corefile); err == nil {
		for _, word := range file.Unknown() {
			p.notef(c.ConfigMap, "Corefile line %d: the image does not start on %.64q; remove it, or use your own build of CoreDNS", word.Line, word.Text)
		}
	}
	for _, server := range c.servers() {
		for _, l := range where(server.lines, line.stays) {
			p.notef(l.file.configMap, "%s line %d: this forward stays, and uses only the pod's dnsConfig: %s", l.file.key, l.Name.Line, l.Reason)
		}
	}
	return nil
}

// setCorefile takes what an edit of the Corefile has returned.
func (c *CoreDNS) setCorefile(result corefile.Result, err error) error {
	if err != nil {
		return c.corefileError(err)
	}
	c.Corefile = result.Text
	c.ConfigMap.Set(c.Corefile, "data", c.Key)
	return nil
}

func (c CoreDNS) corefileError(err error) error {
	at := c.ConfigMap.origin
	fault := at.fault(c.ConfigMap.notef("%v", err), "data", c.Key)
	if inner, ok := errors.AsType[*corefile.Error](err); ok && at.document.IsLiteral(slices.Concat(at.path, []string{"data", c.Key})...) {
		fault.Line += inner.Line
	}
	return fault
}
