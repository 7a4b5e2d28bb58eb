package main

import (
	"fmt"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// push sets the tag last, so a push that fails leaves it as it was. It returns NAME:TAG@DIGEST.
func push(reference string, archives []string) (string, error) {
	// Strict, or a name without a host would mean Docker Hub.
	tag, err := name.NewTag(reference, name.StrictValidation)
	if err != nil {
		return "", fmt.Errorf("%q is not of the form HOST/NAME:TAG: %w", reference, err)
	}
	index, err := newIndex(archives)
	if err != nil {
		return "", err
	}
	digest, err := index.Digest()
	if err != nil {
		return "", err
	}
	if err := remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return "", fmt.Errorf("push %s: %w", tag, err)
	}
	return fmt.Sprintf("%s@%s", tag, digest), nil
}

func newIndex(archives []string) (v1.ImageIndex, error) {
	index := mutate.IndexMediaType(empty.Index, types.DockerManifestList)
	archiveFor := map[string]string{}
	for _, path := range archives {
		image, err := tarball.ImageFromPath(path, nil)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		config, err := image.ConfigFile()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		platform := config.Platform()
		if platform == nil {
			return nil, fmt.Errorf("%s names no platform", path)
		}
		if other, taken := archiveFor[platform.String()]; taken {
			return nil, fmt.Errorf("%s and %s are both for %s", other, path, platform)
		}
		archiveFor[platform.String()] = path
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: platform}})
	}
	return index, nil
}
