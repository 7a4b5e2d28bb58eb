//go:build netns

package monitoring

import (
	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/test/lab"
)

// failingSidecar is scraped at its cache, for which a forward stands in.
func (s *site) failingSidecar() replica {
	only := s.resolver()
	lab.Start(s.t, "env", api.ReplaceForwardVariable+"=1", api.FilesVariable+"="+s.file(only.IP()), api.ExcludeVariable+"=127.0.0.0/8",
		lab.Binary(s.t, "coredns"), "-"+api.SidecarFlag+"=1").AwaitStart(s.t)
	only.Set(lab.Replying(dns.RcodeServerFailure)) // from the start, since the alert goes by the share of two minutes
	cache := lab.StartCoreDNS(s.t, "forward . "+api.Slot(1).Address().String())
	return replica{cache, "cache", "CoreDNSUpstreamsSidecarFailing", func() {}}
}
