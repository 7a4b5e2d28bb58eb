package patch

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/shell"
	"example.com/coredns-upstreams/internal/ctl/yamltext"
)

// asPatches stops after image, since one commit must not change the Corefile too.
const asPatches = "strategic --step=image"

// recipe makes a patch for an input from which another tool renders CoreDNS's manifests.
type recipe struct {
	input  string   // what it is
	render []string // a word in capitals is for the user to fill in
	output string   // what follows -o
	then   string   // what to do with the output
}

// Redirect is the error for an input that only says how to render CoreDNS, and is nil for any other. It gives
// the command that makes the patch.
func Redirect(name string, input []byte) error {
	file, err := yamltext.Parse(name, input)
	if err != nil {
		return nil //nolint:nilerr // the caller has that error already
	}
	for _, document := range file.Documents {
		fields, _ := document.Value.(map[string]any)
		if r := recipeFor(name, unstructured.Unstructured{Object: fields}, len(file.Documents) == 1); r.input != "" {
			cause := fmt.Sprintf("%s, and patch needs the manifests that it gives. Run this with your FLAGS, and %s:\n  %s | upstreamsctl patch -o %s FLAGS",
				r.input, r.then, shell.Join(r.render...), r.output)
			return &yamltext.Error{File: name, Line: document.Line(), Cause: cause}
		}
	}
	return nil
}

func recipeFor(path string, o unstructured.Unstructured, alone bool) (r recipe) {
	kind, name := o.GroupVersionKind().GroupKind().String(), o.GetName()
	namesCoreDNS := strings.Contains(fmt.Sprint(o.Object), "coredns")
	folder := filepath.Dir(path)
	if path == manifest.Stdin {
		path, folder = "FILE", "FOLDER"
	}
	switch {
	case kind == "Application.argoproj.io" && namesCoreDNS:
		r = recipe{"this is an Argo CD Application", []string{"argocd", "app", "manifests", name}, asPatches, "add its output to the patches of the source's kustomization"}
		if usesHelm(o) {
			r.output, r.then = "helm-values", "merge its output into the source's helm.valuesObject, or into helm.values if you use that"
		}
	case kind == "HelmChartConfig.helm.cattle.io" && name == "rke2-coredns":
		r = recipe{"this is a HelmChartConfig", []string{"kubectl", "-n", "kube-system", "get", "deployment,configmap,service", "rke2-coredns-rke2-coredns", "-o", "yaml"},
			"rke2", "merge the valuesContent of its output into yours"}
	case strings.HasSuffix(kind, ".helm.cattle.io") && namesCoreDNS:
		r = recipe{"this is a " + o.GetKind(), []string{"helm", "get", "manifest", name, "-n", "NAMESPACE"}, "helm-values", "merge its output into valuesContent"}
	case o.Object["helmCharts"] != nil:
		r = recipe{"this is a kustomization", []string{"kustomize", "build", "--enable-helm", folder}, "helm-values", "list its output last in the chart's additionalValuesFiles"}
	case o.Object["resources"] != nil && (o.GetKind() == "Kustomization" || strings.HasPrefix(filepath.Base(path), "kustomization.")):
		r = recipe{"this is a kustomization", []string{"kubectl", "kustomize", folder}, asPatches, "list its output under patches"}
	case alone && o.Object != nil && o.GetKind() == "" && o.GetAPIVersion() == "" && o.Object["metadata"] == nil:
		r = recipe{"not a Kubernetes object: it may be a chart's values", []string{"helm", "template", "coredns", "CHART", "-f", path}, "helm-values", "give Helm its output after your own values"}
	}
	return r
}

func usesHelm(application unstructured.Unstructured) bool {
	spec, _ := application.Object["spec"].(map[string]any)
	sources, _ := spec["sources"].([]any)
	return slices.ContainsFunc(append(sources, spec["source"]), func(item any) bool {
		source, _ := item.(map[string]any)
		return source["chart"] != nil || source["helm"] != nil
	})
}
