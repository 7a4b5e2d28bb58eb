package cause

import (
	"cmp"
	"fmt"
	"slices"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

// resolvers explains a failure of a name that upstreams took.
func (e explanation) resolvers() Verdict {
	asked := func(r api.ResolverAnswer) bool { return r.Outcome != api.NotAsked }
	used := cmp.Or(e.find(func(r api.ResolverAnswer) bool { return asked(r) && r.Address == e.route.Server }), e.find(asked))
	if used == nil {
		return fails(NoResolver, fmt.Sprintf("The replica has no resolver to ask for %s.", e.subject), runDoctor)
	}
	switch name, knower := snapshot.ServerName(used.Address), e.knower(); {
	case used.Outcome == api.Withheld, isSinkhole(e.route.Answer):
		return fails(Blocked, fmt.Sprintf("%s withholds %s on purpose: it %s.", name, e.subject, says(used.Answer)),
			fmt.Sprintf("If the name should work, allow it on %s, or repair its DNSSEC signatures if they are the reason.", name))
	case isLocal(*used) && !usable(used.Answer) && (knower != nil || !denies(used.Answer)):
		return fails(LocalResolver, fmt.Sprintf("The node's local resolver is asked first and %s for %s%s.", says(used.Answer), e.subject, e.althoughKnown()),
			fmt.Sprintf("Pods get what CoreDNS's node gets. Correct the DNS routes there; with systemd-resolved, start with `resolvectl query -- %s`.", e.Name))
	case knower != nil && denies(e.route.Answer) && denies(used.Answer) && e.rank(used) < e.rank(knower):
		return e.order(used, knower)
	case knower != nil && (used.Outcome == api.Failed && used.PrivateZone != "" || knower.State == api.Standby && !usable(used.Answer)):
		return fails(ResolverDown, fmt.Sprintf("%s %s for %s%s. Its error stands if the other is a standby, or the name is in its private zone.",
			name, says(used.Answer), e.subject, e.althoughKnown()), fmt.Sprintf("Repair %s.", name))
	case knower != nil:
		return fails(Intermittent, fmt.Sprintf("The replica %s for %s, but %s resolved it a moment later.", says(e.route.Answer), e.subject, snapshot.ServerName(knower.Address)),
			"Look it up again. If it fails again, check that resolver for lost packets or a rate limit, and take any `policy` out of the Corefile.")
	case !slices.ContainsFunc(e.Resolvers, func(r api.ResolverAnswer) bool { return denies(r.Answer) }):
		return fails(ResolverDown, fmt.Sprintf("No resolver answers for %s: %s %s.", e.subject, name, says(used.Answer)),
			"If other names work, repair the name servers of this name's zone. If not, repair the resolvers, or the way to them from CoreDNS's pods.")
	}
	// A resolver of a later source or without a route was not meant to answer, nor a local one that refuses.
	broken := e.find(func(r api.ResolverAnswer) bool {
		excused := r.Reason == api.NoRoute || isLocal(r) && r.Rcode == "REFUSED"
		return asked(r) && !denies(r.Answer) && !excused && (r.Source == used.Source || e.rank(&r) < e.rank(used))
	})
	switch {
	case broken != nil:
		name := snapshot.ServerName(broken.Address)
		return fails(ResolverDown, fmt.Sprintf("%s may know %s, but it %s, and no other resolver knows the name.", name, e.subject, says(broken.Answer)),
			fmt.Sprintf("Repair %s, or the way to it from CoreDNS's pods. If it does not serve this name, check the spelling.", name))
	case e.route.Outcome == api.NoData:
		return e.noSuchType("the resolvers have no")
	}
	otherwise := "If another server has the name, " + e.o.addForward(e.zone(), "ADDRESS") + "."
	if stub := e.find(func(r api.ResolverAnswer) bool { return snapshot.IsNodesLoopback(r.Source, r.Reason) }); stub != nil && e.find(isLocal) == nil {
		return fails(Unknown, fmt.Sprintf("No resolver knows %s, of those that CoreDNS can reach. The node also has a local one, %s, which may route the name to a VPN.",
			e.subject, snapshot.ServerName(stub.Address)),
			e.o.install("If the name resolves on the node, add the node agent", "--node-agent")+" "+otherwise)
	}
	return fails(Unknown, fmt.Sprintf("No resolver knows %s.", e.subject), "Check the spelling. "+otherwise)
}

// isLocal reports whether a resolver is the node's own, behind the agent.
func isLocal(r api.ResolverAnswer) bool { return api.IsAgentSocket(r.Source) }

func (e explanation) rank(r *api.ResolverAnswer) int {
	return slices.IndexFunc(e.Resolvers, func(other api.ResolverAnswer) bool { return other.Address == r.Address && other.Source == r.Source })
}

// zone is for a forward. A wider one could take names that only another resolver knows.
func (e explanation) zone() string { return bare(cmp.Or(e.RewrittenTo, e.Name)) }

func (e explanation) forwardTo(r *api.ResolverAnswer) string {
	return e.o.addForward(e.zone(), snapshot.ServerName(r.Address))
}

// order never says to remove the first resolver: the other may serve only its own zones.
func (e explanation) order(first, knower *api.ResolverAnswer) Verdict {
	firstName := snapshot.ServerName(first.Address)
	fix := fmt.Sprintf("Unless %s blocks the name on purpose, %s.", firstName, e.forwardTo(knower))
	if knower.State == api.Active && first.Outcome == api.NXDomain {
		fix += " " + e.o.install("For all such names, ask the other resolvers too", "--failover-nxdomain")
	}
	how := "is asked first"
	if e.Unordered {
		how = "takes turns with it"
	}
	sentence := fmt.Sprintf("%s knows %s, but %s %s and %s.", snapshot.ServerName(knower.Address), e.subject, firstName, how, says(first.Answer))
	return fails(ResolverOrder, sentence+" In a second opinion, only a private answer beats a denial, and only from an active resolver with a private address.", fix)
}
