package manifest

import (
	"slices"
	"strconv"
	"strings"

	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"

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
	c := CoreDNS{Corefile: text}
	c.Template.Spec.Containers = []corev1.Container{{}}
	return c.ForwardsFor(name)
}

// KeepsForward reports whether a forward to /etc/resolv.conf cannot be converted, in the Corefile or in what it imports.
func (c CoreDNS) KeepsForward() bool { return c.runs(func(l line) bool { return l.Reason != "" }) }

// noteImportedForwards names each forward to /etc/resolv.conf in an imported file that the image does not convert.
func (p *patcher) noteImportedForwards(c CoreDNS, converts bool) {
	for _, server := range c.servers() {
		for _, l := range server.lines {
			if l.Replaced && !converts {
				l.Reason = "only a newer image converts imported files"
			}
			if c.imports(l) {
				p.noteStaying(l.file.configMap, strconv.Quote(l.file.key), l.Forward)
			}
		}
	}
}

// noteOverrides names each imported forward that takes queries from the upstreams of its block, which runs after
// every forward, wherever it stands. A stub zone that is imported above is none: it had its queries before.
func (p *patcher) noteOverrides(c CoreDNS) {
	for _, server := range c.servers() {
		ours := slices.IndexFunc(server.lines, line.isUpstreams)
		for i, l := range server.lines {
			if ours < 0 || !l.isForward() || !c.imports(l) {
				continue
			}
			// One that is imported below gets no query while a forward stands in the place of upstreams.
			if zone := l.Args[0].Text; i > ours && server.lines[ours].takes(zone) || i < ours && zone == "." {
				p.notef(l.file.configMap, "%q line %d: this forward runs before upstreams, and takes the queries for %.64q", l.file.key, l.Name.Line, zone)
			}
		}
	}
}
