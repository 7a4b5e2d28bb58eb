package pin

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/ctl/chart"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/shell"
	"example.com/coredns-upstreams/internal/ctl/yamltext"
)

// shortFile is where the cure for kubelet puts its three servers.
const shortFile = "/etc/kubelet-resolv.conf"

// Advice is a command to run, or YAML to put where the description says. In a command, a word in capitals
// is for the user to fill in.
type Advice struct {
	Description string `json:"description"`
	Command     string `json:"command,omitempty"`
	YAML        string `json:"yaml,omitempty"`
}

// keepThree is an awk program that keeps three nameservers, and all other lines. Those in last only fill places that are left.
const keepThree = `$1 != "nameserver" {print; next} index(" " last " ", " " $2 " ") {rest[++m] = $0; next} ++n <= 3; END {for (i = 1; i <= m && ++n <= 3; i++) print rest[i]}`

// kubeletCure ends the warning for all pods of some nodes. Each keeps its search domains, its options and three of
// its servers: first those that CoreDNS has not found unreachable.
func (inv *Inventory) kubeletCure(nodes []string) Advice {
	unreachable := map[string]bool{}
	for _, r := range inv.Replicas {
		own, _ := inv.OwnResolvers(r)
		for _, addr := range slices.Concat(own, r.Listed(false)) {
			if r.WhyUnreachable(addr) != "" {
				unreachable[addr.String()] = true
			}
		}
	}
	source := "FILE"
	if len(nodes) > 0 && !slices.ContainsFunc(nodes, func(node string) bool { return inv.KubeletFiles[node] != inv.KubeletFiles[nodes[0]] }) {
		source = cmp.Or(inv.KubeletFiles[nodes[0]], source)
	}
	return Advice{
		Description: "On each node that warns, as root, copy three working nameservers of the file that kubelet reads; " +
			"name the copy as its resolvConf (k3s and RKE2: resolv-conf), and restart kubelet",
		Command: shell.Rewrite(shortFile, shell.Join("awk", "-v", "last="+strings.Join(slices.Sorted(maps.Keys(unreachable)), " "), keepThree, source)),
	}
}

// byHand is advice that no command carries out. Its command shows the workload.
func (p *planner) byHand(s *subject, description string) Advice {
	return Advice{Description: description, Command: p.Target.Kubectl(s.Namespace, "get", s.Object(), "-o", "yaml")}
}

func (p *planner) renewPods(s *subject) Advice {
	return p.byHand(s, "Make its pods anew, unless a rollout is doing so. If a new pod waits for the old one's host port, delete the old one")
}

func (p *planner) run(description string, args ...string) Advice {
	return Advice{Description: description, Command: p.Target.Upstreamsctl(args...)}
}

// pinArgs make pin give a manifest the same pin.
func (p *planner) pinArgs() []string {
	args := []string{"pin"}
	add := func(flag string, values []string) {
		if len(values) > 0 {
			args = append(args, flag+"="+strings.Join(values, ","))
		}
	}
	add("--nameserver", p.list.Nameservers)
	add("--search", p.list.Searches)
	add("--option", p.options.Resolvers.Options)
	return args
}

// ownersChange says how the owner can make the pin: with the values of a known chart, or else in the pod's spec.
func (p *planner) ownersChange(s *subject, o owner, wanted *corev1.PodSpec) Advice {
	w, source := s.workload, ""
	release, _ := p.release(w) // without it, the advice has blanks
	if stream, object, err := findIn(release.Manifest, s); err == nil {
		source = stream.ChartSource(object)
	}
	values, _ := chart.PinValues(w.Labels, source, w.Template, wanted)
	if o.isHelm {
		return p.helmUpgrade(w, release, values)
	}
	if values != nil {
		return Advice{Description: "Add the pin's YAML to the chart's values in " + o.title, YAML: yamltext.Render(values)}
	}
	// The owner's own manifest has nothing of our earlier pin. The API server has checked both specs.
	fields, _ := manifest.PodPatch(s.unpinned, wanted)
	return Advice{Description: "Add the pin's YAML to the pod's spec, in the manifest, patch or settings of " + o.title, YAML: yamltext.Render(fields)}
}

// helmUpgrade keeps the release's chart version and values, so that it changes nothing else.
func (p *planner) helmUpgrade(w *cluster.Workload, r release, values map[string]any) Advice {
	command := []string{"helm", "upgrade", w.Annotations[cluster.HelmRelease], "CHART", "--version", cmp.Or(r.Chart.Metadata.Version, "VERSION"),
		"-n", releaseNamespace(w), "--reuse-values"}
	description := "Give Helm these values, and keep them with your own"
	for _, key := range slices.Sorted(maps.Keys(values)) {
		text, _ := json.Marshal(values[key]) // only strings
		command = append(command, "--set-json", key+"="+string(text))
	}
	if values == nil {
		description = "Let Helm run pin at this and every later upgrade, with the plugin of docs/helm.md"
		command = append(command, "--post-renderer", "coredns-upstreams")
		for _, arg := range p.pinArgs() {
			command = append(command, "--post-renderer-args="+arg)
		}
	}
	return Advice{Description: description, Command: shell.Join(append(command, p.Target.Flags("--kube-context")...)...)}
}
