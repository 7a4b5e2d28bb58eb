package manifest

import (
	"crypto/sha256"
	"fmt"
	"net/netip"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/corefile"
)

func (p *patcher) plugin(found []CoreDNS) error {
	given := p.given(found)
	for _, c := range found {
		if p.LeaveForward && !c.Applied(Plugin) {
			c.setChecksum() // an overlay may have changed the Corefile
			continue
		}
		want, err := p.spelledOut(c, given)
		if err != nil {
			return err
		}
		text, err := c.editCorefile(func(text string) (corefile.Result, error) { return corefile.UseUpstreams(text, want) })
		if err != nil {
			return err
		}
		if c.Corefile = text; c.Applied(Plugin) || c.Template.Annotations[ChecksumAnnotation] != "" {
			c.setChecksum()
		}
		p.noteOverrides(c)
	}
	return nil
}

func (c CoreDNS) setChecksum() {
	c.Workload.inTemplate("metadata", "annotations")[ChecksumAnnotation] = fmt.Sprintf("%x", sha256.Sum256([]byte(c.Corefile)))
}

// spelledOut is what the Corefile is to say. The environment's settings hold only for a forward, so
// they move with the first conversion. After that, the Corefile is the user's to edit.
func (p *patcher) spelledOut(c CoreDNS, given settings) (want corefile.Upstreams, err error) {
	if !c.Applied(Plugin) {
		overlaid, err := p.overlaid(c)
		if err != nil {
			return want, err
		}
		given = overlaid.settingsInEnvironment().with(given)
	}
	want.Files = given.files
	for _, word := range given.failover {
		if !api.IsFailoverCode(word) {
			return want, c.Workload.Errorf("%s holds %.64q, which is no reply code such as NXDOMAIN", api.FailoverVariable, word)
		}
		want.Failover = append(want.Failover, word)
	}
	for _, word := range given.exclude {
		addr, err := netip.ParseAddr(word)
		if err != nil {
			return want, c.Workload.Errorf("%s holds %.64q, and the step plugin carries over only single addresses; "+
				"stop at --step image, which is a complete install, or write the upstreams directive yourself", api.ExcludeVariable, word)
		}
		want.Exclude = append(want.Exclude, addr)
	}
	return want, nil
}
