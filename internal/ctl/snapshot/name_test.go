package snapshot

import "testing"

func TestClusterDomain(t *testing.T) {
	for line, want := range map[string]string{
		"kubernetes in-addr.arpa k8s.corp.test. ip6.arpa": "k8s.corp.test",
		"kubernetes 10.0.0.0/8 corp.test":                 "corp.test",
		"kubernetes":                                      "cluster.local",
	} {
		if got := ClusterDomain(". {\n" + line + "\n}\n"); got != want {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}
