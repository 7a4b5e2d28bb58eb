package k3s

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"path"

	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/nodefs"
	"example.com/coredns-upstreams/internal/resolvers/resolvconf"
)

const (
	// DefaultDir is the manifests folder under k3s's default --data-dir.
	DefaultDir = "/var/lib/rancher/k3s/server/manifests"

	addOnName      = "coredns"
	deploymentName = "coredns"
	baseName       = "coredns.yaml"
	skipName       = "coredns.yaml.skip"
	// ourName is the same AddOn as baseName, which ends at the first dot, so the objects keep their owner.
	ourName  = "coredns.upstreams.yaml"
	skipText = "Written by upstreamsctl: k3s applies " + ourName + " instead of " + baseName + ".\n"
	// otherStagedName is a file that k3s writes beside coredns.yaml.
	otherStagedName = "rolebindings.yaml"
)

// folder is what a server's manifests folder holds. A Sum is empty for a file that is not there.
type folder struct {
	missing bool
	// staged is set where k3s has written its other manifests.
	staged bool
	base   string
	ours   *Generated

	baseSum, skipSum, ourSum nodefs.Sum
}

// server is a k3s server to which we are logged in.
type server struct {
	*node
	folder
	dir string
	// backup is the suffix for the file that was there at the start, until that is replaced.
	backup string
	// unsure is set when a write has failed in a way that leaves its outcome unknown.
	unsure bool
}

// node is a server or an agent to which we are logged in.
type node struct {
	*nodefs.Shell
	// authority is the root certificate of the cluster that it has joined, if that is known.
	authority []byte
}

func (s *server) path(name string) string { return path.Join(s.dir, name) }

func (s *server) read(lock bool) error {
	err := s.Stat(s.dir + "/")
	if s.missing = errors.Is(err, fs.ErrNotExist); s.missing {
		return nil
	}
	if err == nil && lock {
		err = s.Lock(s.dir)
	}
	if err != nil {
		return err
	}
	base, baseErr := s.readIfThere(baseName, &s.baseSum)
	ours, ourErr := s.readIfThere(ourName, &s.ourSum)
	_, skipErr := s.readIfThere(skipName, &s.skipSum)
	if s.staged = s.Stat(s.path(otherStagedName)) == nil; s.baseSum != "" {
		s.base = clean(base)
	}
	if err := cmp.Or(baseErr, ourErr, skipErr); err != nil || s.ourSum == "" {
		return err
	}
	if s.ours, err = parseGenerated(ours); err != nil {
		return fmt.Errorf("%s: %s: %w", s, ourName, err)
	}
	return nil
}

func (s *server) readIfThere(name string, sum *nodefs.Sum) ([]byte, error) {
	content, err := s.Read(s.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	*sum = nodefs.SumOf(content)
	return content, err
}

// hold makes the server apply file, or its base if that is nil. If it holds the file already, a touch makes k3s look again.
func (s *server) hold(file *Generated) error {
	if file == nil {
		return s.release()
	}
	if s.missing {
		// The folder above will hold the cluster's keys. k3s makes it private only if it creates it itself.
		if err := errors.Join(s.CreateFolder(path.Dir(path.Clean(s.dir))), s.CreateFolder(s.dir), s.Lock(s.dir)); err != nil {
			return err
		}
		s.missing = false
	}
	if s.skipSum == "" {
		if err := s.Write(nodefs.Private, s.path(skipName), []byte(skipText), nodefs.Replacing{}); err != nil {
			return err
		}
		s.skipSum = nodefs.SumOf([]byte(skipText))
	}
	if s.ourSum != file.sum() {
		return s.replace(file)
	}
	return s.Touch(s.path(ourName))
}

// release makes the server apply its base again. In this order, no interruption leaves a base that k3s
// takes for applied, or both files in force.
func (s *server) release() error {
	if err := s.Touch(s.path(baseName)); err != nil {
		return err
	}
	if err := s.replace(nil); err != nil {
		return err
	}
	if err := s.Remove(s.path(skipName), nodefs.Replacing{Sum: s.skipSum}); err != nil {
		return err
	}
	s.skipSum = ""
	return nil
}

// replace writes our file, or removes it if file is nil.
func (s *server) replace(file *Generated) (err error) {
	if old := (nodefs.Replacing{Sum: s.ourSum, BackupSuffix: s.backup}); file == nil {
		err = s.Remove(s.path(ourName), old)
	} else {
		err = s.Write(nodefs.Private, s.path(ourName), []byte(file.text), old)
	}
	if err != nil {
		now, unreadable := s.Sum(s.path(ourName))
		s.unsure = unreadable != nil || now != s.ourSum
		return err
	}
	s.ours, s.ourSum, s.backup = file, file.sum(), ""
	return nil
}

// nameservers reads a resolver file of the node. One that cannot be read lists none, as for the plugin.
func (n *node) nameservers(file string) []netip.Addr {
	content, _ := n.Read(file)
	parsed, _ := resolvconf.Parse(content)
	return manifest.ResolversOf(parsed).Nameservers
}
