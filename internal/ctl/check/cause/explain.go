package cause

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/corefile"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

const runDoctor = "Run `upstreamsctl doctor`, which names the fix."

// explanation is the work on one name on one replica.
type explanation struct {
	NameResult
	o *Observation
	// subject is how sentences call the name.
	subject string
	// route is the answer with no cache in the way.
	route api.Route
}

// explain says why one replica answers one name as it does.
func (o *Observation) explain(n NameResult) Verdict {
	e := explanation{NameResult: n, o: o, subject: bare(n.Name), route: n.Fresh()}
	if n.RewrittenTo != "" {
		e.subject += " (rewritten to " + bare(n.RewrittenTo) + ")"
	}
	fresh := e.checkForwardOrder(e.uncached())
	switch cached := fmt.Sprintf("The cache holds %s for %s (TTL %d)", Summary(n.Reply.Answer), e.subject, n.Reply.TTL); {
	case n.Uncached == nil:
	case usable(n.Reply.Answer) && !fresh.Resolves:
		return resolves(Cached, fmt.Sprintf("%s, and then the name fails: %s", cached, fresh.Sentence), fresh.Fix)
	case !usable(n.Reply.Answer) && fresh.Resolves, conflict(n.Reply.Answer, e.route.Answer):
		return Verdict{
			usable(n.Reply.Answer), Cached, fmt.Sprintf("%s, but %s now %s.", cached, e.Origin(e.route), says(e.route.Answer)),
			"Wait until the entry expires. The `cache` line of the Corefile sets how long that takes.",
		}
	}
	return fresh
}

func (e explanation) uncached() Verdict {
	inCluster := dns.IsSubDomain(e.o.ClusterDomain+".", e.Name)
	switch plugin := e.route.Plugin; {
	case usable(e.route.Answer):
		return e.success()
	case denies(e.route.Answer) && e.aliasTarget() != "" && e.knower() == nil:
		return fails(BrokenAlias, fmt.Sprintf("%s is an alias of %s, which has no %s record.", e.subject, bare(e.aliasTarget()), e.o.Type),
			"Correct the alias, or look its target up to see why that fails.")
	case plugin == api.KubernetesPlugin, plugin == "" && inCluster:
		return e.clusterName()
	case plugin == api.UpstreamsPlugin:
		return e.resolvers()
	case plugin == api.ForwardPlugin:
		return fails(Forwarded, fmt.Sprintf("A `forward` sends %s to %s, which %s%s.", e.subject, snapshot.ServerName(e.route.Server), says(e.route.Answer), e.althoughKnown()),
			"Fix the name on that server, or change the `forward` in the Corefile or in a file that it imports.")
	case plugin == "", plugin == api.CachePlugin:
		return e.unseen()
	default:
		return fails(OtherPlugin, fmt.Sprintf("The %s plugin %s for %s before any resolver is asked%s.", plugin, says(e.route.Answer), e.subject, e.althoughKnown()),
			fmt.Sprintf("Change the `%s` entry in the Corefile or in a file that it imports, so that it passes this name on.", plugin))
	}
}

// checkForwardOrder knows a forward for the name's zone that gets no query, since a wider one stands above it.
func (e explanation) checkForwardOrder(v Verdict) Verdict {
	byForward := e.route.Plugin == api.UpstreamsPlugin || e.route.Plugin == api.ForwardPlugin || e.Limited != "" && v.Cause != NotInCluster
	labels := func(d corefile.Directive) int { return dns.CountLabel(dns.Fqdn(d.Args[0].Text)) }
	i := slices.IndexFunc(e.forwards, func(d corefile.Directive) bool { return labels(d) > labels(e.forwards[0]) })
	passesOn := func(option corefile.Directive) bool { return strings.HasPrefix(option.Name.Text, "next") }
	if !byForward || i < 0 || slices.ContainsFunc(e.forwards[0].Options, passesOn) {
		return v
	}
	above, below := e.forwards[0].Words(), e.forwards[i].Words()
	return Verdict{
		v.Resolves, ForwardOrder,
		fmt.Sprintf("`forward %s` gets no query, since `forward %s` stands above it and takes %s first; CoreDNS %s.",
			strings.Join(below, " "), strings.Join(above, " "), e.subject, says(e.route.Answer)),
		"Take that line out, and " + e.o.addForward(below[0], strings.Join(below[1:], " ")) + ".",
	}
}

// addForward gives k3s a server block, since some of its versions import an override below their own forward.
func (o *Observation) addForward(zone, servers string) string {
	const wait = ", and wait up to two minutes"
	if o.k3s {
		return fmt.Sprintf("put `forward . %s` in a server block for `%s:53`, in a key `NAME.server` of the ConfigMap coredns-custom"+wait, servers, zone)
	}
	return fmt.Sprintf("add `forward %s %s` to the Corefile, above any `forward .`"+wait, zone, servers)
}

