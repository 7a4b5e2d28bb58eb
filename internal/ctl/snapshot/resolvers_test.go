package snapshot

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/api/state"
)

func TestStubZonesAreNoResolversOfTheNode(t *testing.T) {
	told, err := state.Parse([]byte(`coredns_proxy_conn_cache_misses_total{to="192.0.2.1:53"} 1
coredns_proxy_conn_cache_misses_total{to="192.0.2.2:53"} 1
coredns_proxy_conn_cache_misses_total{to="192.0.2.3:853"} 1
coredns_forward_healthcheck_failures_total{to="[2001:db8::1]:53"} 1
`))
	var s Snapshot
	s.DNS.ConfigMaps = []corev1.ConfigMap{{Data: map[string]string{"a.override": "forward corp.test 192.0.2.2:53 # not 192.0.2.1\n", "NodeHosts": "192.0.2.1 node\n"}}}
	if got, from := s.OwnResolvers(Replica{Pod: &corev1.Pod{}, State: told}); err != nil || fmt.Sprint(got) != "[192.0.2.1 2001:db8::1]" || from != FromMetrics {
		t.Errorf("got %v from %s, %v", got, from, err)
	}
}
