package manifest

import (
	"errors"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"example.com/coredns-upstreams/internal/corefile"
)

// EntryPoint is the image's CoreDNS.
const EntryPoint = "/coredns"

// IsLocalImage reports whether no registry holds an image.
func IsLocalImage(image string) bool { return strings.HasPrefix(image, "localhost/") }

func (p *patcher) image(found []CoreDNS) error {
	if p.Image == "" {
		return errors.New("name the image with --image")
	}
	var inheriting []workload
	clusterDNS, given := p.clusterDNS(found), p.given(found)
	for _, c := range found {
		if slices.ContainsFunc(c.Template.Spec.Containers[c.Container+1:], c.sharesCorefile) {
			return c.Workload.Errorf("two of its containers run CoreDNS on one Corefile, and only one can be patched")
		}
		p.noteMissingCapability(c)
		p.noteOtherResolvers(c)
		if err := p.setImage(c); err != nil {
			return err
		}
		if err := p.followNode(c, given); err != nil {
			return err
		}
		if len(clusterDNS) == 0 && !c.ReplacesForward() && !c.Applied(Plugin) {
			p.notef(c.Workload, "the input has no clusterIP for it, so its Service is not excluded; name it with --cluster-dns if the nodes list it")
		}
		if c.container().ReadinessProbe == nil {
			p.notef(c.Workload, "it has no readiness probe, so a rollout does not wait until the new pod answers")
		}
		if p.NoMounts && !p.Resolvers.Given() {
			continue // a pin would be all that it has, on every node
		}
		if pod := &c.Template.Spec; InheritsResolvers(pod) || pod.DNSPolicy == corev1.DNSNone {
			inheriting = append(inheriting, workload{c.Workload, c.Template})
		}
	}
	notes, err := pinAll(inheriting, p.Resolvers, clusterDNS)
	p.notes = append(p.notes, notes...)
	return err
}

func (p *patcher) setImage(c CoreDNS) error {
	container := c.containerFields()
	container["image"] = p.Image
	if IsLocalImage(p.Image) && c.container().ImagePullPolicy == corev1.PullAlways {
		container["imagePullPolicy"] = string(corev1.PullIfNotPresent)
	}
	c.Workload.inTemplate("metadata", "annotations")[FormatAnnotation] = formatVersion

	if command := c.container().Command; len(command) > 0 && path.Base(command[0]) == path.Base(EntryPoint) {
		container["command"].([]any)[0] = EntryPoint
		c.Template = *c.Template.DeepCopy()
		c.Template.Spec.Containers[c.Container].Command[0] = EntryPoint
	}
	overlaid, err := p.overlaid(c)
	if err != nil {
		return err
	}
	if command := overlaid.container().Command; len(command) > 0 && command[0] != EntryPoint {
		return c.Workload.Errorf("its command is %q, and the image holds only %s; an --overlay can set that", command[0], EntryPoint)
	}
	return nil
}

// followNode gives the pod the variables and the mounts. A finished install that keeps its image gets
// only what the flags ask for: the image of an earlier version would use none of the newer defaults.
func (p *patcher) followNode(c CoreDNS, given settings) error {
	unchanged := c.container().Image == p.Image && c.Applied(Image) && c.Applied(Plugin)
	converts := !unchanged || c.ReplacesForward()
	p.noteImportedForwards(c, converts)
	annotations := c.Workload.inTemplate("metadata", "annotations")
	if p.NoMounts {
		if c.SeesNodeFiles() {
			return c.Workload.Errorf("it mounts the nodes' resolver files already; for --no-mounts, uninstall first")
		}
		annotations[MountsAnnotation] = noMounts
		p.setEnvironment(c, given)
		return nil
	}
	delete(annotations, MountsAnnotation)
	if !p.runsUpstreams(c) && !c.SeesNodeFiles() {
		p.notef(c.Workload, "no forward of the input can become upstreams, so the nodes' files are not mounted")
		p.setEnvironment(c, settings{exclude: given.exclude, failover: given.failover}) // for an imported file that is not in the input
		return nil
	}
	if converts {
		p.setEnvironment(c, given)
	}
	if len(c.settingsInEnvironment().with(c.settingsInCorefile()).with(given).files) == 0 && !c.Applied(Image) {
		p.etcLeads = true
	}
	if err := p.chooseAgentUse(c); err != nil {
		return err
	}
	return c.mount(p.hostMounts(c, unchanged && !c.WithoutMounts()))
}

// runsUpstreams looks at the Corefile as its overlay will leave it.
func (p *patcher) runsUpstreams(c CoreDNS) bool {
	for _, patch := range p.patches {
		if text, ok, _ := unstructured.NestedString(patch.Object, "data", c.Key); ok && c.ConfigMap.Ref().Matches(patch.Ref()) {
			c.Corefile = text
		}
	}
	return c.CanRunUpstreams()
}

// CanRunUpstreams reports whether our image finds upstreams, or a forward to replace, in the Corefile or in what it imports.
func (c CoreDNS) CanRunUpstreams() bool {
	_, err := corefile.Parse(c.Corefile)
	return err != nil || c.runs(func(l line) bool { return l.isUpstreams() || l.Replaced })
}

func (c CoreDNS) sharesCorefile(other corev1.Container) bool {
	name, key, _ := ConfigMapKey(&c.Template.Spec, other)
	return runsCoreDNS(other) && name == c.ConfigMap.GetName() && key == c.Key
}

// noteOtherResolvers knows a forward whose /etc/resolv.conf was not the node's. After this step,
// nothing tells the user's own dnsConfig from our pin.
func (p *patcher) noteOtherResolvers(c CoreDNS) {
	if InheritsResolvers(&c.Template.Spec) || c.Template.Annotations[FormatAnnotation] != "" {
		return
	}
	file, err := corefile.Parse(c.Corefile)
	if err != nil {
		return
	}
	switch forwards, _ := file.Convertible(); {
	case len(forwards) == 0:
	case c.Template.Spec.DNSPolicy == corev1.DNSNone:
		p.notef(c.Workload, "it forwarded to the nameservers of its dnsConfig; upstreams asks the node's resolvers first")
	default:
		p.notef(c.Workload, "by its dnsPolicy it forwarded to the cluster's DNS; upstreams asks the node's resolvers instead")
	}
}

// noteMissingCapability knows a pod that only an older image, without the file capability, could start in.
func (p *patcher) noteMissingCapability(c CoreDNS) {
	security := c.container().SecurityContext
	if security == nil || security.Capabilities == nil {
		return
	}
	coversBinding := func(name corev1.Capability) bool {
		upper := strings.TrimPrefix(strings.ToUpper(string(name)), "CAP_")
		return upper == "ALL" || upper == "NET_BIND_SERVICE"
	}
	if slices.ContainsFunc(security.Capabilities.Drop, coversBinding) && !slices.ContainsFunc(security.Capabilities.Add, coversBinding) {
		p.notef(c.Workload, "it drops the capability NET_BIND_SERVICE, without which the image does not start on any port; add it")
	}
}

// containerFields is the CoreDNS container, for editing. Decoding the template has checked its type.
func (c CoreDNS) containerFields() map[string]any {
	return c.Workload.inTemplate("spec")["containers"].([]any)[c.Container].(map[string]any)
}
