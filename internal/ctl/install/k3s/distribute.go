package k3s

import (
	"bytes"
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

// imagesDir is where k3s looks for archives.
func imagesDir(manifestsDir string) (string, bool) {
	dir, ok := dataDir(manifestsDir)
	return path.Join(dir, "agent/images"), ok
}

func archiveFor(label string) string {
	return copyPrefix + strings.TrimPrefix(label, labelPrefix) + ".tar"
}

// holdsArchive reports whether the image that a label stands for was put on the node.
func (n *node) holdsArchive(manifestsDir, label string) bool {
	dir, ok := imagesDir(manifestsDir)
	if !ok || label == "" {
		return false
	}
	names, _ := n.ListPrefixed(dir, archiveFor(label))
	return slices.Contains(names, archiveFor(label))
}

// copySteps put the image on each node and then label it. They are not rolled back: a k3s that imports
// only when it starts needs the archive to stay. Without archives they go by those that nodes hold already.
func (b *backend) copySteps(archives *Archives, label string) (steps []install.Step, err error) {
	if archives == nil {
		return b.spreadSteps(label)
	}
	dir, ok := imagesDir(b.dir)
	if !ok {
		return nil, errors.New("--image-archive finds agent/images from a --manifests-dir that ends in server/manifests")
	}
	var leftOut []string
	for _, n := range b.nodes() {
		if reason := b.whyNoArchive(n); reason != "" {
			leftOut = append(leftOut, reason)
			continue
		}
		file := archives.byArch[architectures[n.machine.Hardware]]
		if file == "" {
			return nil, fmt.Errorf("%s holds no archive for %s, which is %s", archives.source, n, n.machine.Hardware)
		}
		steps = append(steps, install.Step{Name: "archive to " + n.String(), Take: func(ctx context.Context) error {
			content, err := os.ReadFile(file)
			if err != nil {
				return err
			}
			return b.give(ctx, n, path.Join(dir, archiveFor(label)), content, label)
		}})
	}
	if len(steps) == 0 {
		return nil, fmt.Errorf("no node would have the image: %s. Name a node that runs k3s's own containerd with --agent; "+
			"or load the archive on every node yourself, as with `docker load`, and give --image %s", strings.Join(leftOut, "; "), archives.image)
	}
	for _, reason := range leftOut {
		b.Progress.Note(reason + "; it gets no archive, and CoreDNS will not run there")
	}
	if others := b.nodesWithout(label); len(others) > 0 {
		b.Progress.Note("CoreDNS will not run on " + term.Some(others) + ", which will lack the archive; to change that, give --agent for each")
	}
	if b.Cluster == nil {
		b.Progress.Note(fmt.Sprintf("CoreDNS will run only on nodes with the label %s=%s: k3s sets it at its next start, or set it with kubectl", label, labelValue))
	} else {
		b.Progress.Note("a k3s from before January 2025 imports archives only when it starts; if the image is not found, restart k3s and run this again")
	}
	return steps, nil
}

// nodesWithout names the cluster's nodes that this command does not reach, and that lack the image.
func (b *backend) nodesWithout(label string) (names []string) {
	reached := map[string]bool{}
	for _, n := range b.nodes() {
		if clusterNode := nodeOf(b.clusterNodes, n.machine); clusterNode != nil {
			reached[clusterNode.Name] = true
		}
	}
	for _, clusterNode := range b.clusterNodes {
		if !reached[clusterNode.Name] && clusterNode.Labels[label] != labelValue {
			names = append(names, clusterNode.Name)
		}
	}
	return names
}

func (b *backend) whyNoArchive(n *node) string {
	clusterNode := nodeOf(b.clusterNodes, n.machine)
	if clusterNode == nil && b.Cluster != nil {
		return fmt.Sprintf("%s (%s) is no node of the cluster, as with --disable-agent", n, n.machine.Hostname)
	}
	if flag := cluster.K3sOwnRuntimeFlag(clusterNode); flag != "" {
		return fmt.Sprintf("%s runs k3s with %s, and so imports no archives", n, flag)
	}
	return ""
}

// spreadSteps give a new or rebuilt node the archive of another, and fix a label that is lost or was never saved.
func (b *backend) spreadSteps(label string) (steps []install.Step, err error) {
	dir, known := imagesDir(b.dir)
	if label == "" || !known {
		return nil, nil
	}
	file, usable := path.Join(dir, archiveFor(label)), slices.DeleteFunc(b.nodes(), func(n *node) bool { return b.whyNoArchive(n) != "" })
	holders := slices.DeleteFunc(slices.Clone(usable), func(n *node) bool { return !n.holdsArchive(b.dir, label) })
	for _, n := range usable {
		i := slices.IndexFunc(holders, func(other *node) bool {
			return architectures[other.machine.Hardware] == architectures[n.machine.Hardware]
		})
		switch {
		case slices.Contains(holders, n):
			if n.labelProblem(nodeOf(b.clusterNodes, n.machine), label) != "" {
				steps = append(steps, install.Step{Name: "label " + n.String(), Take: func(ctx context.Context) error { return b.label(ctx, n, label) }})
			}
		case i >= 0:
			steps = append(steps, install.Step{Name: fmt.Sprintf("archive from %s to %s", holders[i], n), Take: func(ctx context.Context) error {
				content, err := holders[i].Read(file)
				if err != nil {
					return err
				}
				return b.give(ctx, n, file, content, label)
			}})
		case b.Cluster != nil && !slices.ContainsFunc(b.clusterNodes, func(node corev1.Node) bool { return node.Labels[label] == labelValue }):
			return nil, fmt.Errorf("no node has the archive of the image %s, so CoreDNS cannot run: give it with --image-archive", b.spec.Options.Image)
		default:
			b.Progress.Note(fmt.Sprintf("%s lacks the archive of the image %s, so CoreDNS cannot run there; give it with --image-archive", n, b.spec.Options.Image))
		}
	}
	return steps, nil
}

// give puts an archive on a node, and then labels it.
func (b *backend) give(ctx context.Context, n *node, file string, content []byte, label string) error {
	old, err := n.Sum(file)
	if err == nil && old != nodefs.SumOf(content) {
		if err = n.CreateFolder(path.Dir(file)); err == nil {
			err = n.Write(file, bytes.NewReader(content), nodefs.Replacing{Sum: old})
		}
	}
	if err != nil {
		return err
	}
	return b.label(ctx, n, label)
}

// label goes on where the label cannot be saved, as on a read-only /etc: the install works all the same.
func (b *backend) label(ctx context.Context, n *node, label string) error {
	clusterNode := nodeOf(b.clusterNodes, n.machine)
	if err := n.saveLabel(clusterNode, label); err != nil && !startsWithLabel(clusterNode, label) {
		b.Progress.Note(labelRisk(err, label))
	}
	if clusterNode == nil || clusterNode.Labels[label] == labelValue {
		return nil
	}
	return b.Cluster.LabelNode(ctx, clusterNode.Name, label, new(labelValue))
}

func imageLabels(node corev1.Node) (labels []string) {
	for label := range node.Labels {
		if strings.HasPrefix(label, labelPrefix) {
			labels = append(labels, label)
		}
	}
	return labels
}

// sweepSteps remove the archives and labels that copySteps have left.
func (b *backend) sweepSteps(ctx context.Context) ([]install.Step, error) {
	dir, ok := imagesDir(b.dir)
	labelled := slices.ContainsFunc(b.clusterNodes, func(node corev1.Node) bool { return len(imageLabels(node)) > 0 })
	copied := func(n *node) bool {
		names, _ := n.ListPrefixed(dir, copyPrefix)
		return len(names) > 0
	}
	if !ok || !labelled && !slices.ContainsFunc(b.nodes(), copied) {
		return nil, nil
	}
	return []install.Step{{Name: "archives", Take: func(ctx context.Context) error { return b.sweep(ctx, dir) }}}, b.Cluster.Require(ctx, labelPermission)
}

func (b *backend) sweep(ctx context.Context, dir string) error {
	var swept []string
	for _, n := range b.nodes() {
		if err := n.RemovePrefixed(dropInDir(nodeOf(b.clusterNodes, n.machine)), dropInPrefix); err != nil {
			return err
		}
		if err := n.RemovePrefixed(dir, copyPrefix); err != nil {
			return err
		}
		name, _ := nameIn(b.clusterNodes, n.machine)
		swept = append(swept, name)
	}
	for _, node := range b.clusterNodes {
		labels := imageLabels(node)
		if len(labels) > 0 && !slices.Contains(swept, node.Name) {
			b.Progress.Note(fmt.Sprintf("the node %s keeps its archive and its label; to remove them, run this again with every --ssh, and with --agent", node.Name))
			continue
		}
		for _, label := range labels {
			if err := b.Cluster.LabelNode(ctx, node.Name, label, nil); err != nil {
				return err
			}
		}
	}
	return nil
}
