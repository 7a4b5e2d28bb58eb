package live

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/cluster/clustertest"
	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/stored"
)

func TestUninstallWarnsOfANodeCacheThatForwardsToCoreDNS(t *testing.T) {
	live, changes := installOn(readStream("stock.yaml"), manifest.Options{Image: "a:1"})
	record := must(json.Marshal(stored.Record{Format: 1, Changes: changes}))
	for outside, warns := range map[string]bool{"203.0.113.10": true, "__PILLAR__CLUSTER__DNS__": true, "/etc/resolv.conf": false, "192.0.2.1": false} {
		state := string(live.Bytes()) + fmt.Sprintf(`---
{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {%s: %q}}
---
{apiVersion: v1, kind: Service, metadata: {name: coredns}, spec: {selector: {k8s-app: kube-dns}, clusterIP: 203.0.113.10, ports: [{port: 53}]}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: cache}, data: {Corefile: "cluster.local {\n forward . 203.0.113.10\n}\n.:53 {\n forward . %s\n}\n"}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: cache}, spec: {template: {spec: {
  containers: [{name: node-cache, args: [-conf, /etc/coredns/Corefile], volumeMounts: [{name: config, mountPath: /etc/coredns}]}], volumes: [{name: config, configMap: {name: cache}}]}}}}
`, cluster.DefaultRecordName, cluster.RecordKey, record, outside)
		var said strings.Builder
		installer := &install.Installer{Cluster: clustertest.Connect(t, func() string { return state }), Progress: install.NewProgress(&said)}
		if _, err := Uninstall(t.Context(), installer, true); err != nil || strings.Contains(said.String(), "NodeLocal DNSCache") != warns {
			t.Errorf("%s: got %v after %q", outside, err, said.String())
		}
	}
}

func TestUninstallWarnsOnlyOfTheFailoverThatItRemoves(t *testing.T) {
	own := overlaid(readStream("stock.yaml"), "{template: {spec: {containers: [{name: coredns, env: [{name: UPSTREAMS_FAILOVER, value: NXDOMAIN}]}]}}}")
	for byInstall, stock := range map[bool]*manifest.Stream{true: readStream("stock.yaml"), false: own} {
		opts := manifest.Options{Image: "a:1", FailoverNXDOMAIN: byInstall}
		live, changes := installOn(stock, opts)
		record := must(json.Marshal(stored.Record{Format: 1, Spec: stored.Spec{Options: opts}, Changes: changes}))
		state := fmt.Sprintf("%s---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {%s: %q}}", live.Bytes(), cluster.DefaultRecordName, cluster.RecordKey, record)
		var said strings.Builder
		installer := &install.Installer{Cluster: clustertest.Connect(t, func() string { return state }), Progress: install.NewProgress(&said)}
		if _, err := Uninstall(t.Context(), installer, true); err != nil || strings.Contains(said.String(), "goes too") != byInstall {
			t.Errorf("set by the install: %t; got %v after %q", byInstall, err, said.String())
		}
	}
}

func TestAnUpgradedImageGoesBackToStock(t *testing.T) {
	stock := readStream("stock.yaml")
	live, first := installOn(stock, manifest.Options{Image: "a:1"})
	live, second := installOn(live, manifest.Options{Image: "a:2"})
	retagged := overlaid(live, "{template: {spec: {containers: [{name: coredns, image: 'a:3'}]}}}")
	wantSame(t, uninstallFrom(retagged, append(first, second...)), stock)
	wantSame(t, uninstallFrom(stock, append(first, second...)), stock) // as after an interruption
}
