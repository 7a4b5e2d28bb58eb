package cluster

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// defaultMetricsPort is that of CoreDNS's prometheus plugin.
const defaultMetricsPort = 9153

// Scrape gets a CoreDNS pod's metrics through the API server's proxy.
func (c *Client) Scrape(ctx context.Context, pod *corev1.Pod) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	port := strconv.Itoa(metricsPort(pod))
	result := c.api.CoreV1().RESTClient().Get().Namespace(pod.Namespace).Resource("pods").Name(pod.Name+":"+port).
		SubResource("proxy").Suffix("metrics").SetHeader("Accept", "text/plain").MaxRetries(0).Do(ctx)
	if errors.Is(result.Error(), context.DeadlineExceeded) {
		return nil, fmt.Errorf("pod %s does not answer the API server on port %s", pod.Name, port)
	}
	if err := result.Error(); err != nil && strings.Contains(err.Error(), "connection refused") && apierrors.IsServiceUnavailable(err) {
		return nil, fmt.Errorf("it refuses connections on port %s; its Corefile needs `prometheus :%[1]s`", port)
	} else if err != nil {
		return nil, c.explain(err, Permission{Verb: "get", Resource: "pods/proxy", Namespace: pod.Namespace})
	}
	return result.Raw()
}

func metricsPort(pod *corev1.Pod) int {
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if port.ContainerPort == defaultMetricsPort {
				return defaultMetricsPort
			}
		}
	}
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if port.Name == "metrics" {
				return int(port.ContainerPort)
			}
		}
	}
	return defaultMetricsPort
}
