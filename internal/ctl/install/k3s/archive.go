package k3s

import (
	"archive/tar"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/nodefs"
)

const (
	// labelPrefix is followed by the image's version: during an upgrade a node needs one label for each.
	labelPrefix = cluster.ImageLabelPrefix
	labelValue  = "true"
)

var (
	archiveName     = regexp.MustCompile(`^coredns-upstreams-.+-(amd64|arm64|arm)\.tar$`)
	labelPermission = cluster.Permission{Verb: "patch", Resource: "nodes"}
	architectures   = map[string]string{"x86_64": "amd64", "aarch64": "arm64", "armv7l": "arm", "armv8l": "arm"}
)

// Archives are the files of one image, as `make image` writes them.
type Archives struct {
	source, image string
	byArch        map[string]string
}

// FindArchives reads one archive, whatever its name, or those in a folder.
func FindArchives(source string) (*Archives, error) {
	files := []string{source}
	if info, err := os.Stat(source); err != nil || !info.Mode().IsRegular() { // a pipe could not be read a second time
		entries, err := os.ReadDir(source)
		files = nil
		for _, entry := range entries {
			if archiveName.MatchString(entry.Name()) {
				files = append(files, filepath.Join(source, entry.Name()))
			}
		}
		if len(files) == 0 {
			return nil, cmp.Or(err, fmt.Errorf("%s holds no coredns-upstreams-VERSION-ARCH.tar; `make images` writes them", source))
		}
	}
	archives := &Archives{source: source, byArch: map[string]string{}}
	for _, file := range files {
		image, arch, err := imageOf(file)
		if err != nil {
			return nil, fmt.Errorf("%s: not a whole image archive: %w", file, err)
		}
		if archives.image != "" && image != archives.image {
			return nil, fmt.Errorf("%s holds both %s and %s; keep the archives of one version, or name one file", source, archives.image, image)
		}
		archives.image, archives.byArch[arch] = image, file
	}
	return archives, nil
}

// imageOf reads the archive to its end, which shows one that was cut short.
func imageOf(file string) (image, arch string, err error) {
	content, err := os.Open(file)
	if err != nil {
		return "", "", err
	}
	defer content.Close()
	const maxJSON = 1 << 20 // the layers are not needed
	entries, archive := map[string][]byte{}, tar.NewReader(content)
	for entry, err := archive.Next(); !errors.Is(err, io.EOF); entry, err = archive.Next() {
		if err != nil {
			return "", "", fmt.Errorf("%w; unpack it if it is compressed", err)
		}
		entries[entry.Name], _ = io.ReadAll(io.LimitReader(archive, maxJSON)) // Next reports it
	}
	var images []struct {
		RepoTags []string
		Config   string
	}
	if json.Unmarshal(entries["manifest.json"], &images) != nil || len(images) != 1 || len(images[0].RepoTags) != 1 {
		return "", "", errors.New("it does not name exactly one image")
	}
	var config struct{ Architecture string }
	if json.Unmarshal(entries[images[0].Config], &config) != nil || config.Architecture == "" {
		return "", "", errors.New("its image names no architecture")
	}
	image = images[0].RepoTags[0]
	return image, config.Architecture, manifest.Options{Image: image}.Validate()
}

// label ends in the image's tag, or in its hash where a label could not hold that.
func (a *Archives) label() string {
	tag := a.image[strings.LastIndex(a.image, ":")+1:]
	if len(validation.IsQualifiedName(labelPrefix+tag)) > 0 {
		tag = string(nodefs.SumOf([]byte(tag))[:12])
	}
	return labelPrefix + tag
}
