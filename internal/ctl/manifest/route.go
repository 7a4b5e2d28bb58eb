package manifest

import (
	"strings"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/corefile"
)

// ForwardsFor lists the forwards that the Corefile and its imports have for a name. The first takes it, unless a
// plugin that runs before it answers.
func (c CoreDNS) ForwardsFor(name string) (forwards []corefile.Directive) {
	var own block
	longest := -1
	for _, server := range c.servers() {
		for _, key := range server.Keys {
			zone, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimSuffix(key.Text, ","), "dns://"), ":")
			if zone = dns.Fqdn(zone); dns.IsSubDomain(zone, name) && dns.CountLabel(zone) > longest {
				own, longest = server, dns.CountLabel(zone)
			}
		}
	}
	for _, l := range own.lines {
		if l.isForward() && len(l.Args) > 1 && l.takes(name) {
			forwards = append(forwards, l.Directive)
		}
	}
	return forwards
}

// ForwardsIn is ForwardsFor of a Corefile whose imported files are not known.
func ForwardsIn(text, name string) []corefile.Directive {
	return CoreDNS{Corefile: text}.ForwardsFor(name)
}

// KeepsForward reports whether a forward to /etc/resolv.conf cannot be converted, in the Corefile or in what it imports.
func (c CoreDNS) KeepsForward() bool { return c.runs(line.stays) }

// CanRunUpstreams reports whether our image finds upstreams, or a forward to replace, in the Corefile or in what it imports.
func (c CoreDNS) CanRunUpstreams() bool {
	_, err := corefile.Parse(c.Corefile)
	return err != nil || c.runs(func(l line) bool { return l.isUpstreams() || l.Replaced })
}
