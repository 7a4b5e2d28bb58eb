package corefile

import (
	"slices"
	"testing"

	"github.com/coredns/coredns/core/dnsserver"
)

func TestPluginsAreThoseOfCoreDNS(t *testing.T) {
	if want := slices.Sorted(slices.Values(slices.Concat(dnsserver.Directives, []string{"upstreams"}))); !slices.Equal(plugins, want) {
		t.Errorf("got %q\nwant %q", plugins, want)
	}
}

func TestUnknown(t *testing.T) {
	file, err := Parse("(unused) {\n proxy\n}\n(used) {\n alternate\n}\n. {\n import used\n import *.conf\n {$MORE}\n" +
		" kubernetes {\n  upstream\n }\n file db {\n  upstream\n }\n upstreams .\n}\n")
	if err != nil {
		t.Fatal(err)
	}
	if got := texts(file.Unknown()); !slices.Equal(got, []string{"alternate", "upstream"}) {
		t.Errorf("got %q", got)
	}
}
