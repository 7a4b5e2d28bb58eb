package replace

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/coredns/caddy"
	"github.com/coredns/coredns/core/dnsserver"
	_ "github.com/coredns/coredns/plugin/forward"
	"github.com/prometheus/client_golang/prometheus"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/corefile"
	_ "example.com/coredns-upstreams/plugin/upstreams"
)

func forwardsOf(t *testing.T, block string) []corefile.Forward {
	t.Helper()
	file, err := corefile.Parse(". {\n" + block + "\n}")
	if err != nil {
		t.Fatal(err)
	}
	return file.Forwards()
}

// The server never starts, so nothing is sent.
func TestTheChainKeepsTheWrittenOrder(t *testing.T) {
	for block, want := range map[string]string{
		"forward . 192.0.2.1":        "forward",
		"forward . /etc/resolv.conf": "upstreams",
		"forward a 192.0.2.1\nforward b /etc/resolv.conf {\nforce_tcp\n}\nforward c 192.0.2.1\nforward . /etc/resolv.conf": "forward upstreams forward upstreams",
		"forward 10.0.0.0/15 /etc/resolv.conf": "upstreams", // two zones, of which forward takes one
	} {
		c := caddy.NewTestController(stockType, block)
		c.Set(outcomeKey{}, outcome{})
		if err := (settings{}).setup(c); err != nil {
			t.Fatalf("%q: %v", block, err)
		}
		var chain []string
		for _, link := range dnsserver.GetConfig(c).Plugin {
			chain = append(chain, link(nil).Name())
		}
		if got := strings.TrimPrefix(strings.Join(chain, " "), "upstreams-lookup "); got != want || len(outcomeOf(c)) != strings.Count(want, "upstreams") {
			t.Errorf("%q: got %s and %v, want %s", block, got, outcomeOf(c), want)
		}
	}
}

func TestTheDirectiveThatReplacesAForward(t *testing.T) {
	s := settings{files: []string{"/host/a"}, exclude: []string{"10.0.0.0/8"}, failover: []string{"NXDOMAIN"}}
	for block, want := range map[string]string{
		"forward . 192.0.2.8:5353 /etc/resolv.conf 2001:db8::9": "upstreams . 192.0.2.8:5353 /host/a auto 2001:db8::9 { exclude 10.0.0.0/8 failover NXDOMAIN }",
		"forward corp /etc/resolv.conf {\nmax_fails 3\n}":       "upstreams corp /host/a auto { max_fails 3 exclude 10.0.0.0/8 failover NXDOMAIN }",
	} {
		forward := forwardsOf(t, block)[0].Directive
		var words []string
		for _, token := range s.upstreams(forward) {
			words = append(words, token.Text)
		}
		if got, err := strings.Join(words, " "), s.accepts(forward); got != want || err != nil {
			t.Errorf("got %s, %v\nwant %s", got, err, want)
		}
	}
}

func TestAValueThatThePluginRefusesIsNamedWithItsLine(t *testing.T) {
	err := settings{}.accepts(forwardsOf(t, "forward . /etc/resolv.conf {\nmax_fails many\n}")[0].Directive)
	if err == nil || !strings.Contains(err.Error(), ":3 ") || !strings.Contains(err.Error(), "max_fails") {
		t.Errorf("got %v", err)
	}
}

func TestBadSettingsAreLeftOut(t *testing.T) {
	environment := map[string]string{
		api.FilesVariable:    " /a b::relative:/c\nlog:/d",
		api.ExcludeVariable:  "192.0.2.1, host\t2001:db8::/32,},10.0.0.0/33",
		api.FailoverVariable: "nxdomain,NOERROR maybe REFUSED",
	}
	want := settings{[]string{"/a b", "/d"}, []string{"192.0.2.1", "2001:db8::/32"}, []string{"nxdomain", "REFUSED"}}
	if got := readSettings(func(name string) string { return environment[name] }); !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestMetricsAreThoseOfTheCorefileThatServes(t *testing.T) {
	load := func(block string) *caddy.Instance {
		instance := &caddy.Instance{Storage: map[any]any{}}
		track(instance)
		for _, forward := range append(forwardsOf(t, block), forwardsOf(t, block)...) { // as when two blocks import it
			instance.Storage[outcomeKey{}].(outcome).add(forward)
		}
		return instance
	}
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(collector{})
	wantAfter := func(callback func() error, replaced, kept float64) {
		t.Helper()
		errCallback := callback()
		families, err := registry.Gather()
		sums := map[string]float64{}
		for _, family := range families {
			for _, metric := range family.GetMetric() {
				sums[family.GetName()] += metric.GetGauge().GetValue()
			}
		}
		if err := errors.Join(errCallback, err); err != nil || sums[api.ReplacedForwardsMetric] != replaced || sums[api.KeptForwardMetric] != kept {
			t.Errorf("got %v, %v; want %v replaced and %v kept", sums, err, replaced, kept)
		}
	}
	old := load("forward a /etc/resolv.conf\nforward b 192.0.2.1\nforward . /etc/resolv.conf")
	wantAfter(old.OnStartup[0], 2, 0)
	wantAfter(load("forward . /etc/resolv.conf {\ntls\n}").OnStartup[0], 0, 1)
	wantAfter(old.OnRestartFailed[0], 2, 0)
}

func TestOnlyANamedCorefileMustExist(t *testing.T) {
	folder := t.TempDir()
	t.Chdir(folder)
	if input, err := load(""); input != nil || err != nil {
		t.Errorf("without -conf: got %v, %v", input, err)
	}
	path := filepath.Join(folder, caddy.DefaultConfigFile)
	if _, err := load(path); !os.IsNotExist(err) {
		t.Errorf("with -conf: got %v", err)
	}
	if err := os.WriteFile(path, []byte(". {\n}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, conf := range []string{"", path} {
		if input, err := load(conf); err != nil || string(input.Body()) != ". {\n}" || input.ServerType() != ownType {
			t.Errorf("-conf %q: got %v, %v", conf, input, err)
		}
	}
}
