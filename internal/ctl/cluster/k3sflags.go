package cluster

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// k3s puts its flags on its Node at every start, those from its configuration files too.
const (
	argsAnnotation = "k3s.io/node-args"
	envAnnotation  = "k3s.io/node-env"

	defaultConfig = "/etc/rancher/k3s/config.yaml"
)

// ImageLabelPrefix is followed by a version. The label is on the nodes to which k3s install has copied that image.
const ImageLabelPrefix = "coredns-upstreams/image-"

// IsServer leaves out a k3s node that runs only etcd: it applies no manifests.
func IsServer(node corev1.Node) bool {
	_, controlPlane := node.Labels["node-role.kubernetes.io/control-plane"]
	return controlPlane
}

// K3sFlags is k3s's command line. It is nil where it is not known.
type K3sFlags []string

// K3sFlagsOf reads them from a Node, which may be nil.
func K3sFlagsOf(node *corev1.Node) (flags K3sFlags) {
	if node == nil || json.Unmarshal([]byte(node.Annotations[argsAnnotation]), &flags) != nil {
		return nil
	}
	return flags
}

// values lists what a flag was given each time, under any of its names. A switch has an empty value, or true or false.
func (f K3sFlags) values(names ...string) (values []string) {
	for i, word := range f {
		name, value, joined := strings.Cut(strings.TrimLeft(word, "-"), "=")
		if !strings.HasPrefix(word, "-") || !slices.Contains(names, name) {
			continue
		}
		if !joined && i+1 < len(f) && !strings.HasPrefix(f[i+1], "-") {
			value = f[i+1]
		}
		values = append(values, value)
	}
	return values
}

// last is the value that counts, of a flag that is not a list.
func (f K3sFlags) last(names ...string) string {
	values := append([]string{""}, f.values(names...)...)
	return values[len(values)-1]
}

// Disables reports whether --disable names an add-on.
func (f K3sFlags) Disables(addOn string) bool {
	items := strings.Split(strings.Join(f.values("disable"), ","), ",")
	return slices.ContainsFunc(items, func(item string) bool { return strings.TrimSpace(item) == addOn })
}

// ImportsArchives reports whether there is a node, and it runs k3s's own containerd.
func ImportsArchives(node *corev1.Node) bool {
	flags := K3sFlagsOf(node)
	docker := flags.values("docker") != nil && flags.last("docker") != "false"
	return node != nil && !docker && flags.last("container-runtime-endpoint") == ""
}

// K3sConfigOf is the node's configuration file, which need not exist.
func K3sConfigOf(node *corev1.Node) string {
	var env map[string]string
	if node != nil {
		_ = json.Unmarshal([]byte(node.Annotations[envAnnotation]), &env) // then there is none
	}
	return cmp.Or(env["K3S_CONFIG_FILE"], K3sFlagsOf(node).last("config", "c"), defaultConfig)
}
