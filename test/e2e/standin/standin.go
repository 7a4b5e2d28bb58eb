//go:build e2e

// Package standin plays the part of k3s's servers on the test cluster: their start-up, their deploy
// controller and their sshd. It follows what k3s's source does; k3s itself is not run.
package standin

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/coredns-upstreams/test/e2e/harness"
	"example.com/coredns-upstreams/test/lab"
)

const (
	// mountPoint is where each server's logins see its own disk.
	mountPoint = "/var/lib/rancher"
	// otherManifest stands for k3s's other files. It is neither applied nor listed.
	otherManifest = "rolebindings.yaml"
)

// K3s is a set of servers.
type K3s struct {
	Servers []*Server

	t       *testing.T
	c       *harness.Cluster
	dataDir string
	keys    string
	// applying keeps two servers from applying at once.
	applying sync.Mutex
}

// Server is one server, with a disk and an sshd of its own.
type Server struct {
	Name string
	// Node is nil for all but the first three, which are the cluster's nodes.
	Node *harness.Machine
	// Stock is the coredns.yaml that its version writes at each start.
	Stock string

	k     *K3s
	host  *harness.Machine
	pid   string // of a process in its namespaces
	port  int
	flags []Flag
	// renewed is when its API server last renewed its Lease.
	renewed time.Time
	// interval stands for k3s's 15 s. It differs between servers, as their phases do.
	interval time.Duration
	stop     func()
	stopSSH  func()
}

// New prepares for servers whose --data-dir has that name under /var/lib/rancher.
func New(t *testing.T, c *harness.Cluster, dataDir string) *K3s {
	k := &K3s{t: t, c: c, dataDir: dataDir}
	c.Apply(addOnDefinition)
	c.Kubectl("wait", "--for=condition=Established", "crd/addons.k3s.cattle.io")
	t.Cleanup(func() { c.Kubectl("-n", metav1.NamespaceSystem, "delete", "addons", "--all") })
	k.prepareSSH()
	return k
}

// ManifestsDir is the folder's path on each server.
func (k *K3s) ManifestsDir() string { return filepath.Join(mountPoint, k.dataDir, "server/manifests") }

// Add makes a machine on which k3s has not run yet. The first three are the cluster's nodes.
func (k *K3s) Add(stock string) *Server {
	n := len(k.Servers) + 1
	s := &Server{k: k, Name: fmt.Sprint("node", n), Stock: stock, host: k.hostOf(n), port: 2200 + n, interval: time.Duration(n) * 300 * time.Millisecond}
	if s.host.Name == s.Name {
		s.Node = s.host
	}
	s.boot()
	s.addLogins()
	s.StartSSH()
	k.t.Cleanup(func() {
		s.Stop()
		s.StopSSH()
		s.deleteLease()
	})
	k.Servers = append(k.Servers, s)
	return s
}

// Path is where the test finds a file of the server's manifests folder.
func (s *Server) Path(name string) string {
	return s.File(filepath.Join(s.k.ManifestsDir(), name))
}

// ImagesDir is where the test finds the server's agent/images.
func (s *Server) ImagesDir() string {
	return s.File(s.inDataDir("agent/images"))
}

// Files gives each file of the manifests folder as its mode, a blank, and its content.
func (s *Server) Files() map[string]string {
	entries, err := os.ReadDir(s.Path(""))
	lab.Must(s.k.t, err)
	files := map[string]string{}
	for _, entry := range entries {
		info, err := entry.Info()
		lab.Must(s.k.t, err)
		content, err := os.ReadFile(s.Path(entry.Name()))
		lab.Must(s.k.t, err)
		files[entry.Name()] = fmt.Sprintf("%04o %s", info.Mode()&fs.ModePerm, content)
	}
	delete(files, otherManifest)
	return files
}

// Start starts or restarts k3s: it joins, rewrites coredns.yaml, and has applied every file on return.
func (s *Server) Start() {
	s.Stop()
	s.join()
	s.stage()
	d := &deployer{Server: s, seen: map[string]time.Time{}, force: true}
	d.scan()
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(s.interval):
				d.scan()
				_ = s.renewLease() // the next one follows in time
			}
		}
	})
	s.stop = func() {
		cancel()
		running.Wait()
	}
}

// Stop stops k3s, but not sshd.
func (s *Server) Stop() {
	if s.stop != nil {
		s.stop()
	}
}

// stage writes k3s's own manifests.
func (s *Server) stage() {
	if s.has(EtcdOnly) {
		return
	}
	s.Put(filepath.Join(s.k.ManifestsDir(), otherManifest), "")
	if !s.has(DisableCoreDNS) {
		s.Put(filepath.Join(s.k.ManifestsDir(), "coredns.yaml"), s.Stock)
	}
}

// run is safe off the test's goroutine: it fails nothing.
func run(stdin, program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Stdin = strings.NewReader(stdin)
	if said, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, said)
	}
	return nil
}
