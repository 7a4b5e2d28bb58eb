package cause

import (
	"fmt"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/api"
)

// finding is the verdict on one replica, and the name of the search path that decides it.
type finding struct {
	Verdict
	replica Replica
	name    NameResult
}

// Diagnose says in one sentence why a name resolves or fails, and what to do.
func Diagnose(o Observation) Verdict {
	verdict := o.acrossReplicas()
	switch {
	case o.Pod == nil:
		if !verdict.Resolves && verdict.isPlainDenial() && o.looksShort() {
			verdict.Fix = "A pod would also try its search path, so give --pod NAMESPACE/POD. " + verdict.Fix
		}
	case o.Pod.HostAlias != "":
		verdict = Verdict{
			verdict.Resolves, HostAlias, fmt.Sprintf("The pod %s never asks for %s: its hostAliases give %s.", o.Pod, o.Name, o.Pod.HostAlias),
			"If that address is wrong, change hostAliases in the pod's workload.",
		}
	case o.Pod.Bypass != "":
		verdict = Verdict{
			verdict.Resolves && !dns.IsSubDomain(o.ClusterDomain+".", dns.Fqdn(o.Name)), NotClusterDNS,
			fmt.Sprintf("The pod %s does not ask CoreDNS: %s.", o.Pod, o.Pod.Bypass),
			"For the cluster's names and the answers above, set `dnsPolicy: ClusterFirst` in the pod's workload, or `ClusterFirstWithHostNet` with hostNetwork.",
		}
	case o.bypass[o.meant()] != "":
		verdict = Verdict{
			verdict.Resolves, NotClusterDNS,
			fmt.Sprintf("The pod %s asks NodeLocal DNSCache, which sends %s to %s, past CoreDNS.", o.Pod, bare(o.meant()), o.bypass[o.meant()]),
			"For the answers above, the cache needs upstreams too, and must forward that name to /etc/resolv.conf. " + runDoctor,
		}
	case verdict.Resolves && verdict.Fix == "":
		verdict.Fix = "If the pod still fails, check that its NetworkPolicies allow port 53 to CoreDNS, and run `upstreamsctl doctor`."
	}
	return verdict
}

// meant is the name of the search path that a replica resolves, or else the name as typed, if that has a dot.
func (o *Observation) meant() string {
	for _, r := range o.Replicas {
		if i := slices.IndexFunc(r.Names, func(n NameResult) bool { return n.Reply.Outcome == api.Resolved }); i >= 0 {
			return r.Names[i].Name
		}
	}
	if strings.Contains(o.Name, ".") {
		return dns.Fqdn(o.Name)
	}
	return ""
}

// looksShort reports whether the name may be a SERVICE or a SERVICE.NAMESPACE.
func (o *Observation) looksShort() bool {
	return !dns.IsFqdn(o.Name) && (strings.Count(o.Name, ".") < 2 || strings.HasSuffix(o.Name, ".svc"))
}

// isPlainDenial reports whether a name simply does not exist, as most of a search path do not.
func (v Verdict) isPlainDenial() bool {
	return v.Cause == Unknown || v.Cause == NotInCluster || v.Cause == Unexplained
}

func (o *Observation) acrossReplicas() Verdict {
	var good, bad []finding
	var unasked []Replica
	for _, r := range o.Replicas {
		if r.Error != "" {
			unasked = append(unasked, r)
		} else if f := o.onReplica(r); f.Resolves {
			good = append(good, f)
		} else {
			bad = append(bad, f)
		}
	}
	switch {
	case len(bad) > 0 && len(good) > 0:
		return differ(good[0], mostTelling(bad), len(good), len(o.Replicas))
	case len(bad) > 0:
		return mostTelling(bad).Verdict
	case len(unasked) > 0:
		return fails(ReplicaNotAsked, fmt.Sprintf("%d of %d replicas cannot be asked; for %s: %s.", len(unasked), len(o.Replicas), unasked[0], unasked[0].Error),
			"Run `upstreamsctl doctor`, which checks the replicas and their Service.")
	}
	for _, f := range good {
		if first := good[0]; f.Cause != Cached && first.Cause != Cached && conflict(first.name.Reply.Answer, f.name.Reply.Answer) {
			return resolves(ReplicasDiffer,
				fmt.Sprintf("%s is %s on %s, but %s on %s.", o.Name, Summary(first.name.Reply.Answer), first.replica, Summary(f.name.Reply.Answer), f.replica),
				"Give the nodes the same resolvers, in the same order.")
		}
	}
	return good[max(0, slices.IndexFunc(good, func(f finding) bool { return f.Fix != "" }))].Verdict
}

