package manifest

import (
	"crypto/sha256"
	"fmt"
	"net/netip"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/corefile"
)

func (p *patcher) plugin(c *CoreDNS) error {
	if !p.LeaveForward || c.Applied(Plugin) {
		want, err := p.spelledOut(*c)
		if err != nil {
			return err
		}
		if err := c.setCorefile(corefile.UseUpstreams(c.Corefile, want)); err != nil {
			return err
		}
		for _, shadow := range c.Shadows(false) {
			p.notef(c.Workload, "ConfigMap %s: %s", shadow.ConfigMap, shadow)
		}
	}
	// With LeaveForward, an overlay may have changed the Corefile.
	if p.LeaveForward || c.Applied(Plugin) || c.Template.Annotations[ChecksumAnnotation] != "" {
		metav1.SetMetaDataAnnotation(&c.Template.ObjectMeta, ChecksumAnnotation, fmt.Sprintf("%x", sha256.Sum256([]byte(c.Corefile))))
	}
	return nil
}

// spelledOut is what the Corefile is to say. The environment's settings hold only for a forward, so
// they move with the first conversion. After that, the Corefile is the user's to edit.
func (p *patcher) spelledOut(c CoreDNS) (want corefile.Upstreams, err error) {
	given := p.settings()
	if !c.Applied(Plugin) {
		overlaid, err := p.overlaid(c)
		if err != nil {
			return want, err
		}
		given = overlaid.container().settings().with(given)
	}
	want.Files, want.Failover = given.files, given.failover
	for _, word := range given.failover {
		if !api.IsFailoverCode(word) {
			return want, c.Workload.Errorf("%s holds %.64q, which is no reply code such as NXDOMAIN", api.FailoverVariable, word)
		}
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
