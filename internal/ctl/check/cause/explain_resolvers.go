package cause

import (
	"cmp"
	"fmt"
	"slices"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

// resolvers explains a failure of a name that upstreams took.
func (e explanation) resolvers() Verdict {
	asked := func(r api.ResolverAnswer) bool { return r.Outcome != api.NotAsked }
	used := cmp.Or(e.find(func(r api.ResolverAnswer) bool { return asked(r) && r.Address == e.route.Server }), e.find(asked))
	knower := e.knower()
	switch {
	case used == nil:
		return fails(NoResolver, fmt.Sprintf("The replica has no resolver to ask for %s.", e.subject), runDoctor)
	case used.Outcome == api.Withheld, isSinkhole(e.route.Answer):
		return fails(Blocked, fmt.Sprintf("%s withholds %s on purpose: it %s.", snapshot.ServerName(used.Address), e.subject, says(used.Answer)),
			fmt.Sprintf("If the name should work, allow it on %s, or repair its DNSSEC signatures if they are the reason.", snapshot.ServerName(used.Address)))
	case isLocal(*used) && !usable(used.Answer) && (knower != nil || !denies(used.Answer)):
		return fails(LocalResolver, fmt.Sprintf("The node's local resolver is asked first and %s for %s%s.", says(used.Answer), e.subject, e.althoughKnown()),
			fmt.Sprintf("Pods get what CoreDNS's node gets. Correct the DNS routes there; with systemd-resolved, start with `resolvectl query -- %s`.", e.Name))
	case knower != nil && denies(e.route.Answer) && denies(used.Answer) && e.rank(used) < e.rank(knower):
		return e.order(used, knower)
	case knower != nil && used.Outcome == api.Failed && used.PrivateZone != "":
		return fails(ResolverDown, fmt.Sprintf("%s has the private zone %s and %s for %s, so the answer of %s does not count.",
			snapshot.ServerName(used.Address), bare(used.PrivateZone), says(used.Answer), e.subject, snapshot.ServerName(knower.Address)),
			fmt.Sprintf("Repair the zone on %s.", snapshot.ServerName(used.Address)))
	case knower != nil && knower.State == api.Standby && !usable(used.Answer):
		return fails(ResolverDown, fmt.Sprintf("%s %s for %s. %s knows it, but %s.", snapshot.ServerName(used.Address), says(used.Answer), e.subject, snapshot.ServerName(knower.Address), whyUnused(knower)),
			fmt.Sprintf("Repair %s, or %s.", snapshot.ServerName(used.Address), e.forwardTo(knower)))
	case knower != nil:
		return fails(Intermittent, fmt.Sprintf("The replica %s for %s, but %s resolved it a moment later.", says(e.route.Answer), e.subject, snapshot.ServerName(knower.Address)),
			e.intermittentFix(knower))
	case !slices.ContainsFunc(e.Resolvers, func(r api.ResolverAnswer) bool { return denies(r.Answer) }):
		return e.noAnswer(used)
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
	otherwise := "If another server has the name, " + e.o.setup.addForward(e.zone(), "ADDRESS") + "."
	if stub := e.find(func(r api.ResolverAnswer) bool { return snapshot.IsNodesLoopback(r.Source, r.Reason) }); stub != nil && e.find(isLocal) == nil {
		return fails(Unknown, fmt.Sprintf("No resolver knows %s, of those that CoreDNS can reach. The node also has a local one, %s, which may route the name to a VPN.",
			e.subject, snapshot.ServerName(stub.Address)),
			fmt.Sprintf("If the name resolves on the node, add the node agent: %s. %s", e.o.setup.addAgent(), otherwise))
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
	return e.o.setup.addForward(e.zone(), snapshot.ServerName(r.Address))
}

// order never says to remove the first resolver: the other may serve only its own zones.
func (e explanation) order(first, knower *api.ResolverAnswer) Verdict {
	firstName := snapshot.ServerName(first.Address)
	fix := fmt.Sprintf("Unless %s blocks the name on purpose, %s.", firstName, e.forwardTo(knower))
	if knower.State == api.Active && first.Outcome == api.NXDomain {
		fix += " For all such names, " + e.o.setup.addFailover() + "."
	}
	how := "is asked first"
	if e.Unordered {
		how = "takes turns with it"
	}
	sentence := fmt.Sprintf("%s knows %s, but %s %s and %s.", snapshot.ServerName(knower.Address), e.subject, firstName, how, says(first.Answer))
	if why := whyNoSecondOpinion(knower); why != "" {
		sentence += fmt.Sprintf(" %s gives no second opinion: %s.", snapshot.ServerName(knower.Address), why)
	}
	return fails(ResolverOrder, sentence, fix)
}

// whyNoSecondOpinion is empty where the answer could have won, had it come in time and second opinions been on.
func whyNoSecondOpinion(r *api.ResolverAnswer) string {
	switch {
	case r.State == api.Standby:
		return whyUnused(r)
	case r.State == api.Down:
		return "it is down"
	case api.IsGlobal(cluster.AddressIn(r.Address)):
		return "it has a public address itself"
	case !r.Private():
		return "only a private answer beats a denial"
	}
	return ""
}

func whyUnused(standby *api.ResolverAnswer) string {
	if standby.Reason == api.LaterSource {
		return "its file is not the one in use"
	}
	return "it is a standby, which replaces only a resolver that is down"
}

func (e explanation) intermittentFix(knower *api.ResolverAnswer) string {
	switch name := snapshot.ServerName(knower.Address); {
	case e.Unordered && !isLocal(*knower):
		return "The resolvers are not equal, so remove `policy` from `upstreams`, or " + e.forwardTo(knower) + "."
	case knower.State == api.Down || knower.Reason == api.Degraded:
		return fmt.Sprintf("%s has been failing (%s). Repair it, or the way to it from CoreDNS's pods.", name, knower.Reason)
	default:
		return fmt.Sprintf("Look it up again. If it fails again, check %s for lost packets or a rate limit.", name)
	}
}

// noAnswer tells resolvers that are down from a zone that is broken behind resolvers that work.
func (e explanation) noAnswer(used *api.ResolverAnswer) Verdict {
	sentence := fmt.Sprintf("No resolver answers for %s: %s %s.", e.subject, snapshot.ServerName(used.Address), says(used.Answer))
	if used.State == api.Active && used.Reason == "" {
		return fails(ResolverDown, sentence, "Look up another name. If that works, repair the name servers of this name's zone. If not, repair the resolver.")
	}
	return fails(ResolverDown, sentence, "Repair the resolvers, or the way to them from CoreDNS's pods, such as a firewall or a NetworkPolicy.")
}
