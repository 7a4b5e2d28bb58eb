package k3s

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/nodefs"
)

// A node that is deleted and rejoins, or is renamed, has only the labels that k3s is started with. So each archive
// has a file in k3s's configuration that sets its label. k3s's uninstall script removes the two together.

// dropInPrefix sorts last, because a later file's node-label would replace the list.
const dropInPrefix = "zz-coredns-upstreams-image-"

func replacesLabels(config []byte) bool {
	var keys map[string]json.RawMessage
	_ = yaml.Unmarshal(config, &keys) // k3s itself reports a file that it cannot read
	_, found := keys["node-label"]
	return found
}

func isYAML(file string) bool {
	return slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(path.Ext(file)))
}

func dropInDir(node *corev1.Node) string { return cluster.K3sConfigOf(node) + ".d" }

func dropInName(label string) string {
	return dropInPrefix + strings.TrimPrefix(label, labelPrefix) + ".yaml"
}

// dropInText adds to the user's labels; without the plus it would replace them. Those of the command line add to both.
func dropInText(label string) string {
	return fmt.Sprintf("# Written by upstreamsctl: this node holds CoreDNS's image.\nnode-label+:\n- %q\n", label+"="+labelValue)
}

// saveLabel makes k3s set the label whenever it starts.
func (n *node) saveLabel(node *corev1.Node, label string) error {
	dir := dropInDir(node)
	// The path is from the Node, which must not be able to point us at a folder such as /etc/cron.d.
	if !path.IsAbs(dir) || !isYAML(cluster.K3sConfigOf(node)) {
		return fmt.Errorf("%s: k3s's configuration, %q, is not a .yaml file with a full path", n, cluster.K3sConfigOf(node))
	}
	// Public, since `k3s kubectl` reads the configuration for every user.
	if err := n.Ensure(nodefs.Public, path.Join(dir, dropInName(label)), []byte(dropInText(label))); err != nil {
		return err
	}
	return n.checkLabelSaved(node, label)
}

// checkLabelSaved says why k3s would start without the label.
func (n *node) checkLabelSaved(node *corev1.Node, label string) error {
	dir := dropInDir(node)
	names, err := n.ListPrefixed(dir, "")
	if err != nil {
		return err
	}
	if !slices.Contains(names, dropInName(label)) {
		return fmt.Errorf("%s: %s is missing", n, path.Join(dir, dropInName(label)))
	}
	for _, name := range names {
		if name <= dropInName(label) || !isYAML(name) {
			continue
		}
		if content, _ := n.Read(path.Join(dir, name)); replacesLabels(content) {
			return fmt.Errorf("%s: %s replaces the list of labels, as it says node-label and not node-label+", n, path.Join(dir, name))
		}
	}
	return nil
}

// labelRisk says what follows if a label is not saved, for a cause that may be nil.
func labelRisk(cause error, node *corev1.Node, label string) []string {
	if cause == nil || slices.Contains(cluster.K3sFlagsOf(node).Values("node-label"), label+"="+labelValue) {
		return nil
	}
	return []string{fmt.Sprintf("%v. If that node rejoins the cluster, CoreDNS cannot run on it, unless k3s has --node-label %s=%s", cause, label, labelValue)}
}

// labelProblems is empty if a node that holds the archive has its label, and will have it after it rejoins.
func (n *node) labelProblems(node *corev1.Node, label string) []string {
	if node != nil && node.Labels[label] != labelValue {
		return []string{fmt.Sprintf("%s holds the image but lacks the label %s, so CoreDNS cannot run there", n, label)}
	}
	return labelRisk(n.checkLabelSaved(node, label), node, label)
}