// mostTelling prefers a failure that lasts to one that ends by itself, and a cause to its absence.
func mostTelling(bad []finding) finding {
	return bad[max(0, slices.IndexFunc(bad, func(f finding) bool { return f.Cause != Cached && f.Cause != Unexplained }))]
}

func differ(good, bad finding, resolving, all int) Verdict {
	sentence := fmt.Sprintf("The name resolves on %d of %d replicas, but not on %s: %s", resolving, all, bad.replica, bad.Sentence)
	switch {
	case bad.Cause == Cached:
		return fails(Cached, sentence, bad.Fix)
	case good.Cause == Cached && !usable(good.name.Fresh().Answer): // the replicas will soon agree
		return bad.Verdict
	default:
		return fails(ReplicasDiffer, sentence, "If the nodes have different resolvers, give them the same, in the same order. "+bad.Fix)
	}
}

// onReplica goes through the search path as glibc does: the first name that resolves counts.
func (o *Observation) onReplica(r Replica) finding {
	var failed []finding
	for _, name := range r.Names {
		f := finding{o.explain(name), r, name}
		if f.Resolves {
			return o.checkSearch(f, failed)
		}
		if name.Reply.Outcome == api.Resolved { // a filter's 0.0.0.0 ends the search too
			return f
		}
		failed = append(failed, f)
	}
	// The name that was meant comes first: a Service of the pod's namespace, or else the name as typed.
	if strings.Contains(o.Name, ".") {
		meant := slices.IndexFunc(failed, func(f finding) bool { return f.name.Name == dns.Fqdn(o.Name) })
		failed[0], failed[meant] = failed[meant], failed[0]
	}
	if i := slices.IndexFunc(failed, func(f finding) bool { return !f.isPlainDenial() }); i >= 0 {
		return failed[i]
	}
	if len(failed) > 1 {
		failed[0].Sentence = fmt.Sprintf("None of the %d names that the pod tries resolves: %s", len(failed), failed[0].Sentence)
	}
	return failed[0]
}

// checkSearch finds what the search path does to a name that resolves.
func (o *Observation) checkSearch(f finding, before []finding) finding {
	absolute := dns.Fqdn(o.Name)
	asTyped := f.replica.Names[slices.IndexFunc(f.replica.Names, func(n NameResult) bool { return n.Name == absolute })]
	const lowerNdots = ", or lower `ndots` in the pod's dnsConfig."
	if f.name.Name != absolute && usable(asTyped.Reply.Answer) && strings.Contains(o.Name, ".") && !dns.IsSubDomain(o.ClusterDomain+".", f.name.Name) &&
		!slices.Equal(slices.Sorted(slices.Values(finalData(f.name.Reply.Answer))), slices.Sorted(slices.Values(finalData(asTyped.Reply.Answer)))) {
		f.Verdict = resolves(SearchPath,
			fmt.Sprintf("The pod gets %s from %s, which it tries before %s itself (%s).", Summary(f.name.Reply.Answer), bare(f.name.Name), o.Name, Summary(asTyped.Reply.Answer)),
			fmt.Sprintf("If that is the wrong one, ask for `%s` with the final dot%s", absolute, lowerNdots))
	} else if i := slices.IndexFunc(before, func(b finding) bool { return b.name.Reply.Outcome != api.NXDomain }); i >= 0 {
		f.Verdict = resolves(SearchPath,
			fmt.Sprintf("%s resolves, but the pod first tries %s and gets %s, at which some clients, such as Alpine's, give up.",
				bare(f.name.Name), bare(before[i].name.Name), Summary(before[i].name.Reply.Answer)),
			fmt.Sprintf("Ask for `%s` with the final dot%s", f.name.Name, lowerNdots))
	}
	return f
}
