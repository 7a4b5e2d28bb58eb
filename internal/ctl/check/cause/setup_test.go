package cause

import (
	"fmt"
	"testing"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/cluster/clustertest"
)

func TestFixesSuitTheWayOfInstalling(t *testing.T) {
	const (
		objects = `{apiVersion: v1, kind: ConfigMap, metadata: {name: coredns}, data: {Corefile: ". {\n%s\n}"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: coredns, %s}, spec: {template: {spec: {
  containers: [{name: coredns, args: [-conf, /etc/coredns/Corefile], volumeMounts: [{name: c, mountPath: /etc/coredns}]}],
  volumes: [{name: c, configMap: {name: coredns}}]}}}}
`
		plugin, forward = "upstreams .", "forward . /etc/resolv.conf"
		k3s             = "annotations: {objectset.rio.cattle.io/owner-gvk: 'k3s.cattle.io/v1, Kind=Addon'}"
		flux            = "labels: {kustomize.toolkit.fluxcd.io/name: dns}"
	)
	for name, c := range map[string]struct{ directive, configMap, metadata, want string }{
		"install":           {plugin, cluster.DefaultRecordName, "", "run `upstreamsctl install --failover-nxdomain --context 'my lab'`"},
		"k3s install":       {plugin, cluster.DefaultRecordName, k3s, "`NAME.server` of the ConfigMap coredns-custom, and wait up to two minutes. For all such names, run `upstreamsctl k3s install --failover-nxdomain"},
		"the image alone":   {forward, "other", "", "set `UPSTREAMS_FAILOVER=NXDOMAIN`"},
		"patched manifests": {plugin, "other", "", "add `failover NXDOMAIN` to `upstreams`"},
		"synced by Flux":    {forward, cluster.DefaultRecordName, flux, "set `UPSTREAMS_FAILOVER=NXDOMAIN`"},
	} {
		t.Run(name, func(t *testing.T) {
			dns, err := clustertest.Connect(t, func() string { return fmt.Sprintf(objects, c.directive, c.configMap, c.metadata) }).CoreDNS(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			o := observed("db.corp.example", nil, "nx upstreams 1 | nx 10.0.0.1")
			o.setup = setupOf(cluster.Target{Context: "my lab"}, dns)
			wantVerdict(t, o, false, ResolverOrder, c.want)
		})
	}
}
