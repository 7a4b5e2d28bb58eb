package manifest

import (
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const entryPoint = "/coredns"

func (p *patcher) image(found []CoreDNS) error {
	if p.Image == "" {
		return errors.New("name the image with --image")
	}
	var inheriting []workload
	for _, c := range found {
		if command := c.container().Command; len(command) > 0 && command[0] != entryPoint {
			return c.Workload.Errorf("its command is %q, and the image holds only %s", command[0], entryPoint)
		}
		container := c.containerFields()
		container["image"] = p.Image
		if strings.HasPrefix(p.Image, "localhost/") && c.container().ImagePullPolicy == corev1.PullAlways {
			container["imagePullPolicy"] = string(corev1.PullIfNotPresent) // no registry holds such an image
		}
		c.Workload.inTemplate("metadata", "annotations")[FormatAnnotation] = formatVersion
		if err := c.mount(p.hostMounts()); err != nil {
			return err
		}
		if pod := &c.Template.Spec; InheritsResolvers(pod) || pod.DNSPolicy == corev1.DNSNone {
			inheriting = append(inheriting, workload{c.Workload, c.Template})
		}
	}
	notes, err := pinAll(inheriting, p.Resolvers, p.clusterDNS(found))
	p.notes = append(p.notes, notes...)
	return err
}

// containerFields is the CoreDNS container, for editing. Decoding the template has checked its type.
func (c CoreDNS) containerFields() map[string]any {
	return c.Workload.inTemplate("spec")["containers"].([]any)[c.Container].(map[string]any)
}
