package k3s

import (
	"archive/tar"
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
	source, image string
	byArch        map[string]string
}

// FindArchives reads one archive, whatever its name, or those in a folder.
func FindArchives(source string) (*Archives, error) {
	files, err := archivesAt(source)
	if err != nil {
		return nil, err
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

func archivesAt(source string) (files []string, err error) {
	info, err := os.Stat(source)
	switch {
	case err != nil:
		return nil, err
	case info.Mode().IsRegular():
		return []string{source}, nil
	case !info.IsDir():
		return nil, fmt.Errorf("%s is neither a file nor a folder", source) // a pipe could not be read a second time
	}
	entries, err := os.ReadDir(source)
	for _, entry := range entries {
		if archiveName.MatchString(entry.Name()) {
			files = append(files, filepath.Join(source, entry.Name()))
		}
	}
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s holds no coredns-upstreams-VERSION-ARCH.tar; `make images` writes them", source)
	}
	return files, err
}

// imageOf reads the archive to its end, which shows one that was cut short.
func imageOf(file string) (image, arch string, err error) {
	var images []struct {
		RepoTags []string
		Config   string
	}
	if err := decodeEntry(file, "manifest.json", &images); err != nil {
		return "", "", err
	}
	if len(images) != 1 || len(images[0].RepoTags) != 1 {
		return "", "", errors.New("it does not name exactly one image")
	}
	var config struct{ Architecture string }
	if err := decodeEntry(file, images[0].Config, &config); err != nil {
		return "", "", err
	}
	if config.Architecture == "" {
		return "", "", errors.New("its image names no architecture")
	}
	image = images[0].RepoTags[0]
	return image, config.Architecture, manifest.Options{Image: image}.Validate()
}

// decodeEntry leaves value as it is if the archive has no such entry.
func decodeEntry(file, name string, value any) error {
	content, err := os.Open(file)
	if err != nil {
		return err
	}
	defer content.Close()
	for archive := tar.NewReader(content); ; {
		entry, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, tar.ErrHeader):
			return errors.New("it is no plain tar file; unpack it if it is compressed")
		case err == nil && entry.Name == name:
			err = json.NewDecoder(archive).Decode(value)
		}
		if err != nil {
			return err
		}
	}
}

// version is the image's tag, or its hash where a label could not hold that.
func (a *Archives) version() string {
	tag := a.image[strings.LastIndex(a.image, ":")+1:]
	if len(validation.IsQualifiedName(labelPrefix+tag)) > 0 {
		return string(nodefs.SumOf([]byte(tag))[:12])
	}
	return tag
}

func (a *Archives) label() string { return labelPrefix + a.version() }
