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

// recipe makes a patch for an input from which another tool renders CoreDNS's manifests.
type recipe struct {
	input  string   // what it is
	render []string // a word in capitals is for the user to fill in
	form   manifest.Form
	then   string // what to do with the output
}

// Redirect is the error for an input that only says how to render CoreDNS, and is nil for any other. It gives
// the command that makes the patch, with the flags of this one.
func Redirect(name string, input []byte, flags []string) error {
	file, err := yamltext.Parse(name, input)
	if err != nil {
		return nil //nolint:nilerr // the caller has that error already
	}
	for _, document := range file.Documents {
		fields, _ := document.Value.(map[string]any)
		r, known := recipeFor(name, unstructured.Unstructured{Object: fields}, len(file.Documents) == 1)
		if !known {
			continue
		}
		patch := []string{"upstreamsctl", "patch", "-o", string(r.form)}
		if r.form == manifest.AsPatches && !slices.ContainsFunc(flags, func(flag string) bool { return strings.HasPrefix(flag, "--step=") }) {
			patch = append(patch, "--step=image") // one commit must not change the Corefile too
		}
		return &yamltext.Error{File: name, Line: document.Line(), Cause: fmt.Sprintf("%s, and patch needs the manifests that it gives. Run this, and %s:\n  %s",
			r.input, r.then, shell.Pipe(shell.Join(r.render...), shell.Join(append(patch, flags...)...)))}
	}
	return nil
}

func recipeFor(path string, o unstructured.Unstructured, alone bool) (r recipe, known bool) {
	kind, name := o.GroupVersionKind().GroupKind().String(), o.GetName()
	namesCoreDNS := strings.Contains(fmt.Sprint(o.Object), "coredns")
	folder := filepath.Dir(path)
	if path == manifest.Stdin {
		path, folder = "FILE", "FOLDER"
	}
	switch {
	case kind == "Application.argoproj.io" && namesCoreDNS:
		r = recipe{"this is an Argo CD Application", []string{"argocd", "app", "manifests", name}, manifest.AsPatches, "add its output to the patches of the source's kustomization"}
		if usesHelm(o) {
			r.form, r.then = manifest.AsHelmValues, "merge its output into the source's helm.valuesObject, or into helm.values if you use that"
		}
	case kind == "HelmChartConfig.helm.cattle.io" && name == "rke2-coredns":
		r = recipe{"this is a HelmChartConfig", []string{"kubectl", "-n", "kube-system", "get", "deployment,configmap,service", "rke2-coredns-rke2-coredns", "-o", "yaml"},
			manifest.AsRKE2Config, "merge the valuesContent of its output into yours"}
	case strings.HasSuffix(kind, ".helm.cattle.io") && namesCoreDNS:
		r = recipe{"this is a " + o.GetKind(), []string{"helm", "get", "manifest", name, "-n", "NAMESPACE"}, manifest.AsHelmValues, "merge its output into valuesContent"}
	case o.Object["helmCharts"] != nil:
		r = recipe{"this is a kustomization", []string{"kustomize", "build", "--enable-helm", folder}, manifest.AsHelmValues, "list its output last in the chart's additionalValuesFiles"}
	case o.Object["resources"] != nil && (o.GetKind() == "Kustomization" || strings.HasPrefix(filepath.Base(path), "kustomization.")):
		r = recipe{"this is a kustomization", []string{"kubectl", "kustomize", folder}, manifest.AsPatches, "list its output under patches"}
	case alone && o.Object != nil && o.GetKind() == "" && o.GetAPIVersion() == "" && o.Object["metadata"] == nil:
		r = recipe{"not a Kubernetes object: it may be a chart's values", []string{"helm", "template", "coredns", "CHART", "-f", path}, manifest.AsHelmValues, "give Helm its output after your own values"}
	}
	return r, r.input != ""
}

func usesHelm(application unstructured.Unstructured) bool {
	spec, _ := application.Object["spec"].(map[string]any)
	sources, _ := spec["sources"].([]any)
	return slices.ContainsFunc(append(sources, spec["source"]), func(item any) bool {
		source, _ := item.(map[string]any)
		return source["chart"] != nil || source["helm"] != nil
	})
}
