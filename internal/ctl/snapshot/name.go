package snapshot

import (
	"fmt"
	"strings"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/corefile"
)

// CheckName refuses what cannot be asked for, and what a shell or a terminal would act on.
func CheckName(name string) error {
	odd := strings.IndexFunc(name, func(r rune) bool {
		plain := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune("-_.", r)
		return !plain
	})
	if odd >= 0 {
		if r := []rune(name[odd:])[0]; r < 0x80 {
			return fmt.Errorf("%q is not a domain name: it has the character %q", name, r)
		}
		return fmt.Errorf("%+q is not a domain name in ASCII; give its xn-- form", name)
	}
	if _, ok := dns.IsDomainName(name); !ok || len(strings.TrimSuffix(name, ".")) > maxName {
		return fmt.Errorf("%q is not a domain name: it needs labels of 1 to 63 characters, and at most %d in all", name, maxName)
	}
	return nil
}

const maxName = 253

// ClusterDomain is the first forward zone of a Corefile's kubernetes plugin.
func ClusterDomain(text string) string {
	if file, err := corefile.Parse(text); err == nil {
		for _, d := range file.Running("kubernetes") {
			for _, zone := range d.Words() {
				if zone = strings.TrimSuffix(zone, "."); !strings.HasSuffix(zone, ".arpa") && CheckName(zone) == nil {
					return zone
				}
			}
		}
	}
	return "cluster.local"
}
