// Package cluster reads and patches a Kubernetes cluster, and turns what goes wrong into one clear line.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/netip"
	"os"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"example.com/coredns-upstreams/internal/version"
)

const (
	// DefaultNamespace is where every distribution puts CoreDNS. A context's own namespace rarely is.
	DefaultNamespace = "kube-system"
	// answerTimeout keeps the news of an unreachable cluster, pod or kubelet within ten seconds.
	answerTimeout = 8 * time.Second
	// requestTimeout leaves a busy API server time for one page of a list.
	requestTimeout = 30 * time.Second
)

// nodeKubeconfigs are where k3s and RKE2 leave theirs on a server.
var nodeKubeconfigs = []string{"/etc/rancher/k3s/k3s.yaml", "/etc/rancher/rke2/rke2.yaml"}

// client-go would log to standard error what it also returns.
func init() { klog.SetSlogLogger(slog.New(slog.DiscardHandler)) }

// Target names a cluster as kubectl's flags do. Each field may be empty.
type Target struct {
	Kubeconfig, Context, Namespace string
	// CoreDNS is the workload to act on, instead of those behind cluster DNS.
	CoreDNS string
}

// Client talks to one cluster.
type Client struct {
	// Namespace is where CoreDNS runs.
	Namespace string
	// RecordName is the ConfigMap in which an install of the chosen CoreDNS is saved.
	RecordName string
	// Target is what the user named, for printed commands.
	Target Target
	api    kubernetes.Interface
	config *rest.Config
	// kubeletDNS asks once, so that a command keeps to its choice.
	kubeletDNS func() []netip.Addr
	// only, if set, is the one Deployment that counts as CoreDNS.
	only string
}

// Connect loads the kubeconfig and makes sure that the API server answers and accepts it.
func Connect(ctx context.Context, target Target) (*Client, error) {
	config, err := loadConfig(target, nodeKubeconfigs)
	if err != nil {
		return nil, err
	}
	config.UserAgent = "upstreamsctl/" + version.Version
	config.Timeout = requestTimeout
	config.QPS = -1 // the API server's own fairness rules are enough for one request at a time
	config.WarningHandler = rest.NoWarnings{}
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	api, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	client := &Client{
		Namespace: cmp.Or(target.Namespace, DefaultNamespace), RecordName: DefaultRecordName, Target: target,
		api: api, config: config,
	}
	client.kubeletDNS = sync.OnceValue(func() []netip.Addr { return client.askKubelet(ctx) })
	if _, err := client.getBriefly(ctx, Permission{Verb: "get", Resource: "/version"}, "/version"); err != nil {
		return nil, err
	}
	if target.CoreDNS != "" {
		dns, err := client.CoreDNS(ctx)
		if err != nil {
			return nil, err
		}
		client.RecordName = dns.RecordName
	}
	return client, nil
}

// getBriefly reads a path whose owner may be silent, and tries only once.
func (c *Client) getBriefly(ctx context.Context, needed Permission, segments ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	result := c.api.CoreV1().RESTClient().Get().AbsPath(segments...).SetHeader("Accept", "application/json, text/plain").MaxRetries(0).Do(ctx)
	body, _ := result.Raw()
	return body, c.explain(result.Error(), needed)
}

func loadConfig(target Target, fallbacks []string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.MigrationRules = nil // never move the user's files
	rules.ExplicitPath = target.Kubeconfig
	if target.Kubeconfig == "" && os.Getenv(clientcmd.RecommendedConfigPathEnvVar) == "" {
		rules.ExplicitPath = firstPresent(append([]string{clientcmd.RecommendedHomeFile}, fallbacks...))
	}
	overrides := &clientcmd.ConfigOverrides{CurrentContext: target.Context}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).ClientConfig()
	switch {
	case err == nil:
		return config, nil
	case clientcmd.IsEmptyConfig(err):
		return nil, errors.New("no kubeconfig names a cluster: give --kubeconfig FILE, or set KUBECONFIG")
	default:
		return nil, fmt.Errorf("cannot use the kubeconfig: %s", oneLine(err.Error()))
	}
}

// firstPresent also counts a file that only root may see, so that the error names it.
func firstPresent(paths []string) string {
	for _, path := range paths {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			return path
		}
	}
	return ""
}
