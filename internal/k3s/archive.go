package k3s

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"example.com/coredns-upstreams/internal/cluster"
	"example.com/coredns-upstreams/internal/manifest"
	"example.com/coredns-upstreams/internal/remote"
	"example.com/coredns-upstreams/internal/rollout"
)

const (
	// labelPrefix is followed by the image's version: during an upgrade a node needs one label for each.
	labelPrefix = "coredns-upstreams/image-"
	labelValue  = "true"
	// copyPrefix marks the archives that we have put on a node, and may remove.
	copyPrefix = "upstreamsctl-image-"
)

var (
	archiveName     = regexp.MustCompile(`^coredns-upstreams-.+-(amd64|arm64|arm)\.tar$`)
	labelPermission = cluster.Permission{Verb: "patch", Resource: "nodes"}
	architectures   = map[string]string{"x86_64": "amd64", "aarch64": "arm64", "armv7l": "arm", "armv8l": "arm"}
)

// Archives are the files of one image, as `make image` writes them.
type Archives struct {
	dir, image string
	byArch     map[string]string
}

// FindArchives reads the archives in a folder.
func FindArchives(dir string) (*Archives, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	archives := &Archives{dir: dir, byArch: map[string]string{}}
	for _, entry := range entries {
		match := archiveName.FindStringSubmatch(entry.Name())
		if match == nil {
			continue
		}
		file := filepath.Join(dir, entry.Name())
		image, err := imageOf(file)
		if err != nil {
			return nil, fmt.Errorf("%s: not a whole image archive: %w", file, err)
		}
		if archives.image != "" && image != archives.image {
			return nil, fmt.Errorf("%s holds both %s and %s; keep the archives of one version", dir, archives.image, image)
		}
		archives.image, archives.byArch[match[1]] = image, file
	}
	if archives.image == "" {
		return nil, fmt.Errorf("%s holds no coredns-upstreams-VERSION-ARCH.tar; `make images` writes them", dir)
	}
	return archives, nil
}

// imageOf reads the archive to its end, which shows one that was cut short.
func imageOf(file string) (string, error) {
	content, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer content.Close()
	var images []struct{ RepoTags []string }
	for archive := tar.NewReader(content); ; {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil && entry.Name == "manifest.json" {
			err = json.NewDecoder(archive).Decode(&images)
		}
		if err != nil {
			return "", err
		}
	}
	if len(images) != 1 || len(images[0].RepoTags) != 1 {
		return "", errors.New("it does not name exactly one image")
	}
	return images[0].RepoTags[0], manifest.Options{Image: images[0].RepoTags[0]}.Validate()
}

// version is the image's tag, or its hash where a label could not hold that.
func (a *Archives) version() string {
	tag := a.image[strings.LastIndex(a.image, ":")+1:]
	if len(validation.IsQualifiedName(labelPrefix+tag)) > 0 {
		return string(remote.SumOf([]byte(tag))[:12])
	}
	return tag
}

func (a *Archives) label() string { return labelPrefix + a.version() }

// imagesDir is where k3s looks for archives.
func imagesDir(manifestsDir string) (string, bool) {
	dataDir, ok := strings.CutSuffix(path.Clean(manifestsDir), "server/manifests")
	return path.Join(dataDir, "agent/images"), ok
}

// copySteps put the image on each node and then label it. They are not taken back: a k3s that imports
// only when it starts needs the archive to stay.
func (w *walk) copySteps(archives *Archives, manifestsDir string) (steps []rollout.Step, err error) {
	if archives == nil {
		return nil, nil
	}
	dir, ok := imagesDir(manifestsDir)
	if !ok {
		return nil, errors.New("--image-archive finds agent/images from a --manifests-dir that ends in server/manifests")
	}
	if w.Cluster == nil {
		w.Progress.Note(fmt.Sprintf("CoreDNS will run only on nodes with the label %s=%s: set it with kubectl, or with k3s's --node-label", archives.label(), labelValue))
	} else {
		w.Progress.Note("a k3s from before January 2025 imports archives only when it starts; if the image is not found, restart k3s and run this again")
	}
	for _, n := range w.nodes() {
		file := archives.byArch[architectures[n.machine.Hardware]]
		if file == "" {
			return nil, fmt.Errorf("%s holds no archive for %s, which is %s", archives.dir, n, n.machine.Hardware)
		}
		name, found := nameIn(w.clusterNodes, n.machine)
		if !found && w.Cluster != nil {
			return nil, fmt.Errorf("%s (%s) is no node of the cluster, so it cannot be labelled as holding the image", n, n.machine.Hostname)
		}
		steps = append(steps, rollout.Step{Name: "archive to " + n.String(), Take: func(ctx context.Context) error {
			if err := n.copy(file, path.Join(dir, copyPrefix+archives.version()+".tar")); err != nil || !found {
				return err
			}
			return w.Cluster.LabelNode(ctx, name, archives.label(), new(labelValue))
		}})
	}
	return steps, nil
}

func (n *node) copy(local, there string) error {
	content, err := os.ReadFile(local)
	if err != nil {
		return err
	}
	old, err := n.Sum(there)
	if err != nil || old == remote.SumOf(content) {
		return err
	}
	if err := n.CreateFolder(path.Dir(there)); err != nil {
		return err
	}
	return n.Write(there, bytes.NewReader(content), remote.Replacing{Sum: old})
}

// sweepSteps remove the archives and labels that copySteps have left.
func (w *walk) sweepSteps(ctx context.Context, manifestsDir string) ([]rollout.Step, error) {
	labels := map[string][]string{}
	for _, node := range w.clusterNodes {
		for label := range node.Labels {
			if strings.HasPrefix(label, labelPrefix) {
				labels[node.Name] = append(labels[node.Name], label)
			}
		}
	}
	dir, ok := imagesDir(manifestsDir)
	if !ok || len(labels) == 0 && len(w.agents) == 0 {
		return nil, nil
	}
	return []rollout.Step{{Name: "archives", Take: func(ctx context.Context) error {
		var swept []string
		for _, n := range w.nodes() {
			if err := n.RemovePrefixed(dir, copyPrefix); err != nil {
				return err
			}
			name, _ := nameIn(w.clusterNodes, n.machine)
			swept = append(swept, name)
		}
		for node, keys := range labels {
			if !slices.Contains(swept, node) {
				w.Progress.Note(fmt.Sprintf("the node %s keeps its archive and its label; to remove them, run this again with --agent", node))
				continue
			}
			for _, key := range keys {
				if err := w.Cluster.LabelNode(ctx, node, key, nil); err != nil {
					return err
				}
			}
		}
		return nil
	}}}, w.Cluster.Require(ctx, labelPermission)
}
