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

// KubeletCure ends the warning for all pods of some nodes. Each keeps its search domains, its options and three of
// its servers: first those that CoreDNS has not found unreachable.
func (inv *Inventory) KubeletCure(nodes []string) Advice {
	unreachable := map[string]bool{}
	for _, r := range inv.Replicas {
		own, _ := inv.OwnResolvers(r)
		for _, addr := range slices.Concat(own, r.Listed(false)) {
			if r.WhyUnreachable(addr) != "" {
				unreachable[addr.String()] = true
			}
		}
	}
	files := map[string]bool{}
	for _, node := range nodes {
		if file := inv.KubeletFiles[node]; file != "" {
			files[file] = true
		}
	}
	source, which := "FILE", " (FILE is its resolvConf today)"
	if len(files) == 1 {
		source, which = sortedKeys(files)[0], ""
	}
	return Advice{
		Description: "On each node that warns, as root, copy three working nameservers of kubelet's file" + which +
			"; name the copy as its resolvConf (k3s and RKE2: resolv-conf), and restart kubelet",
		Command: shell.Rewrite(shortFile, shell.Join("awk", "-v", "last="+strings.Join(sortedKeys(unreachable), " "), keepThree, source)),
	}
}

func (p *planner) kubeletCure(s *subject) Advice { return p.KubeletCure(s.warnedNodes()) }

func (p *planner) shortenSearch(s *subject) Advice {
	return Advice{
		Description: "On each such node, shorten the search line of the file that kubelet reads, which this shows as resolvConf",
		Command:     p.Target.Kubectl(p.Target.Namespace, "get", "--raw", "/api/v1/nodes/"+s.warned[0].Spec.NodeName+"/proxy/configz"),
	}
}

func (p *planner) shortenOwn(s *subject) Advice {
	return Advice{
		Description: "Shorten the nameservers of its dnsConfig to two, in the manifest that it comes from",
		Command:     p.Target.Kubectl(s.Namespace, "get", s.Object(), "-o", "yaml"),
	}
}

func (p *planner) renewPods(s *subject) Advice {
	if held := s.workload.Held(); held != "" {
		return Advice{Description: "Make its pods anew when it suits you, since " + held, Command: p.Target.Kubectl(s.Namespace, "describe", s.Object())}
	}
	if s.workload.Kind == cluster.KindCronJob {
		return Advice{Description: "Wait for its present job to end", Command: p.Target.Kubectl(s.Namespace, "get", "jobs")}
	}
	return Advice{Description: "Wait for its rollout. If a new pod stays Pending because the old one holds its host port, delete the old one", Command: p.Target.Kubectl(s.Namespace, "rollout", "status", s.Object())}
}

func (p *planner) chooseYourself(workload string) Advice {
	return Advice{
		Description: "Pin resolvers that all of its nodes reach, and that know the names it needs",
		Command:     p.Target.Upstreamsctl("pin", "--workload", workload, "--nameserver", "ADDRESS"),
	}
}

func (p *planner) pinManifest() Advice {
	return Advice{
		Description: "Pin the manifest that the pod comes from, and make the pod anew",
		Command:     shell.Join(slices.Concat([]string{"upstreamsctl", "pin"}, p.pinFlags(), []string{"FILE"})...),
	}
}

// pinFlags make pin give the same list to a manifest.
func (p *planner) pinFlags() []string {
	config := p.list
	if len(config.Nameservers) == 0 {
		return nil
	}
	flags := []string{"--nameserver=" + strings.Join(config.Nameservers, ",")}
	for _, addr := range p.clusterDNS() {
		if slices.Contains(config.Nameservers, addr.String()) {
			flags = append(flags, "--cluster-dns="+addr.String())
		}
	}
	for _, domain := range config.Searches {
		flags = append(flags, "--search="+domain)
	}
	for _, option := range config.Options {
		if flags = append(flags, "--option="+option.Name); option.Value != nil {
			flags[len(flags)-1] += ":" + *option.Value
		}
	}
	return flags
}

// ownersChange says how the owner can make the pin.
func (p *planner) ownersChange(s *subject, o owner, wanted *corev1.PodSpec) []Advice {
	w, source := s.workload, ""
	if o.release != nil {
		if stream, object, err := findIn(o.release.Manifest, s); err == nil {
			source = stream.ChartSource(object)
		}
	}
	values, noValues := chart.PinValues(w.Labels, source, w.Template, wanted)
	// The owner's own manifest has nothing of our earlier pin. The API server has checked both specs.
	fields, _ := manifest.PodPatch(s.unpinned(), wanted)
	patch := nested(podSpecPath(w.Kind), fields)
	apiVersion, kind := w.Object.GetObjectKind().GroupVersionKind().ToAPIVersionAndKind()
	maps.Copy(patch, map[string]any{"apiVersion": apiVersion, "kind": kind, "metadata": map[string]any{"name": w.Name}})
	patches := map[string]any{"patches": []any{map[string]any{
		"target": map[string]any{"kind": kind, "name": w.Name}, "patch": yamltext.Render(patch),
	}}}
	add := func(where string, text map[string]any, path ...string) Advice {
		return Advice{Description: "Add this to " + where, YAML: yamltext.Render(nested(path, text))}
	}
	switch {
	case o.tool == helm:
		return []Advice{p.helmUpgrade(s, o, values)}
	case o.tool == fluxHelm && noValues == nil:
		return []Advice{add(o.title, values, "spec", "values")}
	case o.tool == fluxHelm:
		return []Advice{add(o.title, map[string]any{"postRenderers": []any{map[string]any{"kustomize": patches}}}, "spec")}
	case o.tool == fluxKustomize:
		return []Advice{add(o.title, patches, "spec")}
	case o.tool == argoCD && noValues == nil:
		return []Advice{add(o.title, values, "spec", "source", "helm", "valuesObject")}
	case o.tool == operator:
		return []Advice{p.kubeletCure(s), add("the pod's settings in "+o.title+", if it takes them", fields)}
	default:
		return []Advice{add("the pod's spec in the manifest or the chart's values from which "+o.title+" makes it", fields), p.kubeletCure(s)}
	}
}

// helmUpgrade keeps the release's chart version and values, so that it changes nothing else.
func (p *planner) helmUpgrade(s *subject, o owner, values map[string]any) Advice {
	name, version := "its chart", "VERSION"
	if o.release != nil {
		name, version = o.release.Chart.Metadata.Name, o.release.Chart.Metadata.Version
	}
	command := slices.Concat([]string{"helm", "upgrade", s.workload.Annotations[cluster.HelmRelease], "CHART", "--version", version,
		"-n", cmp.Or(s.workload.Annotations[helmNamespace], s.Namespace), "--reuse-values"}, p.Target.Flags("--kube-context"))
	if values != nil {
		for _, key := range sortedKeys(values) {
			text, _ := json.Marshal(values[key]) // only strings
			command = append(command, "--set-json", key+"="+string(text))
		}
		return Advice{
			Description: "Give Helm these values, and keep them with your own; CHART is where you get " + name,
			Command:     shell.Join(command...),
		}
	}
	command = append(command, "--post-renderer", "coredns-upstreams")
	for _, arg := range append([]string{"pin"}, p.pinFlags()...) {
		command = append(command, "--post-renderer-args="+arg)
	}
	return Advice{
		Description: "Let Helm run pin at this and every later upgrade, with the plugin of docs/helm.md; CHART is where you get " + name,
		Command:     shell.Join(command...),
	}
}

func nested(path []string, fields map[string]any) map[string]any {
	for _, key := range slices.Backward(path) {
		fields = map[string]any{key: fields}
	}
	return fields
}
