package patch

import (
	"errors"
	"fmt"

	"example.com/coredns-upstreams/internal/ctl/manifest"
)

// recipes stop a kustomization after image, since one commit must not change the Corefile too.
const recipes = `If another tool renders CoreDNS from this input, patch what it renders. Fill in the words in capitals.
For Flux's HelmRelease, leave out -o. It must name the chart coredns, or come with the object that its chartRef names.
For a chart's values, a HelmChart or a kustomization's helmCharts, add the output to the values, last:
  helm template coredns CHART -f VALUES | upstreamsctl patch FLAGS -o helm-values
  kustomize build --enable-helm FOLDER | upstreamsctl patch FLAGS -o helm-values
For an Argo CD Application of the chart, merge the output into helm.valuesObject:
  argocd app manifests NAME | upstreamsctl patch FLAGS -o helm-values
For RKE2's HelmChartConfig, merge the output into yours:
  kubectl -n kube-system get deployment,configmap,service rke2-coredns-rke2-coredns -o yaml | upstreamsctl patch FLAGS -o rke2
For any other kustomization, also behind an Application, list the output under patches:
  kubectl kustomize FOLDER | upstreamsctl patch FLAGS -o strategic --step image`

// Redirect adds the commands that make a patch to the error for an input that holds no CoreDNS.
func Redirect(err error) error {
	if errors.Is(err, manifest.ErrNoCoreDNS) || errors.Is(err, manifest.ErrNoObject) {
		return fmt.Errorf("%w\n%s", err, recipes)
	}
	return err
}
