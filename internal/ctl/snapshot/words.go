package snapshot

import (
	"net/netip"
	"strings"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/resolvers"
)

const (
	// OwnFile is the pod's own resolver file, which kubelet writes.
	OwnFile = "/etc/resolv.conf"
	// LocalResolver is what reports call the server behind the agent's socket.
	LocalResolver = "the node's local resolver"
	// WithoutMounts says what the image alone lacks.
	WithoutMounts = "without the mounts, a pod has only the resolvers that kubelet gave it: at most three, and it misses each change on the node until it is made anew"
)

// OnNode is where the node keeps a file that the pod reads.
func OnNode(source string) (nodePath string, isNodes bool) {
	if api.IsAgentCopy(source) {
		return resolvers.NodeFile, true
	}
	rest, isNodes := strings.CutPrefix(source, manifest.HostRoot+"/")
	return "/" + rest, isNodes
}

// SourceName says what the agent's paths stand for. Any other source is named by its path.
func SourceName(source string) string {
	switch {
	case api.IsAgentSocket(source):
		return LocalResolver + ", through the agent"
	case api.IsAgentCopy(source):
		return "the node's /etc/resolv.conf, through the agent"
	}
	return source
}

// ServerName leaves out the usual port.
func ServerName(address string) string {
	if server, err := netip.ParseAddrPort(address); err == nil && server.Port() == cluster.DNSPort {
		return server.Addr().String()
	}
	return address
}

// IsRoutineSkip reports whether a server is skipped for a reason that nobody needs to know.
func IsRoutineSkip(reason api.Reason) bool {
	return reason == api.Reason(resolvers.Duplicate) || reason == api.Reason(resolvers.Loopback)
}

// IsNodesLoopback knows the local resolver that the node's programs ask, and pods cannot reach.
func IsNodesLoopback(source string, reason api.Reason) bool {
	return source == manifest.HostRoot+resolvers.NodeFile && reason == api.Reason(resolvers.Loopback)
}
