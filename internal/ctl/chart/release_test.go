package chart

import (
	"errors"
	"strings"
	"testing"

	"example.com/coredns-upstreams/internal/ctl/manifest"
)

const (
	releaseHead = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: dns, namespace: flux}\nspec:\n"
	plainChart  = "  chart: {spec: {chart: coredns}}\n"
	ownServers  = `  values:
    # ours
    service: {clusterIP: 203.0.113.10}
    env:
    - {name: OWN, value: x}
    servers:
    - zones: [{zone: .}]
      port: 53
      plugins:
      - {name: health, configBlock: lameduck 5s}
      - name: forward # outside
        parameters: . /etc/resolv.conf
      - {name: cache, parameters: 30}
      - name: reload
`
	fromConfigMap = "  valuesFrom: [{kind: ConfigMap, name: base}]\n"
)

func baseValues(text string) string {
	return "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: base}\ndata:\n  values.yaml: '" + text + "'\n"
}

func patchRelease(text string, last manifest.Step) (manifest.Result, error) {
	in, err := manifest.Parse("in", []byte(text))
	if err != nil {
		return manifest.Result{}, err
	}
	return PatchAll(in, testOptions("registry.example/dns:1.0"), last)
}

func TestAHelmReleaseGetsItsValues(t *testing.T) {
	always := []string{"name: UPSTREAMS_REPLACE_FORWARD", `tag: "1.0"`, "repository: registry.example/dns", "coredns-upstreams/format"}
	for name, test := range map[string]struct {
		spec           string
		want, unwanted []string
	}{
		"no values": {spec: plainChart,
			want:     []string{"dnsPolicy: None", "- 192.0.2.1", "maxUnavailable: 0", "path: /run/netconfig", "note: HelmRelease flux/dns: Deployment dns: the input has no clusterIP"},
			unwanted: []string{" servers:", "config-volume", "maxSurge", "pullPolicy"}},
		"null values": {spec: plainChart + "  values:\n", want: []string{"dnsPolicy: None"}},
		"its own servers": {spec: plainChart + ownServers,
			want:     []string{"# ours", "- {name: OWN, value: x}", "value: 203.0.113.10,169", "lameduck 5s}\n      - name: forward # outside\n        parameters: . /etc/resolv.conf\n"},
			unwanted: []string{"note:"}},
		"no lameduck": {spec: plainChart + strings.Replace(ownServers, ", configBlock: lameduck 5s", "", 1),
			want: []string{"- {name: health}\n", "note: HelmRelease flux/dns: values change only the pod; first give health"}},
		"a volume like those of extraSecrets": {spec: plainChart + "  values:\n    extraVolumes:\n    - {name: key, secret: {secretName: key}}\n", want: []string{"secretName: key"}},
		"two servers": {spec: plainChart + ownServers + "    - {zones: [{zone: a.test}], hostPort: 53, plugins: [{name: forward, parameters: . 192.0.2.9}]}\n",
			want: []string{"path: /run/netconfig", "hostPort"}, unwanted: []string{"maxUnavailable"}},
		"fixed addresses": {spec: plainChart + strings.Replace(ownServers, "/etc/resolv.conf", "192.0.2.9", 1), want: []string{"are not mounted"}, unwanted: []string{"extraVolume"}},
		"one pod a node": {spec: plainChart + "  values:\n    affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{}]}}\n",
			want: []string{"anti-affinity"}, unwanted: []string{"maxUnavailable"}},
		"no cluster service":  {spec: plainChart + "  values:\n    isClusterService: false\n", want: []string{"forwarded to the cluster's DNS"}, unwanted: []string{"dnsConfig"}},
		"a chart without pin": {spec: "  chart: {spec: {chart: ./charts/coredns, version: 1.40.x}}\n", want: []string{"ignores the pin"}},
		"an open range":       {spec: "  chart: {spec: {chart: coredns, version: '>=1.20.0'}}\n", unwanted: []string{"ignores the pin"}},
		"a chartRef": {spec: "  chartRef: {kind: OCIRepository, name: a}\n---\n" +
			"{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: a}, spec: {url: 'oci://registry.example/coredns', ref: {tag: 1.45.1}}}\n",
			want: []string{"stays; yours is 1.45.1"}},
		"lists from a ConfigMap": {spec: plainChart + fromConfigMap + baseValues("{extraVolumes: [{name: own, emptyDir: {}}], servers: [{plugins: [{name: health}, {name: forward, parameters: . /etc/resolv.conf}]}]}"),
			want: []string{"    - name: own\n", "first give health"}, unwanted: []string{"\n    servers:"}},
		"lists that hide a Secret's already": {spec: plainChart + "  valuesFrom: [{kind: Secret, name: s}]\n  values:\n    env: []\n    extraVolumes: []\n    extraVolumeMounts: []\n"},
	} {
		t.Run(name, func(t *testing.T) {
			result, err := patchRelease(releaseHead+test.spec, "")
			if err != nil {
				t.Fatal(err)
			}
			got := strings.Join(append([]string{string(result.Bytes())}, result.Notes...), "\nnote: ")
			for _, want := range append(test.want, always...) {
				if !strings.Contains(got, want) {
					t.Errorf("no %q in\n%s", want, got)
				}
			}
			for _, unwanted := range test.unwanted {
				if strings.Contains(got, unwanted) {
					t.Errorf("%q in\n%s", unwanted, got)
				}
			}
			if again, err := patchRelease(string(result.Bytes()), ""); err != nil || manifest.Diff(result.Stream, again.Stream) != "" {
				t.Errorf("a second run: %v", err)
			}
		})
	}
}

