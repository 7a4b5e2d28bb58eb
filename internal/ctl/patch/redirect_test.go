package patch

import (
	"strings"
	"testing"
)

func TestRedirect(t *testing.T) {
	const (
		application = "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: dns}, spec: "
		cattle      = "{apiVersion: helm.cattle.io/v1, "
		values      = " | upstreamsctl patch -o helm-values FLAGS"
		patches     = " | upstreamsctl patch -o strategic --step=image FLAGS"
	)
	for _, c := range []struct{ name, input, want string }{
		{"a.yaml", application + "{source: {chart: coredns}}}", "argocd app manifests dns" + values},
		{"a.yaml", application + "{sources: [{ref: mine}, {path: charts/coredns, helm: {}}]}}", "argocd app manifests dns" + values},
		{"a.yaml", application + "{source: {path: coredns}}}", "argocd app manifests dns" + patches},
		{"a.yaml", application + "{source: {chart: redis}}}", ""},
		{"a.yaml", cattle + "kind: HelmChartConfig, metadata: {name: traefik}}\n---\n" + cattle + "kind: HelmChartConfig, metadata: {name: rke2-coredns}}",
			"rke2-coredns-rke2-coredns -o yaml | upstreamsctl patch -o rke2 FLAGS"},
		{"a.yaml", cattle + "kind: HelmChart, metadata: {name: $(dns)}, spec: {chart: coredns}}", "helm get manifest '$(dns)' -n NAMESPACE" + values},
		{"my dns/kustomization.yaml", "helmCharts: [{name: coredns}]", "kustomize build --enable-helm 'my dns'" + values},
		{"kustomization.yml", "resources: [a.yaml]", "kubectl kustomize ." + patches},
		{"stdin", "{kind: Kustomization, resources: [a.yaml]}", "kubectl kustomize FOLDER" + patches},
		{"mine.yaml", "resources: {limits: {cpu: 1}}", "helm template coredns CHART -f mine.yaml" + values},
		{"a.yaml", "{metadata: {name: coredns}, spec: {}}", ""},
		{"a.yaml", "a: 1\n---\nb: 2", ""},
		{"a.yaml", "[a]", ""},
	} {
		err := Redirect(c.name, []byte(c.input))
		if (err == nil) != (c.want == "") || err != nil && !strings.HasSuffix(err.Error(), c.want) {
			t.Errorf("%s: got %v\nwant %s", c.input, err, c.want)
		}
	}
}
