package k3s

import (
	"context"
	"errors"
	"fmt"
	"maps"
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
func (f *fleet) imagesDir() (string, bool) {
	dir, ok := dataDir(f.dir)
	return path.Join(dir, "agent/images"), ok
}

func archiveFor(label string) string {
	return copyPrefix + strings.TrimPrefix(label, labelPrefix) + ".tar"
}

// importers are the nodes that can take an archive. leftOut says of each other one why it cannot.
func (f *fleet) importers() (nodes []*node, leftOut []string) {
	for _, n := range f.all() {
		clusterNode := nodeOf(f.nodes, n.Machine)
		switch flag := cluster.K3sOwnRuntimeFlag(clusterNode); {
		case clusterNode == nil && f.nodes != nil:
			leftOut = append(leftOut, fmt.Sprintf("%s (%s) is no node of the cluster, as with --disable-agent", n, n.Machine.Hostname))
		case flag != "":
			leftOut = append(leftOut, fmt.Sprintf("%s runs k3s with %s, and so imports no archives", n, flag))
		default:
			nodes = append(nodes, n)
		}
	}
	return nodes, leftOut
}

// holders are the importers on which the image that a label stands for was put.
func (f *fleet) holders(label string) []*node {
	dir, known := f.imagesDir()
	if !known || label == "" {
		return nil
	}
	nodes, _ := f.importers()
	return slices.DeleteFunc(nodes, func(n *node) bool {
		names, _ := n.ListPrefixed(dir, archiveFor(label))
		return !slices.Contains(names, archiveFor(label))
	})
}

// copySteps put the image on each node and then label it. They are not rolled back: a k3s that imports
// only when it starts needs the archive to stay. Without --image-archive they give a new or rebuilt node the
// archive of another, and fix a label that is lost or was never saved.
func (b *backend) copySteps(label string) (steps []install.Step, err error) {
	dir, known := b.imagesDir()
	archives, file := b.request.Archives, path.Join(dir, archiveFor(label))
	switch {
	case archives != nil && !known:
		return nil, errors.New("--image-archive finds agent/images from a --manifests-dir that ends in server/manifests")
	case label == "" || !known:
		return nil, nil
	}
	nodes, leftOut := b.importers()
	holders := b.holders(label)
	for _, n := range nodes {
		arch := architectures[n.Machine.Hardware]
		i := slices.IndexFunc(holders, func(other *node) bool { return architectures[other.Machine.Hardware] == arch })
		switch {
		case archives != nil && archives.byArch[arch] == "":
			return nil, fmt.Errorf("%s holds no archive for %s, which is %s", archives.source, n, n.Machine.Hardware)
		case archives != nil:
			steps = append(steps, b.give("archive", n, file, func() ([]byte, error) { return os.ReadFile(archives.byArch[arch]) }))
		case slices.Contains(holders, n):
			if n.labelProblems(nodeOf(b.nodes, n.Machine), label) != nil {
				steps = append(steps, install.Step{Name: "label " + n.String(), Take: func(ctx context.Context) error { return b.label(ctx, n) }})
			}
		case i >= 0:
			steps = append(steps, b.give("archive from "+holders[i].String(), n, file, func() ([]byte, error) { return holders[i].Read(file) }))
		case b.Cluster != nil && !slices.ContainsFunc(b.nodes, func(node corev1.Node) bool { return node.Labels[label] == labelValue }):
			return nil, fmt.Errorf("no node has the archive of the image %s, so CoreDNS cannot run: give it with --image-archive", b.spec.Options.Image)
		default:
			b.Progress.Note(fmt.Sprintf("%s lacks the archive of the image %s, so CoreDNS cannot run there; give it with --image-archive", n, b.spec.Options.Image))
		}
	}
	if archives == nil {
		return steps, nil
	}
	if len(steps) == 0 {
		return nil, fmt.Errorf("no node would have the image: %s. Name a node that runs k3s's own containerd with --agent; "+
			"or load the archive on every node yourself, as with `docker load`, and give --image %s", strings.Join(leftOut, "; "), archives.image)
	}
	b.noteWhereItRuns(label, leftOut)
	return steps, nil
}

func (b *backend) noteWhereItRuns(label string, leftOut []string) {
	for _, reason := range leftOut {
		b.Progress.Note(reason + "; it gets no archive, and CoreDNS will not run there")
	}
	var others []string
	for _, clusterNode := range b.nodes {
		if !b.reaches(clusterNode) && clusterNode.Labels[label] != labelValue {
			others = append(others, clusterNode.Name)
		}
	}
	if len(others) > 0 {
		b.Progress.Note("CoreDNS will not run on " + term.Some(others) + ", which will lack the archive; to change that, give --agent for each")
	}
	if b.Cluster == nil {
		b.Progress.Note(fmt.Sprintf("CoreDNS will run only on nodes with the label %s=%s: k3s sets it at its next start, or set it with kubectl", label, labelValue))
	} else {
		b.Progress.Note("a k3s from before January 2025 imports archives only when it starts; if the image is not found, restart k3s and run this again")
	}
}

func (f *fleet) reaches(clusterNode corev1.Node) bool {
	return slices.ContainsFunc(f.all(), func(n *node) bool { return f.nameOf(n) == clusterNode.Name })
}

// give puts an archive on a node, and then labels it.
func (b *backend) give(what string, n *node, file string, read func() ([]byte, error)) install.Step {
	return install.Step{Name: what + " to " + n.String(), Take: func(ctx context.Context) error {
		content, err := read()
		if err == nil {
			err = n.Ensure(nodefs.Private, file, content)
		}
		if err != nil {
			return err
		}
		return b.label(ctx, n)
	}}
}

// label goes on where the label cannot be saved, as on a read-only /etc: the install works all the same.
func (b *backend) label(ctx context.Context, n *node) error {
	clusterNode, label := nodeOf(b.nodes, n.Machine), b.spec.NodeLabel
	b.Progress.Note(labelRisk(n.saveLabel(clusterNode, label), clusterNode, label)...)
	if clusterNode == nil || clusterNode.Labels[label] == labelValue {
		return nil
	}
	return b.Cluster.SetMetadata(ctx, cluster.KindNode, clusterNode.Name, "labels", map[string]*string{label: new(labelValue)})
}

func imageLabels(node corev1.Node) []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(node.Labels)), func(label string) bool { return !strings.HasPrefix(label, labelPrefix) })
}

