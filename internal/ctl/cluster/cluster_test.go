package cluster

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/clientcmd"
)

func writeKubeconfig(t *testing.T, server string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	text := fmt.Sprintf(`{"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c", "namespace": "apps"}}],
		"clusters": [{"name": "c", "cluster": {"server": %q}}]}`, server)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// serve connects to an API server that answers /version by itself and all else by handler.
func serve(t *testing.T, handler http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Path != "/version" {
			handler(w, r)
		}
	}))
	t.Cleanup(server.Close)
	client, err := Connect(t.Context(), Target{Kubeconfig: writeKubeconfig(t, server.URL)})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestConnectFailsInOneLine(t *testing.T) {
	closed := httptest.NewServer(nil)
	closed.Close()
	stranger := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	defer stranger.Close()

	for want, target := range map[string]Target{
		"cannot reach the cluster at " + closed.URL:    {Kubeconfig: writeKubeconfig(t, closed.URL)},
		"does not accept the kubeconfig's credentials": {Kubeconfig: writeKubeconfig(t, stranger.URL)},
		"no such file":                       {Kubeconfig: filepath.Join(t.TempDir(), "absent")},
		`context "elsewhere" does not exist`: {Kubeconfig: writeKubeconfig(t, closed.URL), Context: "elsewhere"},
	} {
		_, err := Connect(t.Context(), target)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %q, want one line with %q", err, want)
		}
	}
}

func TestFindsTheNodesKubeconfigLast(t *testing.T) {
	home := clientcmd.RecommendedHomeFile
	t.Cleanup(func() { clientcmd.RecommendedHomeFile = home })
	clientcmd.RecommendedHomeFile = filepath.Join(t.TempDir(), "absent")
	onNode := []string{writeKubeconfig(t, "https://node.test")}

	for variable, want := range map[string]string{"": "https://node.test", writeKubeconfig(t, "https://own.test"): "https://own.test"} {
		t.Setenv("KUBECONFIG", variable)
		if config, err := loadConfig(Target{}, onNode); err != nil || config.Host != want {
			t.Errorf("KUBECONFIG=%q: got %v, %v; want %s", variable, config, err, want)
		}
	}
}

func TestListsPageByPage(t *testing.T) {
	const total = 1234
	pages := 0
	client := serve(t, func(w http.ResponseWriter, r *http.Request) {
		pages++
		first, _ := strconv.Atoi(r.FormValue("continue"))
		limit, _ := strconv.Atoi(r.FormValue("limit"))
		var page corev1.PodList
		for n := first; n < min(first+limit, total); n++ {
			var pod corev1.Pod
			pod.Name = strconv.Itoa(n)
			page.Items = append(page.Items, pod)
		}
		if first+limit < total {
			page.Continue = strconv.Itoa(first + limit)
		}
		_ = json.NewEncoder(w).Encode(page)
	})
	pods, err := client.Pods(t.Context(), Query{})
	if err != nil || len(pods) != total || pods[total-1].Name != "1233" || pages != 3 {
		t.Errorf("got %d pods in %d pages, %v", len(pods), pages, err)
	}
}

func TestForbiddenNamesThePermission(t *testing.T) {
	client := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprint(w, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "Forbidden", "code": 403,
			"message": "User \"x\" cannot list resource \"deployments\""}`)
	})
	_, err := client.Workloads(t.Context(), client.Here(), KindDeployment)
	if want := "missing permission to list deployments.apps in kube-system"; !apierrors.IsForbidden(err) || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestMetricsThroughTheProxy(t *testing.T) {
	client := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/api/v1/namespaces/dns/pods/p:9253/proxy/metrics" {
			t.Errorf("asked for %s", r.URL.Path)
		}
		fmt.Fprint(w, "# TYPE asked counter\nasked{to=\"a\"} 2\nasked{to=\"b\"} 3\n")
	})
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Ports: []corev1.ContainerPort{{Name: "metrics", ContainerPort: 9253}}}}}}
	pod.Namespace, pod.Name = "dns", "p"
	metrics, err := client.Scrape(t.Context(), pod)
	if err != nil || !strings.HasSuffix(string(metrics), "} 3\n") {
		t.Errorf("got %q, %v", metrics, err)
	}
}

func TestRefusedConnectionIsNoMissingPermission(t *testing.T) {
	for cause, want := range map[string]string{
		"connection refused": "it refuses connections on port 9153; its Corefile needs `prometheus :9153`",
		"no route to host":   "the API server cannot connect to the pod: error trying to reach service: dial tcp 192.0.2.1:9153: connect: no route to host",
	} {
		client := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusServiceUnavailable)
			fmt.Fprintf(w, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "ServiceUnavailable", "code": 503,
				"message": "error trying to reach service: dial tcp 192.0.2.1:9153: connect: %s"}`, cause)
		})
		pod := &corev1.Pod{}
		pod.Namespace, pod.Name = "dns", "p"
		if _, err := client.Scrape(t.Context(), pod); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAppliedNameservers(t *testing.T) {
	got := AppliedNameservers("Nameserver limits were exceeded, some nameservers have been omitted, the applied nameserver line is: fe80::1%eth0 192.0.2.1")
	if want := []netip.Addr{netip.MustParseAddr("fe80::1"), netip.MustParseAddr("192.0.2.1")}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := AppliedNameservers("Search Line limits were exceeded, the applied search line is: 192.0.2.1"); got != nil {
		t.Errorf("got %v from a search line", got)
	}
}

func TestADeleteWithoutANameIsNotSent(t *testing.T) {
	client := serve(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("got %s %s", r.Method, r.URL.Path) })
	if err := client.Delete(t.Context(), KindConfigMap, ""); err == nil {
		t.Error("it has not failed")
	}
}
