//go:build e2e

// Package harness lets a test use the cluster that test/e2e/cluster has started.
// The test runs on the node, in its namespaces. Tests share the cluster, so none may run in parallel.
package harness

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// The images that the node has.
const (
	Image       = "localhost/coredns-upstreams:e2e"
	StockImage  = "localhost/coredns:v1.15.0"
	ClientImage = "localhost/client:e2e" // waits; given arguments that it does not know, it exits
)

// The node, and the addresses of the DNS Services.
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
	resolvers map[string]*Resolver
}

// Main prepares the cluster and runs the tests.
func Main(m *testing.M) {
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
	for _, command := range [][]string{
		{"ctr", "images", "import", filepath.Join(builtDir, "coredns-upstreams-e2e-"+runtime.GOARCH+".tar")},
		{"ctr", "images", "import", filepath.Join(builtDir, "stock.tar")},
		{"lab-image", ClientImage, filepath.Join(builtDir, "client")},
		{"kubectl", "apply", "-f", "harness/manifests/base.yaml"},
		{"kubectl", "-n", clientNamespace, "wait", "--for=condition=Ready", "--timeout", patience.String(), "pod/client"},
	} {
		if result := run("", command[0], command[1:]...); result.Status != 0 {
			return fmt.Errorf("%q: %s", command, result)
		}
	}
	return nil
}

// New starts the test resolvers. When the test ends, the cluster and the node are put back as they were,
// but for namespaces, RBAC and custom resources.
func New(t *testing.T) *Cluster {
	t.Helper()
	c := &Cluster{t: t}
	c.resetResolverFiles()
	c.startResolvers()
	labels := c.nodeLabels()
	t.Cleanup(func() {
		if t.Failed() {
			c.logDiagnostics()
		}
		c.deleteObjects()
		c.setNodeLabels(labels)
	})
	return c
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
	deadline := time.Now().Add(patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			c.t.Fatalf("gave up waiting for %s: %v", what, err)
		}
		time.Sleep(250 * time.Millisecond)
	}
}

func (c *Cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}
