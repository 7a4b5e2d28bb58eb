//go:build e2e

package harness

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"example.com/coredns-upstreams/test/lab"
)

// background serves calls during clean-up, when the test's own context has ended.
var background = context.Background()

// ofTests selects what is not the cluster's or the harness's own.
const ofTests = "metadata.namespace!=" + clientNamespace +
	",metadata.name!=kubernetes,metadata.name!=kube-root-ca.crt,metadata.name!=extension-apiserver-authentication" +
	",metadata.name!=kube-apiserver-legacy-service-account-token-tracking"

func (c *Cluster) deleteObjects() {
	if hasPolicies() {
		c.Kubectl("delete", "--all", "mutatingadmissionpolicybindings,mutatingadmissionpolicies")
	}
	c.Kubectl("delete", "--all-namespaces", "--wait=false", "--field-selector", ofTests,
		"deployments,replicasets,daemonsets,statefulsets,cronjobs,jobs,poddisruptionbudgets,services,configmaps,secrets")
	c.Eventually("the test's pods to go", func() error {
		pods := c.podsOfTests()
		for _, pod := range pods {
			// One second, not none: the pod then goes only when its containers have stopped.
			_ = clientset.CoreV1().Pods(pod.Namespace).Delete(background, pod.Name, *metav1.NewDeleteOptions(1))
		}
		if len(pods) > 0 {
			return fmt.Errorf("%d are left, among them %s", len(pods), pods[0].Name)
		}
		return nil
	})
	namespaces, err := clientset.CoreV1().Namespaces().List(background, metav1.ListOptions{})
	lab.Must(c.t, err)
	for _, namespace := range namespaces.Items {
		lab.Must(c.t, clientset.CoreV1().Events(namespace.Name).DeleteCollection(background, metav1.DeleteOptions{}, metav1.ListOptions{}))
	}
}

func (c *Cluster) podsOfTests() []corev1.Pod {
	return slices.DeleteFunc(c.allPods(metav1.NamespaceAll, ""), func(pod corev1.Pod) bool { return pod.Namespace == clientNamespace })
}

// resetNodes also deletes the Nodes that a test has made up.
func (c *Cluster) resetNodes() {
	nodes := clientset.CoreV1().Nodes()
	lab.Must(c.t, nodes.DeleteCollection(background, metav1.DeleteOptions{}, metav1.ListOptions{
		FieldSelector: "metadata.name!=node1,metadata.name!=node2,metadata.name!=node3",
	}))
	for _, m := range c.nodes {
		if m.kubeletChanged {
			m.RestartKubelet()
		}
		lab.Must(c.t, retry.RetryOnConflict(retry.DefaultRetry, func() error {
			node, err := nodes.Get(background, m.Name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			node.Labels, node.Annotations = m.atStart.Labels, m.atStart.Annotations
			node.Spec.Taints, node.Spec.Unschedulable = nil, false
			_, err = nodes.Update(background, node, metav1.UpdateOptions{})
			return err
		}))
	}
}
