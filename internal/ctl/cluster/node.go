package cluster

import (
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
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
