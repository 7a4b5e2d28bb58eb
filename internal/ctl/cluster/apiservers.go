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
	all = slices.DeleteFunc(all, func(lease coordinationv1.Lease) bool {
		return lease.Spec.RenewTime == nil || lease.Labels[corev1.LabelHostname] == ""
	})
	for _, lease := range all {
		gone := slices.ContainsFunc(all, func(other coordinationv1.Lease) bool {
			return other.Spec.RenewTime.Sub(lease.Spec.RenewTime.Time) > apiServerSilence
		})
		if !gone {
			hostnames = append(hostnames, lease.Labels[corev1.LabelHostname])
		}
	}
	return hostnames, err
}
