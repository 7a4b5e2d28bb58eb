package check

import (
	"fmt"
	"slices"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/shell"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/resolvers"
)

// server is a resolver, as one replica sees it in one zone.
type server struct {
	state.Candidate
	replica snapshot.Replica
	zone    state.Zone
}

func (c server) String() string { return c.Address + " (from " + snapshot.SourceName(c.Source) + ")" }

// isLocal reports whether it is the node's own, behind the agent.
func (c server) isLocal() bool { return api.IsAgentSocket(c.Source) }

// Resolver files belong to nodes, so findings about servers and files name the node.
func nodeOf(r snapshot.Replica) string { return "node/" + r.Pod.Spec.NodeName }

// eachServer makes a check from a function that judges one server, and gives nil if all is well.
func eachServer(judge func(facts, server) *Finding) func(facts) []Finding {
	return func(s facts) (findings []Finding) {
		for r, zone := range s.Zones() {
			for _, c := range zone.Candidates {
				if finding := judge(s, server{c, r, zone}); finding != nil {
					finding.Object = nodeOf(r)
					findings = append(findings, *finding)
				}
			}
		}
		return findings
	}
}

// judgeDown leaves a zone with no server at all to checkActive. A server without a route is no
// fault: IPv4-only pods see the IPv6 resolvers of a dual-stack node. Nor is one that the node has dropped.
func judgeDown(s facts, c server) *Finding {
	active := len(c.zone.In(api.Active))
	if c.State != api.Down || c.isLocal() || active == 0 || c.Reason == api.NoRoute || c.zone.Stale(c.Source) || onlyPinned(c.zone, c.Candidate) {
		return nil
	}
	return &Finding{
		Problem: fmt.Sprintf("The resolver %s is down: %s.", c, c.Reason),
		Cost:    fmt.Sprintf("Less redundancy (active servers: %d), and names that only it knows fail.", active),
		Fixes:   []Fix{s.lookup("Bring it back, and it is used again by itself"), s.remove(c, "If it is gone for good, and serves no zone of its own")},
	}
}

// onlyPinned reports whether the node has moved on to other servers, and only the pod's dnsConfig still names this one.
func onlyPinned(zone state.Zone, c state.Candidate) bool {
	return c.Source == snapshot.OwnFile && slices.ContainsFunc(zone.In(api.Active), func(active state.Candidate) bool {
		return active.Source != snapshot.OwnFile && active.Source != resolvers.Fallback
	})
}

func judgeLooping(s facts, c server) *Finding {
	if c.State != api.Looping || c.isLocal() {
		return nil
	}
	exclude := "If it is meant to serve cluster names, exclude it beside any that you exclude already. With the image alone, set " + api.ExcludeVariable + " instead"
	return &Finding{
		Problem: fmt.Sprintf("The resolver %s sends queries back to this cluster's DNS.", c),
		Cost:    "It is never asked, so there is one resolver fewer than the file suggests. Stock CoreDNS would exit on it.",
		Fixes:   []Fix{s.install(c.replica.Instance, exclude, "--cluster-dns", "ADDRESSES"), s.remove(c, "If not")},
	}
}

// judgeDegraded offers no removal: a resolver that drops some names may be the only one that knows others.
func judgeDegraded(s facts, c server) *Finding {
	if c.State != api.Active || c.Reason != api.Degraded {
		return nil
	}
	return &Finding{
		Problem: fmt.Sprintf("The resolver %s is degraded: it drops questions that another one answers.", c),
		Cost:    "Those questions wait before the next resolver is asked, and one that only it can answer may fail.",
		Fixes:   []Fix{s.lookup("Look for a lost uplink, a rate limit or a firewall that drops AAAA. If the others know all of its names, list it last")},
	}
}

// judgeDisagreeing offers no removal either: the resolver may be the only one with the public names.
func judgeDisagreeing(s facts, c server) *Finding {
	if !snapshot.Disagrees(c.Candidate) || s.complementsAnother(c) {
		return nil
	}
	return &Finding{
		Problem: fmt.Sprintf("The resolver %s has denied names that another one resolves.", c),
		Cost:    "Those names fail whenever the other is down, and at random for programs that treat the two as equal.",
		Fixes:   []Fix{s.restart(c.replica, "Make it resolve the same names, and then reset the count")},
	}
}

// complementsAnother reports whether it has the public names and an earlier resolver only its own zones, or the reverse.
func (s facts) complementsAnother(c server) bool {
	resolves := func(a api.ResolverAnswer) bool { return a.Outcome == api.Resolved }
	refuses := func(a api.ResolverAnswer) bool { return a.Outcome == api.NXDomain || a.Outcome == api.Failed }
	for _, asked := range s.Compared {
		answers := slices.DeleteFunc(slices.Clone(asked.Resolvers), func(a api.ResolverAnswer) bool { return a.State != api.Active })
		i := slices.IndexFunc(answers, func(a api.ResolverAnswer) bool { return a.Address == c.Address })
		if asked.Replica.Pod == c.replica.Pod && asked.Name == snapshot.DefaultName && i >= 0 {
			before, own, after := answers[:i], answers[i], answers[i+1:]
			return !slices.ContainsFunc(before, resolves) &&
				(resolves(own) && slices.ContainsFunc(before, refuses) || refuses(own) && slices.ContainsFunc(after, resolves))
		}
	}
	return false
}

// judgeLocal is judgeDown and judgeLooping for the server behind the agent, which no file of ours can drop.
func judgeLocal(s facts, c server) *Finding {
	if !c.isLocal() || c.State != api.Down && c.State != api.Looping {
		return nil
	}
	finding := &Finding{Cost: routesLost}
	if node := c.replica.Pod.Spec.NodeName; c.State == api.Down {
		dig := shell.Join("dig", "@"+cluster.AddressIn(c.Address).String(), "NAME")
		finding.Problem = fmt.Sprintf("The node's local resolver, %s, is down through the agent: %s.", c.Address, c.Reason)
		finding.Fixes = []Fix{{"On " + node + ", see whether it answers, and start it if not", dig}, s.describeAgent()}
	} else {
		finding.Problem = fmt.Sprintf("The node's local resolver, %s, sends every name back to this cluster's DNS.", c.Address)
		finding.Fixes = []Fix{{"On " + node + ", send only the cluster's domain to cluster DNS. For systemd-resolved, this shows the routes", "resolvectl status"}}
	}
	return finding
}

// remove is the fix that takes a server out of the source that lists it.
func (s facts) remove(c server, description string) Fix {
	r := c.replica
	description += ", take it out of the Corefile if that names it. Otherwise "
	switch file, isNodes := snapshot.OnNode(c.Source); {
	case isNodes:
		return Fix{description + "take it out of the network settings of " + r.Pod.Spec.NodeName + ", and out of its file", shell.Join("sudoedit", file)}
	case c.Source == snapshot.OwnFile && !r.Inherits():
		return s.install(r.Instance, description+"pin others", "--nameserver", "ADDRESS")
	default:
		return s.restart(r, description+"take it out of the network settings of "+r.Pod.Spec.NodeName+", and give the pods the new list")
	}
}
