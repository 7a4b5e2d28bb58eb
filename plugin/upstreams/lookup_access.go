package upstreams

import (
	"crypto/subtle"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"reflect"
	"strings"

	"github.com/coredns/coredns/core/dnsserver"
	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/api"
)

// A lookup shows the answers of every resolver, so it would get a pod around one that filters. Three
// things keep pods out. The opcode stops at any resolver or server block that forwards to us. The
// connection must be on loopback. And the pod's UID stops what shares our loopback, or relays bytes to it.

const serviceAccountToken = "/var/run/secrets/kubernetes.io/serviceaccount/token" //nolint:gosec // a path

// mayBePortForward reports whether w is plain DNS over TCP from loopback to loopback. A service mesh
// also connects from loopback, but to the pod's address.
func mayBePortForward(server *dnsserver.Server, w dns.ResponseWriter) bool {
	isLoopback := func(addr net.Addr) bool {
		tcp, ok := addr.(*net.TCPAddr)
		return ok && tcp.IP.IsLoopback()
	}
	return server != nil && strings.HasPrefix(server.Addr, "dns://") && isLoopback(w.RemoteAddr()) && isLoopback(w.LocalAddr())
}

func admitLookup(server *dnsserver.Server, payload []byte) (request api.LookupRequest, err error) {
	// Any block of a listener can turn proxyproto on for all, and only a private field tells.
	if policy := reflect.ValueOf(server).Elem().FieldByName("connPolicy"); policy.Kind() != reflect.Func || !policy.IsNil() {
		return request, errors.New("with proxyproto, any client can claim to be on loopback")
	}
	if err := json.Unmarshal(payload, &request); err != nil {
		return request, fmt.Errorf("the request does not parse: %w", err)
	}
	_, isName := dns.IsDomainName(request.Name)
	switch uid := ownPodUID(); {
	case uid == "":
		return request, fmt.Errorf("the pod has no service account token to tell its UID; set %s to metadata.uid", api.PodUIDVariable)
	case subtle.ConstantTimeCompare([]byte(uid), []byte(request.PodUID)) != 1:
		return request, errors.New("the request is for a pod with another UID")
	case request.State:
	case !isName || !dns.IsFqdn(request.Name) || request.Type == dns.TypeAXFR || request.Type == dns.TypeIXFR:
		return request, errors.New("the question cannot be asked")
	}
	return request, nil
}

func ownPodUID() string {
	if uid := os.Getenv(api.PodUIDVariable); uid != "" {
		return uid
	}
	token, _ := os.ReadFile(serviceAccountToken) // without one, the UID is unknown
	return podUIDIn(string(token))
}

// podUIDIn reads the claim with which kubelet binds a token to its pod.
func podUIDIn(token string) string {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return ""
	}
	var claims struct {
		Kubernetes struct{ Pod struct{ UID string } } `json:"kubernetes.io"`
	}
	text, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(text, &claims) != nil {
		return ""
	}
	return claims.Kubernetes.Pod.UID
}