func (e explanation) success() Verdict {
	sentence := fmt.Sprintf("%s resolves to %s", e.subject, Summary(e.Reply.Answer))
	if origin := e.Origin(e.route); origin != "" {
		sentence += ", from " + origin
	}
	if from := e.find(func(r api.ResolverAnswer) bool { return r.Address == e.route.Server && r.PrivateZone != "" }); from != nil {
		sentence += fmt.Sprintf(", which has the private zone %s", bare(from.PrivateZone))
	}
	if e.route.Overruled != "" {
		sentence += "; that second opinion beat the denial of " + snapshot.ServerName(e.route.Overruled)
	}
	cause := OtherPlugin
	switch e.route.Plugin {
	case "", api.CachePlugin, api.KubernetesPlugin:
		return resolves(Fine, sentence+".", "")
	case api.UpstreamsPlugin:
		cause = Fine
	case api.ForwardPlugin:
		cause = Forwarded
	}
	other := e.find(func(r api.ResolverAnswer) bool { return !isLocal(r) && conflict(r.Answer, e.route.Answer) })
	if other == nil || e.isFromLocal(e.route) { // the node's routes are there to differ from the files' servers
		return resolves(cause, sentence+".", "")
	}
	sentence += fmt.Sprintf(", but %s %s.", snapshot.ServerName(other.Address), says(other.Answer))
	if cause == Fine {
		return resolves(ResolverOrder, sentence, fmt.Sprintf("If %s is right, %s.", snapshot.ServerName(other.Address), e.forwardTo(other)))
	}
	return resolves(cause, sentence, fmt.Sprintf("If %s is right, change the `%s` entry in the Corefile or in a file that it imports.", snapshot.ServerName(other.Address), e.route.Plugin))
}

func (e explanation) aliasTarget() (target string) {
	for _, record := range e.route.Records {
		if record.Type == "CNAME" {
			target = record.Data
		}
	}
	return target
}

func (e explanation) noSuchType(who string) Verdict {
	return fails(NoSuchType, fmt.Sprintf("%s exists, but %s %s record for it.", e.subject, who, e.o.Type), "Ask for another type with --type, or add the record.")
}

func (e explanation) clusterName() Verdict {
	switch e.route.Outcome {
	case api.NoData:
		return e.noSuchType("the cluster has no")
	case api.NXDomain:
		return fails(NotInCluster, fmt.Sprintf("No Service or ready pod has the name %s.", e.subject),
			fmt.Sprintf("Find it with `kubectl get services,endpointslices -A`, and ask for SERVICE.NAMESPACE.svc.%s. A headless Service needs a ready pod.", e.o.ClusterDomain))
	default:
		return fails(OtherPlugin, fmt.Sprintf("%s is a name of the cluster, and CoreDNS %s.", e.subject, says(e.route.Answer)),
			"Read the replica's log: the kubernetes plugin fails until it has reached the API server.")
	}
}

// unseen has only the answer and the Corefile to go by.
func (e explanation) unseen() Verdict {
	sentence := fmt.Sprintf("CoreDNS %s for %s", says(e.route.Answer), e.subject)
	switch {
	case isSinkhole(e.route.Answer):
		return fails(Blocked, sentence+", which is how a filter blocks a name.", "If the name should work, allow it on the resolver that filters.")
	case len(e.Forward) > 1 && path.Clean(e.Forward[1]) != snapshot.OwnFile:
		return fails(Forwarded, fmt.Sprintf("%s, which `forward %s` takes.", sentence, strings.Join(e.Forward, " ")),
			"Fix the name on that server, or change the `forward` in the Corefile or in a file that it imports.")
	case e.route.Outcome == api.NoData:
		return e.noSuchType("CoreDNS has no")
	}
	fix := fmt.Sprintf("On a node, ask each of its resolvers: `dig @ADDRESS -t %s -q %s`.", e.o.Type, e.Name)
	if e.Limited == snapshot.NoLookups {
		fix += " With upstreams installed, lookup does that for you."
	}
	return fails(Unexplained, sentence+", and cannot show which resolver it asked.", fix)
}

func (e explanation) find(wanted func(api.ResolverAnswer) bool) *api.ResolverAnswer {
	if i := slices.IndexFunc(e.Resolvers, wanted); i >= 0 {
		return &e.Resolvers[i]
	}
	return nil
}

// knower is the first resolver that resolves the name.
func (e explanation) knower() *api.ResolverAnswer {
	return e.find(func(r api.ResolverAnswer) bool { return usable(r.Answer) })
}

func (e explanation) althoughKnown() string {
	if knower := e.knower(); knower != nil {
		return ", although " + snapshot.ServerName(knower.Address) + " knows the name"
	}
	return ""
}
