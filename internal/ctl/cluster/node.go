package cluster

import (
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// KubeletResolvConf is the resolver file that a node's kubelet reads, from its configz.
func (c *Client) KubeletResolvConf(ctx context.Context, node string) (string, error) {
	config, err := c.kubeletConfig(ctx, node)
	return config.ResolvConf, err
}

type kubeletConfig struct {
	ResolvConf string   `json:"resolvConf"`
	ClusterDNS []string `json:"clusterDNS"`
}

func (c *Client) kubeletConfig(ctx context.Context, node string) (kubeletConfig, error) {
	var configz struct {
		Kubelet kubeletConfig `json:"kubeletconfig"`
	}
	body, err := c.getBriefly(ctx, Permission{Verb: "get", Resource: "nodes/proxy"}, "/api/v1/nodes", node, "proxy/configz")
	if err == nil {
		err = json.Unmarshal(body, &configz)
	}
	return configz.Kubelet, err
}

// NodeReady reports whether a node's kubelet is in touch and well.
func NodeReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// LabelNode sets a label, or removes it when value is nil.
func (c *Client) LabelNode(ctx context.Context, node, key string, value *string) error {
	_, err := c.api.CoreV1().Nodes().Patch(ctx, node, types.MergePatchType, metadataPatch("labels", key, value), metav1.PatchOptions{})
	return c.explain(err, Permission{Verb: "patch", Resource: "nodes"})
}

func metadataPatch(field, key string, value *string) []byte {
	patch, _ := json.Marshal(map[string]map[string]map[string]*string{"metadata": {field: {key: value}}}) // strings always encode
	return patch
}
