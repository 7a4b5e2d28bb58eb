package cluster

import (
	"context"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
)

// apiServerSilence is how far an API server's Lease may lag behind the others'. It is renewed every 10 s,
// and stays for an hour after the server has gone.
const apiServerSilence = time.Minute

// APIServers lists the host names of the API servers that run. Before Kubernetes 1.27 it finds none.
func (c *Client) APIServers(ctx context.Context) (hostnames []string, err error) {
	q := Query{Namespace: DefaultNamespace, Labels: "apiserver.kubernetes.io/identity=kube-apiserver"}
	all, err := List[coordinationv1.Lease](ctx, c, q)
	for _, lease := range all {
		name, renewed := lease.Labels[corev1.LabelHostname], lease.Spec.RenewTime
		outlives := func(other coordinationv1.Lease) bool {
			return other.Spec.RenewTime != nil && other.Spec.RenewTime.Sub(renewed.Time) > apiServerSilence
		}
		if name != "" && renewed != nil && !slices.ContainsFunc(all, outlives) {
			hostnames = append(hostnames, name)
		}
	}
	return hostnames, err
}
