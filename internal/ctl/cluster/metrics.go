package cluster

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// defaultMetricsPort is that of CoreDNS's prometheus plugin.
const defaultMetricsPort = 9153

// Scrape gets a CoreDNS pod's metrics through the API server's proxy.
func (c *Client) Scrape(ctx context.Context, pod *corev1.Pod) ([]byte, error) {
	port, needed := metricsPort(pod), Permission{Verb: "get", Resource: "pods/proxy", Namespace: pod.Namespace}
	body, err := c.getBriefly(ctx, needed, "/api/v1/namespaces", pod.Namespace, "pods", fmt.Sprintf("%s:%d", pod.Name, port), "proxy/metrics")
	if apierrors.IsServiceUnavailable(err) && strings.Contains(err.Error(), "connection refused") {
		return nil, fmt.Errorf("it refuses connections on port %d; its Corefile needs `prometheus :%[1]d`", port)
	}
	return body, err
}

func metricsPort(pod *corev1.Pod) (named int32) {
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if port.ContainerPort == defaultMetricsPort {
				return defaultMetricsPort
			} else if port.Name == "metrics" {
				named = cmp.Or(named, port.ContainerPort)
			}
		}
	}
	return cmp.Or(named, defaultMetricsPort)
}
