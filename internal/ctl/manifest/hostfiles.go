package manifest

import (
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// placeholder is an empty folder beside a host file. Kubelet creates a missing file only in a folder
// that exists, but a missing folder with all its parents. Mounting the parent would expose the file's
// neighbours, such as a kubeconfig.
const placeholder = ".coredns-upstreams"

func isFolder(hostFile string) bool { return strings.HasSuffix(hostFile, "/") }

// RankedFiles are the files of the node that come before the default ones. A folder stands for
// its resolv.conf, unless a file in it is named too.
func (o Options) RankedFiles() (files []string) {
	if o.NoMounts {
		return nil
	}
	for _, given := range o.HostFiles {
		inside := func(other string) bool { return !isFolder(other) && strings.HasPrefix(other, given) }
		if !isFolder(given) {
			files = append(files, given)
		} else if !slices.ContainsFunc(o.HostFiles, inside) {
			files = append(files, given+"resolv.conf")
		}
	}
	return unique(append(files, o.KubeletFiles...))
}

func (o Options) hostFolders() (mounts []hostMount) {
	for _, given := range slices.Sorted(slices.Values(o.HostFiles)) { // a folder before those in it
		if isFolder(given) {
			mounts = append(mounts, namedMount("folder", path.Clean(given), corev1.HostPathDirectoryOrCreate))
		}
	}
	return mounts
}

func hostFileMounts(file string) []hostMount {
	mounts := []hostMount{namedMount("file", file, corev1.HostPathFileOrCreate)}
	if parent := path.Dir(file); !slices.Contains([]string{"/", "/etc", "/run"}, parent) { // every node has these
		mounts = append(mounts, namedMount("folder", path.Join(parent, placeholder), corev1.HostPathDirectoryOrCreate))
	}
	return mounts
}

func namedMount(word, nodePath string, kind corev1.HostPathType) hostMount {
	sum := sha256.Sum256([]byte(nodePath))
	return hostMount{fmt.Sprintf("%s%s-%x", VolumePrefix, word, sum[:4]), nodePath, kind}
}
