package snapshot

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/corefile"
)

const maxName = 253

var oddCharacter = regexp.MustCompile(`[^\w.-]`)

// CheckName refuses what cannot be asked for, and what a shell or a terminal would act on.
func CheckName(name string) error {
	if odd := oddCharacter.FindString(name); odd != "" {
		return fmt.Errorf("%+q is not a domain name: it has the character %+q (give an international name in its xn-- form)", name, []rune(odd)[0])
	}
	if _, ok := dns.IsDomainName(name); !ok || len(strings.TrimSuffix(name, ".")) > maxName {
		return fmt.Errorf("%q is not a domain name: it needs labels of 1 to 63 characters, and at most %d in all", name, maxName)
	}
	return nil
}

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
