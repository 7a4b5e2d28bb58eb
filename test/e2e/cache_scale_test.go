//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"example.com/coredns-upstreams/test/e2e/harness"
	"example.com/coredns-upstreams/test/lab"
)

const manyNodes = 501

var copySuffix = regexp.MustCompile(`-copy\d+`)

// multiplied is a kubeconfig for a proxy that lists each node and each cache many times. A request to a copy
// goes to its original, so every port-forward is real. The times are logged, not asserted.
func (l cacheLab) multiplied() string {
	config := l.RESTConfig()
	config.NextProtos = []string{"http/1.1"} // for the upgrades
	transport, errTransport := rest.TransportFor(config)
	target, errURL := url.Parse(config.Host)
	lab.Must(l.t, errTransport)
	lab.Must(l.t, errURL)
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Transport: transport,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.URL.Path = copySuffix.ReplaceAllString(r.Out.URL.Path, "")
			if r.Out.Header.Del("Accept-Encoding"); isMultiplied(r.Out) {
				r.Out.Header.Set("Accept", "application/json")
			}
		},
		ModifyResponse: multiply,
	})
	l.t.Cleanup(proxy.Close)
	return writeTemp(l.t, "kubeconfig", fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: c
clusters: [{name: c, cluster: {server: %q}}]
contexts: [{name: c, context: {cluster: c}}]
`, proxy.URL))
}

func isMultiplied(r *http.Request) bool {
	return strings.HasSuffix(r.URL.Path, "/nodes") || strings.HasSuffix(r.URL.Path, "/pods")
}

func multiply(response *http.Response) error {
	if !isMultiplied(response.Request) {
		return nil
	}
	defer response.Body.Close()
	var list unstructured.UnstructuredList
	if err := json.NewDecoder(response.Body).Decode(&list); err != nil {
		return err
	}
	originals := slices.DeleteFunc(slices.Clone(list.Items), func(item unstructured.Unstructured) bool {
		return item.GetKind() != "Node" && item.GetGenerateName() != "nodelocaldns-"
	})
	for i := 1; i < manyNodes/3; i++ {
		for _, item := range originals {
			node, isPod, _ := unstructured.NestedString(item.Object, "spec", "nodeName")
			suffix, twin := fmt.Sprint("-copy", i), item.DeepCopy()
			if twin.SetName(item.GetName() + suffix); isPod {
				twin.Object["spec"].(map[string]any)["nodeName"] = node + suffix
			}
			list.Items = append(list.Items, *twin)
		}
	}
	text, err := list.MarshalJSON()
	response.Body = io.NopCloser(bytes.NewReader(text))
	response.Header.Del("Content-Length")
	return err
}

// fitsOneScreen is for a cluster in which a third of the sidecars have no resolver.
func (l cacheLab) fitsOneScreen() {
	const screen = 40
	kubeconfig := l.multiplied()
	for _, command := range []string{"status", "doctor"} {
		var result harness.Result
		l.Eventually("a finding about many sidecars", func() error { // a busy machine reads only a few in time
			start := time.Now()
			result = l.Upstreamsctl(command, "--kubeconfig", kubeconfig)
			l.t.Logf("with %d nodes, %s took %v", manyNodes, command, time.Since(start).Round(time.Millisecond))
			if !strings.Contains(result.Stdout, "has no working resolver. It is much the same on") {
				return errors.New("there is none")
			}
			return nil
		})
		wantExit(l.t, result, 1)
		if lines := strings.Count(result.Stdout+result.Stderr, "\n"); lines > screen {
			l.t.Errorf("%s prints %d lines", command, lines)
		}
	}
}
