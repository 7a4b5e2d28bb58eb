package chart

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/version"

	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/yamltext"
	"example.com/coredns-upstreams/internal/printable"
)

const nodeExporter = "prometheus-node-exporter"

var dnsPolicySince = version.MustParseSemantic("4.50.0")

// PinValues are the values that give a workload of the node-exporter chart, alone or as a subchart, the pinned spec.
// The source is the template's path, if known. The error says why there are none.
func PinValues(labels map[string]string, source string, template corev1.PodTemplateSpec, pinned *corev1.PodSpec) (map[string]any, error) {
	chartVersion, known := strings.CutPrefix(labels["helm.sh/chart"], nodeExporter+"-")
	if !known {
		return nil, errors.New("the values of its chart are not known")
	}
	if olderThan(chartVersion, dnsPolicySince) {
		return nil, fmt.Errorf("the chart %s has the value dnsPolicy only from %s", nodeExporter, dnsPolicySince)
	}
	config, err := runtime.DefaultUnstructuredConverter.ToUnstructured(pinned.DNSConfig)
	values := fields{"dnsPolicy": string(corev1.DNSNone), "dnsConfig": config}
	if err == nil && (manifest.Follows(pinned) || manifest.Follows(&template.Spec)) {
		values["extraHostVolumeMounts"], err = hostMountValues(pinned)
	}
	if err != nil {
		return nil, err
	}
	if source == "" && template.Labels["jobLabel"] == "node-exporter" { // as kube-prometheus-stack labels it
		return fields{nodeExporter: values}, nil
	}
	return underSubcharts(source, values), nil
}

// hostMountValues spells the pin's mount. The chart gives it only to its main container, and Helm replaces a list whole.
func hostMountValues(pinned *corev1.PodSpec) ([]any, error) {
	mounts := []any{}
	for _, volume := range pinned.Volumes {
		switch file := volume.HostPath; {
		case file == nil || slices.Contains([]string{"proc", "sys", "root"}, volume.Name): // the chart's own
		case volume.Name != manifest.FollowVolume:
			return nil, fmt.Errorf("values for the pin's mount could replace those for the volume %s", volume.Name)
		case len(pinned.Containers)+len(pinned.InitContainers) > 1:
			return nil, errors.New("the chart's values cannot give the pin's mount to every container")
		default:
			mounts = append(mounts, fields{
				"name": volume.Name, "hostPath": file.Path, "type": string(corev1.HostPathFileOrCreate), "mountPath": file.Path, "readOnly": true,
			})
		}
	}
	return mounts, nil
}

// PinnedValues spells the values for what pin has made of a chart's output. A comment names each other
// workload that pin has changed.
func PinnedValues(before, pinned *manifest.Stream) (string, error) {
	const instead = "use pin as a post-renderer instead"
	var text, comments string
	refusal := fmt.Errorf("%s: no workload comes from the chart %s; %s", before.Name(), nodeExporter, instead)
	for i, object := range pinned.Objects() {
		template, err := object.PodTemplate()
		if err != nil {
			return "", err
		}
		if template.Spec.DNSPolicy != corev1.DNSNone || template.Spec.DNSConfig == nil {
			continue
		}
		original, _ := before.Objects()[i].PodTemplate() // pin has read it, and keeps the order
		values, err := PinValues(object.GetLabels(), pinned.ChartSource(object), original, &template.Spec)
		switch {
		case err == nil && text != "":
			return "", object.Errorf("a release has one %s, and this is a second", nodeExporter)
		case err == nil:
			text = yamltext.Render(values)
		case !reflect.DeepEqual(original, template):
			refusal = object.Errorf("%v; %s", err, instead)
			comments += "# " + printable.Text(fmt.Sprintf("%s is not pinned: %v", object.Ref(), err)) + "\n"
		}
	}
	if text == "" {
		return "", refusal
	}
	return comments + text, nil
}