// sweepSteps remove the archives and labels that copySteps have left.
func (b *backend) sweepSteps(ctx context.Context) ([]install.Step, error) {
	dir, ok := b.imagesDir()
	labelled := slices.ContainsFunc(b.nodes, func(node corev1.Node) bool { return len(imageLabels(node)) > 0 })
	copied := func(n *node) bool {
		names, _ := n.ListPrefixed(dir, copyPrefix)
		return len(names) > 0
	}
	if !ok || !labelled && !slices.ContainsFunc(b.all(), copied) {
		return nil, nil
	}
	return []install.Step{{Name: "archives", Take: func(ctx context.Context) error { return b.sweep(ctx, dir) }}}, b.Cluster.Require(ctx, labelPermission)
}

func (b *backend) sweep(ctx context.Context, dir string) error {
	for _, n := range b.all() {
		if err := n.RemovePrefixed(dropInDir(nodeOf(b.nodes, n.Machine)), dropInPrefix); err != nil {
			return err
		}
		if err := n.RemovePrefixed(dir, copyPrefix); err != nil {
			return err
		}
	}
	for _, node := range b.nodes {
		for _, label := range imageLabels(node) {
			if !b.reaches(node) {
				b.Progress.Note(fmt.Sprintf("the node %s keeps its archive and its label; to remove them, run this again with every --ssh, and with --agent", node.Name))
			} else if err := b.Cluster.SetMetadata(ctx, cluster.KindNode, node.Name, "labels", map[string]*string{label: nil}); err != nil {
				return err
			}
		}
	}
	return nil
}
