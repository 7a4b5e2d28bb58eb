package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/corefile"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

func checkCorefile(s facts) (findings []Finding) {
	for _, instance := range s.DNS.Instances {
		finding := Finding{
			Object: configMapOf(instance),
			Cost:   "No new pod can start. DNS ends when the pods that run now restart.",
			Fixes:  []Fix{byKubectl(instance, "Fix the Corefile", s.kubectl("edit", configMapOf(instance)))},
		}
		switch file, err := corefile.Parse(instance.Corefile); {
		case err != nil:
			finding.Problem = err.Error() + "."
		case instance.Applied(manifest.Plugin) && !s.hasPlugin(instance):
			container := instance.Template.Spec.Containers[instance.Container].Name
			finding.Object = instance.Live.String()
			finding.Problem = fmt.Sprintf("Its Corefile uses upstreams, which the image %s lacks.", instance.Image())
			finding.Fixes = []Fix{byKubectl(instance, "Put the image with upstreams back", s.kubectl("set", "image", finding.Object, container+"=IMAGE"))}
		default:
			complaint := cmp.Or(s.parseComplaint(instance), s.refusedDirective(instance, file))
			if complaint == "" {
				continue
			}
			finding.Problem = "CoreDNS refuses the Corefile: " + complaint
		}
		findings = append(findings, finding)
	}
	return findings
}

// parseComplaint is what a pod of the template's image said about the Corefile as it crashed.
func (s facts) parseComplaint(instance cluster.Instance) string {
	for _, r := range s.ReplicasOf(instance) {
		if r.Instance.Image() == instance.Image() && strings.Contains(r.Trouble.Reason, "Error during parsing") {
			return r.Trouble.Reason
		}
	}
	return ""
}

// hasPlugin asks the pods of the template's image, and goes by its name only when they cannot tell.
func (s facts) hasPlugin(instance cluster.Instance) bool {
	for _, r := range s.Replicas {
		if r.Instance.Image() == instance.Image() && (r.Err == nil || showsPlugin(r)) {
			return showsPlugin(r)
		}
	}
	if instance.HasStockName() || strings.Contains(s.parseComplaint(instance), "Unknown directive 'upstreams'") {
		return false
	}
	return strings.Contains(instance.Image(), "upstreams") || instance.HasAutoTag() || instance.Patched()
}

// showsPlugin also counts a pod that cannot be asked, and got ready on a Corefile of the step plugin.
func showsPlugin(r snapshot.Replica) bool {
	return r.Version != "" || len(r.Zones) > 0 || r.Err != nil && cluster.PodReady(r.Pod) && r.Pod.Annotations[manifest.ChecksumAnnotation] != ""
}

// refusedDirective finds a misspelt name while the pods still run the Corefile from before it. It takes a
// refused reload too, since an image may have plugins of its own.
func (s facts) refusedDirective(instance cluster.Instance, file *corefile.File) string {
	for _, r := range s.ReplicasOf(instance) {
		for _, word := range file.Unknown() {
			if r.Instance.Image() == instance.Image() && r.FailedReloads > 0 && !slices.Contains(r.Plugins, word.Text) {
				return fmt.Sprintf("line %d: it knows no directive %q, and still runs the Corefile from before.", word.Line, word.Text)
			}
		}
	}
	return ""
}
