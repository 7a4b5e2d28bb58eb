package k3s

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/nodefs"
	"example.com/coredns-upstreams/internal/ctl/term"
)

const (
	// archivePrefix marks the archives that we have put on a node, and may remove. k3s imports what is in that folder.
	archivePrefix = "agent/images/upstreamsctl-image-"
	// dropInPrefix follows the name of k3s's configuration. It sorts last, because a later file's node-label would replace the list.
	dropInPrefix = ".d/zz-coredns-upstreams-image-"
)

func (f *fleet) reaches(clusterNode corev1.Node) bool {
	return slices.ContainsFunc(f.all(), func(n *node) bool { return f.nameOf(n) == clusterNode.Name })
}

// copySteps put the image on each node and then label it. They are not rolled back: a k3s that imports
// only when it starts needs the archive to stay. Without --image-archive, a new or rebuilt node gets that of another.
func (b *backend) copySteps(label string) (steps []install.Step, err error) {
	given, file := b.request.Archives, b.inDataDir(archivePrefix+strings.TrimPrefix(label, labelPrefix)+".tar")
	switch {
	case given != nil && file == "":
		return nil, errors.New("--image-archive finds agent/images from a --manifests-dir that ends in server/manifests")
	case label == "" || file == "":
		return nil, nil
	}
	var lacking []string
	for _, n := range b.all() {
		imports := b.Cluster == nil || cluster.ImportsArchives(b.nodeOf(n.Machine))
		switch read := b.archiveFor(n, file); {
		case imports && read != nil:
			steps = append(steps, install.Step{Name: "archive on " + n.String(), Take: func(ctx context.Context) error { return b.give(ctx, n, file, read) }})
		case imports && given != nil:
			return nil, fmt.Errorf("%s holds no archive for %s, which is %s", given.source, n, n.Machine.Hardware)
		default:
			lacking = append(lacking, n.String())
		}
	}
	labelled := func(clusterNode corev1.Node) bool { return clusterNode.Labels[label] == labelValue }
	if b.Cluster != nil && len(steps) == 0 && (given != nil || !slices.ContainsFunc(b.nodes, labelled)) {
		return nil, fmt.Errorf("no node would have the image. Give --image-archive, and with --agent a node that runs k3s's own containerd; "+
			"or load the archive on every node yourself, as with `docker load`, and give --image %s", b.spec.Options.Image)
	}
	for _, clusterNode := range b.nodes {
		if !b.reaches(clusterNode) && !labelled(clusterNode) {
			lacking = append(lacking, clusterNode.Name)
		}
	}
	if len(lacking) > 0 {
		b.Progress.Note("CoreDNS will not run on " + term.Some(lacking) + ", which will lack the archive; " +
			"--image-archive copies it to each server and --agent that runs k3s's own containerd")
	}
	return steps, nil
}

// archiveFor gives what reads the archive of a node's architecture, or nil if there is none.
func (b *backend) archiveFor(n *node, file string) func() ([]byte, error) {
	arch, given := architectures[n.Machine.Hardware], b.request.Archives
	if given != nil && given.byArch[arch] != "" {
		return func() ([]byte, error) { return os.ReadFile(given.byArch[arch]) }
	}
	for _, holder := range b.all() {
		if given == nil && architectures[holder.Machine.Hardware] == arch && holder.Stat(file) == nil {
			return func() ([]byte, error) { return holder.Read(file) }
		}
	}
	return nil
}

// give goes on where the label cannot be saved, as on a read-only /etc: the install works all the same.
func (b *backend) give(ctx context.Context, n *node, file string, read func() ([]byte, error)) error {
	if b.request.Archives != nil || n.Stat(file) != nil {
		content, err := read()
		if err == nil {
			err = n.Ensure(nodefs.Private, file, content)
		}
		if err != nil {
			return err
		}
	}
	clusterNode, label := b.nodeOf(n.Machine), b.spec.NodeLabel
	if err := n.saveLabel(cluster.K3sConfigOf(clusterNode), label); err != nil {
		b.Progress.Note(fmt.Sprintf("%v. If that node rejoins the cluster, CoreDNS cannot run on it, unless k3s has --node-label %s=%s", err, label, labelValue))
	}
	if clusterNode == nil {
		b.Progress.Note(fmt.Sprintf("CoreDNS will run only on nodes with the label %s=%s: k3s sets it at its next start, or set it with kubectl", label, labelValue))
	} else if clusterNode.Labels[label] != labelValue {
		return b.Cluster.SetMetadata(ctx, cluster.KindNode, clusterNode.Name, "labels", map[string]*string{label: new(labelValue)})
	}
	return nil
}

// saveLabel makes k3s set the label whenever it starts: a node that is deleted and rejoins, or is renamed, has no others.
func (n *node) saveLabel(config, label string) error {
	// The path is from the Node, which must not be able to point us at a folder such as /etc/cron.d.
	if !path.IsAbs(config) || !slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(path.Ext(config))) {
		return fmt.Errorf("%s: k3s's configuration, %q, is not a .yaml file with a full path", n, config)
	}
	// Without the plus it would replace the user's labels.
	text := fmt.Sprintf("# Written by upstreamsctl: this node holds CoreDNS's image.\nnode-label+:\n- %q\n", label+"="+labelValue)
	// Public, since `k3s kubectl` reads the configuration for every user.
	return n.Ensure(nodefs.Public, config+dropInPrefix+strings.TrimPrefix(label, labelPrefix)+".yaml", []byte(text))
}

// sweep removes the archives and labels that copySteps have left.
func (b *backend) sweep(ctx context.Context) error {
	archives := b.inDataDir(archivePrefix)
	if archives == "" {
		return nil
	}
	for _, n := range b.all() {
		if err := cmp.Or(n.RemovePrefixed(cluster.K3sConfigOf(b.nodeOf(n.Machine))+dropInPrefix), n.RemovePrefixed(archives)); err != nil {
			return err
		}
	}
	for _, node := range b.nodes {
		for label := range node.Labels {
			if !strings.HasPrefix(label, labelPrefix) {
				continue
			}
			if !b.reaches(node) {
				b.Progress.Note(fmt.Sprintf("the node %s keeps its archive and its label; to remove them, run this again with every --ssh, and with --agent", node.Name))
			} else if err := b.Cluster.SetMetadata(ctx, cluster.KindNode, node.Name, "labels", map[string]*string{label: nil}); err != nil {
				return err
			}
		}
	}
	return nil
}
