package main

import (
	"strings"
	"testing"
)

func TestPinWithoutACluster(t *testing.T) {
	rendered := func(source, chart string) string {
		return "---\n# Source: " + source + "\napiVersion: apps/v1\nkind: DaemonSet\nmetadata: {name: " + chart[:5] + ", labels: {helm.sh/chart: " + chart + "}}\n" +
			"spec: {template: {spec: {hostNetwork: true}}}\n"
	}
	const exporter, values = "prometheus-node-exporter-4.56.1", "pin --nameserver 192.0.2.1 -o helm-values"
	alone, nested := rendered("prometheus-node-exporter/templates/daemonset.yaml", exporter), rendered("s/charts/prometheus-node-exporter/templates/daemonset.yaml", exporter)
	other := rendered("s/templates/a.yaml", "other-1.0.0")
	for _, c := range []struct {
		args, input string
		status      int
		want        string
	}{
		{values, alone, exitFine, "\ndnsPolicy: None"},
		{values, strings.ReplaceAll(nested, "\n", "\r\n"), exitFine, "prometheus-node-exporter:\n  dnsConfig:"},
		{values, other + nested, exitFine, "# DaemonSet other is not pinned"},
		{"pin -o helm-values", strings.Replace(alone, "true", "true, containers: [{name: a}]", 1), exitFine, "extraHostVolumeMounts:\n- name: upstreams-node-resolv-conf\n  hostPath: /etc/resolv.conf"},
		{"pin -o helm-values", strings.Replace(alone, "true", "true, containers: [{name: a}, {name: b}]", 1), exitFailure, "every container; use pin as a post-renderer"},
		{"pin -o helm-values", strings.Replace(alone, "true", "true, volumes: [{name: mine, hostPath: {path: /a}}]", 1), exitFailure, "the volume mine"},
		{"post-render pin", other, exitFine, "path: /etc/resolv.conf"},
		{"pin --search corp.test", other, exitUsage, "belong to a fixed list"},
		{values, other, exitFailure, "post-renderer"},
		{values, strings.Replace(alone, "4.56.1", "4.49.2", 1), exitFailure, "only from 4.50.0"},
		{"post-render pin --nameserver=192.0.2.1 --search=corp.test", other, exitFine, "corp.test"},
		{"post-render --step=drain", other, exitFailure, "no workload runs CoreDNS"},
		{"pin --all file.yaml", "", exitUsage, "take no file"},
		{"pin --dry-run", "", exitUsage, "--dry-run needs --all"},
		{"unpin --workload a/b/\x1b[2J", "", exitUsage, "NAMESPACE/KIND/NAME"},
		{"doctor --name it's", "", exitUsage, "not a domain name"},
	} {
		var out strings.Builder
		status := run(t.Context(), strings.Fields(c.args), strings.NewReader(c.input), &out, &out)
		if status != c.status || !strings.Contains(out.String(), c.want) || strings.Contains(out.String(), "\x1b") {
			t.Errorf("%q: status %d\n%s\nwant %d and %s", c.args, status, &out, c.status, c.want)
		}
	}
}
