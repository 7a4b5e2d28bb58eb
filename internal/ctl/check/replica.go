package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/shell"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/resolvers"
	"example.com/coredns-upstreams/internal/resolvers/resolvconf"
)

// pinnedFile is the pod's own resolver file, which holds its dnsConfig.
const pinnedFile = snapshot.OwnFile

// Resolver files belong to nodes, so findings about servers and files name the node.
func nodeOf(r snapshot.Replica) string { return "node/" + r.Pod.Spec.NodeName }

func sourceName(path string) string {
	if nodePath, isNodes := snapshot.OnNode(path); isNodes {
		return nodePath
	}
	if path == pinnedFile {
		return "the pod's dnsConfig"
	}
	return path
}

func serverName(r snapshot.Replica, c state.Candidate) string {
	if inCorefile(r, c) {
		return c.Address + " (from the Corefile)"
	}
	if c.Source == pinnedFile && r.Inherits() {
		return c.Address + " (from kubelet's copy of the node's file)"
	}
	return c.Address + " (from " + sourceName(c.Source) + ")"
}

// renewCopy is the fix for a pod that has only kubelet's copy, which kubelet writes once.
func (s facts) renewCopy(r snapshot.Replica, description string) Fix {
	return s.restart(r, fmt.Sprintf("%s in the network settings of %s, and then give the pods the new list", description, r.Pod.Spec.NodeName))
}

// restart warns where it would leave the cluster without DNS.
func (s facts) restart(r snapshot.Replica, description string) Fix {
	if s.mayStopAll(r.Instance) {
		description += " (fix the finding rollout first, or DNS is down meanwhile)"
	}
	return Fix{description, s.kubectl("rollout", "restart", r.Instance.Live.String())}
}

// remove is the fix that takes a server out of the source that lists it.
func (s facts) remove(r snapshot.Replica, zone state.Zone, c state.Candidate, description string) Fix {
	if file, isNodes := snapshot.OnNode(c.Source); isNodes && !inCorefile(r, c) {
		return removeFromNode(r.Pod.Spec.NodeName, file, zone, c, description)
	}
	if c.Source != pinnedFile || inCorefile(r, c) {
		return byKubectl(r.Instance, description+": take it out of the Corefile", s.kubectl("edit", configMapOf(r.Instance)))
	}
	if r.Inherits() {
		return s.renewCopy(r, description+": drop it")
	}
	return s.pinOthers(r, zone, c.Address, description+": pin others")
}

// pinOthers gives CoreDNS a pin of its active servers, but for one.
func (s facts) pinOthers(r snapshot.Replica, zone state.Zone, except, description string) Fix {
	var others []string
	for _, other := range zone.In(api.Active) {
		if other.Address != except && !api.IsAgentSocket(other.Source) && len(others) < resolvconf.LibcLimit {
			others = append(others, cluster.AddressIn(other.Address).String())
		}
	}
	return s.install(r.Instance, description, "--nameserver", cmp.Or(strings.Join(others, ","), "ADDRESS"))
}

// awkWord puts a line's address into word[1]. Line ends, comments and letter case make no difference to the plugin either.
const awkWord = `{ split(tolower($2), word, /[#;\r]/) }`

// removeFromNode never takes the last server out of a file, which the node itself needs.
func removeFromNode(node, file string, zone state.Zone, c state.Candidate, description string) Fix {
	program := fmt.Sprintf(`%s word[1] != "%s"`, awkWord, cluster.AddressIn(c.Address))
	action := "take it out of the network settings, and out of the file"
	if !slices.ContainsFunc(zone.Candidates, func(other state.Candidate) bool {
		return other.Source == c.Source && other.Address != c.Address && other.Reason != api.Reason(resolvers.Invalid)
	}) {
		program += ` { print } END { print "nameserver ADDRESS" }`
		action = "put another in its place, in the network settings and in the file, which lists no other"
	}
	return Fix{
		fmt.Sprintf("%s: as root on %s, and on any other node that lists it, %s", description, node, action),
		shell.Rewrite(file, shell.Join("awk", program, file)),
	}
}
