package cluster

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// DNSConfigWarnings gives kubelet's DNSConfigForming message for each pod that has one, by the pod's UID.
// Events outlive their pods, and a StatefulSet reuses names. An empty namespace means all.
func (c *Client) DNSConfigWarnings(ctx context.Context, namespace string) (map[types.UID]string, error) {
	events, err := List[corev1.Event](ctx, c, Query{Namespace: namespace, Fields: "reason=DNSConfigForming,involvedObject.kind=Pod"})
	// After a change on the node, a pod has events with the old servers too.
	slices.SortStableFunc(events, func(a, b corev1.Event) int { return b.LastTimestamp.Compare(a.LastTimestamp.Time) })
	started := c.kubeletStarts(ctx)
	warnings := map[types.UID]string{}
	for _, event := range events {
		if event.LastTimestamp.Time.Before(started[event.Source.Host]) { // a kubelet that still has cause says so again
			continue
		}
		// Kubelet gives the same reason for too many search domains; the nameservers matter more.
		if uid := event.InvolvedObject.UID; len(AppliedNameservers(warnings[uid])) == 0 {
			warnings[uid] = event.Message
		}
	}
	return warnings, err
}

// kubeletStarts tells when each node's kubelet last started, as far as the events that may be read do.
func (c *Client) kubeletStarts(ctx context.Context) map[string]time.Time {
	events, _ := List[corev1.Event](ctx, c, Query{Namespace: corev1.NamespaceDefault, Fields: "reason=Starting,source=kubelet,involvedObject.kind=Node"})
	started := map[string]time.Time{}
	for _, event := range events {
		if node := event.InvolvedObject.Name; event.LastTimestamp.After(started[node]) {
			started[node] = event.LastTimestamp.Time
		}
	}
	return started
}

// AppliedNameservers reads from a DNSConfigForming message which nameservers kubelet kept.
func AppliedNameservers(message string) []netip.Addr {
	_, line, _ := strings.Cut(message, "the applied nameserver line is:")
	var addrs []netip.Addr
	for word := range strings.FieldsSeq(line) {
		if addr, err := netip.ParseAddr(word); err == nil {
			addrs = append(addrs, addr.WithZone("").Unmap())
		}
	}
	return addrs
}

// lastWarning is the message of the latest warning that has these fields, as far as the user may read events.
func (c *Client) lastWarning(ctx context.Context, namespace, fields string) string {
	events, _ := List[corev1.Event](ctx, c, Query{Namespace: namespace, Fields: "type=Warning," + fields})
	var last corev1.Event
	for _, event := range events {
		if !event.LastTimestamp.Before(&last.LastTimestamp) {
			last = event
		}
	}
	return oneLine(last.Message)
}
