package live

import (
	"reflect"
	"testing"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/stored"
)

func TestAResumedUpgradeLeavesThePinAndTheOverlaysAlone(t *testing.T) {
	live, changes := installOn(readStream("stock.yaml"), manifest.Options{Image: "a:1"})
	dns := cluster.DNS{Instances: []cluster.Instance{{CoreDNS: must(manifest.Find(live))[0]}}}
	with := func(pin, overlay string) (opts manifest.Options) {
		if opts.Resolvers.Nameservers = addrs(pin); overlay != "" {
			opts.Overlays = []manifest.Overlay{{Name: overlay}}
		}
		return opts
	}
	old := with("192.0.2.1", "old")
	for name, test := range map[string]struct{ saved, pending, want manifest.Options }{
		"only the image is new": {old, old, with("", "")},
		"a new pin":             {old, with("192.0.2.2", "old"), with("192.0.2.2", "")},
		"a new overlay":         {old, with("192.0.2.1", "new"), with("", "new")},
		"a first install":       {with("", ""), old, old},
	} {
		b := backend{dns: dns, record: stored.Record{Spec: stored.Spec{Options: test.saved}, Changes: changes}}
		if got := b.unlessInPlace(test.pending); !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s: it applies %+v, want %+v", name, got, test.want)
		}
	}
}
