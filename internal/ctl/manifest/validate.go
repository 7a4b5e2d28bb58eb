package manifest

import (
	_ "crypto/sha256" // reference accepts only the digests that are linked in
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/distribution/reference"
)

// Validate refuses options that would give a pod that cannot start.
func (o Options) Validate() error {
	if _, err := reference.Parse(o.Image); o.Image != "" && err != nil {
		return fmt.Errorf("--image %q is not an image reference such as registry.example/coredns-upstreams:v1", o.Image)
	}
	if o.NoMounts && (o.MountEtc || len(o.HostFiles) > 0 || o.NodeAgent.Wanted() || o.NodeCache) {
		return errors.New("--no-mounts does not go with --host-file, --mount-etc, --node-agent or --node-cache, which need hostPath mounts")
	}
	for _, file := range slices.Concat(o.HostFiles, o.KubeletFiles) {
		if !path.IsAbs(file) || path.Clean(file) != strings.TrimSuffix(file, "/") || path.Clean(file) == "/" {
			return fmt.Errorf("--host-file %q is not the plain, absolute path of a file on the nodes, or of a folder with a / at its end", file)
		}
		// CoreDNS expands braces even inside quotes, and a container runtime splits mounts at colons.
		if !utf8.ValidString(file) || strings.ContainsAny(file, `{}\:`) || strings.ContainsFunc(file, func(r rune) bool { return !unicode.IsPrint(r) }) {
			return fmt.Errorf(`--host-file %q has a character that a Corefile or a mount cannot hold: { } \ : or one that does not print`, file)
		}
	}
	return nil
}
