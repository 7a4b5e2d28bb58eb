package manifest

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// EntryPoint is the image's CoreDNS.
const EntryPoint = "/coredns"

// IsLocalImage reports whether no registry holds an image.
func IsLocalImage(image string) bool { return strings.HasPrefix(image, "localhost/") }

func (p *patcher) image(c *CoreDNS) error {
	if p.Image == "" {
		return errors.New("name the image with --image")
	}
	pod := &c.Template.Spec
	if slices.ContainsFunc(pod.Containers[c.Container+1:], c.sharesCorefile) {
		return c.Workload.Errorf("two of its containers run CoreDNS on one Corefile, and only one can be patched")
	}
	p.reviewPod(*c)
	if err := p.followNode(c); err != nil {
		return err
	}
	if err := p.setImage(c); err != nil {
		return err
	}
	// Without mounts, a pin would be all that it has, on every node.
	if p.NoMounts && !p.Resolvers.Given() || !InheritsResolvers(pod) && pod.DNSPolicy != corev1.DNSNone {
		return nil
	}
	return p.pinList(c.Workload, pod)
}

// reviewPod notes what would keep the image from starting, or from working as before.
func (p *patcher) reviewPod(c CoreDNS) {
	if dropsBinding(c.container().SecurityContext) {
		p.notef(c.Workload, "it drops the capability NET_BIND_SERVICE, without which the image does not start on any port; add it")
	}
	if c.container().ReadinessProbe == nil {
		p.notef(c.Workload, "it has no readiness probe, so a rollout does not wait until the new pod answers")
	}
	if len(p.ClusterDNS) == 0 && !c.ReplacesForward() && !c.Applied(Plugin) {
		p.notef(c.Workload, "the input has no clusterIP for it, so its Service is not excluded; name it with --cluster-dns if the nodes list it")
	}
	// After this step, nothing tells the user's own dnsConfig from our pin.
	if !InheritsResolvers(&c.Template.Spec) && c.Template.Annotations[FormatAnnotation] == "" && c.runs(func(l line) bool { return l.Replaced }) {
		p.notef(c.Workload, "by its dnsPolicy it forwarded to the cluster's DNS or to its own nameservers; upstreams asks the node's resolvers first")
	}
}

func dropsBinding(security *corev1.SecurityContext) bool {
	coversBinding := func(name corev1.Capability) bool {
		upper := strings.TrimPrefix(strings.ToUpper(string(name)), "CAP_")
		return upper == "ALL" || upper == "NET_BIND_SERVICE"
	}
	return security != nil && security.Capabilities != nil &&
		slices.ContainsFunc(security.Capabilities.Drop, coversBinding) && !slices.ContainsFunc(security.Capabilities.Add, coversBinding)
}

func (p *patcher) setImage(c *CoreDNS) error {
	container := c.container()
	container.Image = p.Image
	if IsLocalImage(p.Image) && container.ImagePullPolicy == corev1.PullAlways {
		container.ImagePullPolicy = corev1.PullIfNotPresent
	}
	if len(container.Command) > 0 && path.Base(container.Command[0]) == path.Base(EntryPoint) {
		container.Command[0] = EntryPoint
	}
	metav1.SetMetaDataAnnotation(&c.Template.ObjectMeta, FormatAnnotation, formatVersion)
	overlaid, err := p.overlaid(*c)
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
func (p *patcher) followNode(c *CoreDNS) error {
	container, given, mounts := c.container(), p.settings(), p.hostMounts(defaultMounts, p.RankedFiles())
	following := c.Applied(Image)
	finished := following && container.Image == p.Image && c.Applied(Plugin)
	if finished && !c.WithoutMounts() {
		mounts = p.hostMounts(nil, where(p.RankedFiles(), func(file string) bool { return !container.sees(file) }))
	}
	if !c.ReplacesForward() { // the directive's settings are to hold for the forwards of imported files too
		given = c.settingsInCorefile().with(given)
	}
	delete(c.Template.Annotations, MountsAnnotation)
	switch {
	case p.NoMounts && c.SeesNodeFiles():
		return c.Workload.Errorf("it mounts the nodes' resolver files already; for --no-mounts, uninstall first")
	case p.NoMounts:
		metav1.SetMetaDataAnnotation(&c.Template.ObjectMeta, MountsAnnotation, noMounts)
		p.replaceForward(container, given)
		return nil
	case !c.CanRunUpstreams() && !p.OverlaysConfigMap() && !c.SeesNodeFiles():
		p.notef(c.Workload, "no forward of the input can become upstreams, so the nodes' files are not mounted")
		given.files = nil
		p.replaceForward(container, given) // for an imported file that is not in the input
		return nil
	case !finished || c.ReplacesForward():
		p.replaceForward(container, given)
	}
	if !following && len(container.settings().with(c.settingsInCorefile()).files) == 0 {
		p.etcLeads = true
	}
	return cmp.Or(p.chooseAgentUse(container), container.mount(mounts))
}

func (c CoreDNS) sharesCorefile(other corev1.Container) bool {
	name, key, _ := ConfigMapKey(&c.Template.Spec, other)
	return runsCoreDNS(other) && name == c.ConfigMap.GetName() && key == c.Key
}