func TestWhatAHelmReleaseCannotTakeIsRefused(t *testing.T) {
	for want, spec := range map[string]string{
		"would hide one in the ConfigMap base":                   plainChart + fromConfigMap,
		"would override the new image.tag":                       plainChart + "  valuesFrom: [{kind: Secret, name: s, targetPath: image.tag}]\n",
		"in:8: ConfigMap base: values.yaml:1: not valid YAML":    plainChart + fromConfigMap + baseValues("{a"),
		"1.30.0 has no value env":                                "  chart: {spec: {chart: coredns, version: 1.30.0}}\n",
		"in:6: HelmRelease flux/dns: servers: found string":      plainChart + "  values: {servers: none}\n",
		"in:1: HelmRelease flux/dns: Deployment dns: spec.conta": plainChart + "  values: {env: {A: b}}\n",
		"in:1: HelmRelease flux/dns: ConfigMap dns: Corefile":    plainChart + "  values: {servers: [{plugins: [{name: a, parameters: '{'}]}]}\n",
		"it runs no CoreDNS":                                     plainChart + "  values: {deployment: {enabled: false}}\n",
	} {
		if _, err := patchRelease(releaseHead+spec, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v\nwant %s", err, want)
		}
	}
	if _, err := patchRelease(releaseHead+plainChart, manifest.Plugin); err == nil || !strings.Contains(err.Error(), "stop at --step image") {
		t.Errorf("got %v", err)
	}
}

func TestOtherHelmReleasesAreNotPatched(t *testing.T) {
	for _, spec := range []string{"  chart: {spec: {chart: node-local-dns}}\n", "  chartRef: {kind: OCIRepository, name: other}\n", "  values: {}\n"} {
		if _, err := patchRelease(releaseHead+spec, ""); !errors.Is(err, manifest.ErrNoCoreDNS) {
			t.Errorf("%s: got %v", spec, err)
		}
	}
}

func TestAWorkloadAndAHelmReleaseAreBothPatched(t *testing.T) {
	result, err := patchRelease(renderedChart(t)+"---\n"+releaseHead+plainChart, "")
	if err != nil || strings.Count(string(result.Bytes()), "UPSTREAMS_REPLACE_FORWARD") != 2 {
		t.Errorf("got %v, %v", result.Stream, err)
	}
}
