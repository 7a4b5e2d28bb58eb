//go:build e2e

// Package harness lets a test use the cluster that test/e2e/cluster has started.
// The test runs on node1, in its namespaces. Tests use a cluster one after another, in any order,
// so none may call t.Parallel.
package harness

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// The images that every node has.
const (
	Image       = "localhost/coredns-upstreams:e2e"
	StockImage  = "localhost/coredns:v1.15.0"
	ClientImage = "localhost/client:e2e" // waits; given arguments that it does not know, it exits
	PauseImage  = "lab.test/pause:1"     // the sandbox
)

// The first node, and the addresses of the DNS Services.
const (
	Node         = "node1"
	NodeIP       = "192.0.2.10"
	DNS          = "203.0.113.10"
	SecondaryDNS = "203.0.113.11"
)

// patience is for a slow, busy machine. A test that passes never uses it up.
const patience = 90 * time.Second

// What Main has set up.
var (
	builtDir   string
	restConfig *rest.Config
	clientset  kubernetes.Interface
)

// Cluster is one test's use of the cluster. Its methods fail that test.
type Cluster struct {
	t         *testing.T
	nodes     []*Machine
	resolvers map[string]*Resolver
	marked    atomic.Bool // see markFailure
}

// Main prepares the cluster and runs the tests.
func Main(m *testing.M) {
	flag.Parse()
	if flag.Lookup("test.list").Value.String() != "" { // it runs no test
		os.Exit(m.Run())
	}
	if err := prepare(); err != nil {
		fmt.Fprintln(os.Stderr, "harness:", err)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

func prepare() (err error) {
	// Tests replace /etc/resolv.conf and delete workloads, which must never happen anywhere else.
	kubeconfig := filepath.Join(os.Getenv("LAB"), "kubeconfig")
	if host, _ := os.Hostname(); host != Node || os.Getenv("KUBECONFIG") != kubeconfig {
		return errors.New("not inside test/e2e/cluster; run `make e2e`")
	}
	if builtDir, err = filepath.Abs("../../.tools/e2e"); err != nil {
		return err
	}
	if restConfig, err = clientcmd.BuildConfigFromFlags("", kubeconfig); err != nil {
		return err
	}
	restConfig.QPS = -1
	if clientset, err = kubernetes.NewForConfig(restConfig); err != nil {
		return err
	}
	if result := run("", "kubectl", "apply", "-f", "harness/manifests/base.yaml"); result.Status != 0 {
		return errors.New(result.String())
	}
	return nil
}

// New starts the test resolvers. When the test ends, the cluster and the nodes are put back as they were,
// but for namespaces, RBAC and custom resources.
func New(t *testing.T) *Cluster {
	t.Helper()
	if test, _, _ := strings.Cut(t.Name(), "/"); strings.Contains(test, "Policy") != hasPolicies() {
		t.Fatal("tests with Policy in their name, and no others, need a cluster with POLICY=1")
	}
	c := &Cluster{t: t}
	for number := 1; number <= nodeCount; number++ {
		c.nodes = append(c.nodes, newMachine(c, number))
	}
	c.resetImages()
	for _, node := range c.nodes {
		node.resetResolverFiles()
		node.startClient()
	}
	c.startResolvers()
	t.Cleanup(func() {
		if t.Failed() {
			c.logDiagnostics()
		}
		c.resetNodes()
		c.deleteObjects()
	})
	return c
}

func hasPolicies() bool {
	return clientset.Discovery().RESTClient().Get().AbsPath("/apis/admissionregistration.k8s.io/v1beta1/mutatingadmissionpolicies").Do(background).Error() == nil
}

// Client has all permissions.
func (c *Cluster) Client() kubernetes.Interface { return clientset }

// RESTConfig is a copy of what Client uses.
func (c *Cluster) RESTConfig() *rest.Config { return rest.CopyConfig(restConfig) }

// UpstreamsctlPath is the built program.
func UpstreamsctlPath() string { return filepath.Join(builtDir, "upstreamsctl") }

// ImageArchiveDir holds the archive of Image, as `make image` wrote it.
func ImageArchiveDir() string { return builtDir }

// Eventually calls check until it returns nil.
func (c *Cluster) Eventually(what string, check func() error) {
	c.t.Helper()
	c.markFailure()
	deadline := time.Now().Add(patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			c.t.Fatalf("gave up waiting for %s: %v", what, err)
		}
		time.Sleep(250 * time.Millisecond)
	}
}
