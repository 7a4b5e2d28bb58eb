package preflight

import (
	"errors"
	"fmt"
	"slices"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/corefile"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/resolvers/resolvconf"
)

// answer is what the replica on one node says of one name.
type answer struct {
	name, node string
	api.Route
	// resolvers is what each of them says. Only our image tells.
	resolvers []api.ResolverAnswer
}

func (a answer) resolves() bool { return a.Outcome == api.Resolved }

// leading are the resolvers of the file that leads.
func (a answer) leading() []api.ResolverAnswer {
	i := slices.IndexFunc(a.resolvers, func(r api.ResolverAnswer) bool { return r.State == api.Active })
	return slices.DeleteFunc(slices.Clone(a.resolvers), func(r api.ResolverAnswer) bool { return i < 0 || r.Source != a.resolvers[i].Source })
}

func isResolved(a api.Answer) bool { return a.Outcome == api.Resolved }

func about(answers []answer, name string) []answer {
	return slices.DeleteFunc(slices.Clone(answers), func(a answer) bool { return a.name != name })
}

// baseline is how the names resolved before the first change.
type baseline struct {
	names   []string
	from    map[string]string // where each name was found
	answers []answer
	// required were given to this command, and must resolve even if they did not before.
	required []string
	// earlier resolved before an interrupted install, which may be why they no longer do.
	earlier []string
	// random means that forward chose among its resolvers by chance, so one answer of it does not tell all.
	random bool
}

// picksAtRandom reports whether a stock CoreDNS spreads its queries over the node's resolvers.
func picksAtRandom(instance cluster.Instance) bool {
	file, err := corefile.Parse(instance.Corefile)
	inOrder := func(option corefile.Directive) bool {
		return option.Name.Text == "policy" && slices.Contains(option.Words(), "sequential")
	}
	return err == nil && !instance.SeemsToReplaceForward() && slices.ContainsFunc(file.Forwards(), func(f corefile.Forward) bool {
		return f.Replaced && !slices.ContainsFunc(f.Options, inOrder)
	})
}

// sometimes reports whether pods got a wanted answer by chance, from a resolver that kubelet passed on to forward.
func (b baseline) sometimes(a answer, wanted func(api.Answer) bool) bool {
	leading := a.leading()
	return b.random && a.Plugin == api.UpstreamsPlugin &&
		slices.ContainsFunc(leading[:min(len(leading), resolvconf.LibcLimit)], func(r api.ResolverAnswer) bool { return wanted(r.Answer) })
}

func (b baseline) anywhere(name string) bool {
	return slices.Contains(b.earlier, name) || slices.ContainsFunc(about(b.answers, name), answer.resolves)
}

// held reports whether something was true of a name on a node. Where no replica ran there, it must have been on all.
func (b baseline) held(name, node string, fact func(answer) bool) bool {
	all := about(b.answers, name)
	if own := slices.DeleteFunc(slices.Clone(all), func(a answer) bool { return a.node != node }); len(own) > 0 {
		all = own
	}
	return len(all) > 0 && !slices.ContainsFunc(all, func(a answer) bool { return !fact(a) })
}

func (b baseline) resolved(name, node string) bool {
	return slices.Contains(b.earlier, name) || b.held(name, node, answer.resolves)
}

// verifyNames gives the names to save: the user's, and the others that every replica resolves.
func (b baseline) verifyNames(p install.Proposal) []string {
	names := slices.DeleteFunc(append([]string{}, b.names...), func(name string) bool { return b.from[name] != fromFlag && !b.resolved(name, "") })
	given := p.Request.Names != nil || p.Request.SkipNames != nil
	// Running a finished install again changes nothing, not even its record.
	isNew := !p.Installed || p.Spec.Options.Image != p.DNS.Instances[0].Image()
	// A repair during an outage finds that nothing resolves, and must not forget what did.
	if given || isNew && (len(b.answers) > 0 || len(b.names) == 0) && (len(names) > 0 || len(p.Spec.VerifyNames) == 0) {
		return names
	}
	return p.Spec.VerifyNames
}

// compare finds the names that resolved and no longer do so, or not as they did, and the required ones that never did.
func (b baseline) compare(answers []answer) (lost, missing error) {
	for _, name := range b.names {
		all := about(answers, name)
		nowhere := !slices.ContainsFunc(all, answer.resolves)
		turnedPublic := slices.IndexFunc(all, func(a answer) bool {
			return a.resolves() && !a.Private() && (b.held(name, a.node, answer.Private) || b.sometimes(a, api.Answer.Private))
		})
		stopped := slices.IndexFunc(all, func(a answer) bool {
			return !a.resolves() && (b.resolved(name, a.node) || nowhere && b.anywhere(name) || b.sometimes(a, isResolved))
		})
		switch {
		case turnedPublic >= 0:
			lost = errors.Join(lost, all[turnedPublic].unwanted("but it had a private one before", api.Answer.Private))
		case stopped >= 0:
			lost = errors.Join(lost, all[stopped].unwanted("but it resolved before", isResolved))
		case nowhere && len(all) > 0 && slices.Contains(b.required, name):
			missing = errors.Join(missing, all[0].unwanted("and --name says that it must resolve", isResolved))
		}
	}
	return lost, missing
}

// unwanted names a resolver that has the wanted answer, which lookup may not see after the rollback.
func (a answer) unwanted(why string, wanted func(api.Answer) bool) error {
	got, hint := "a public address", "See what `upstreamsctl lookup "+a.name+"` says"
	if !a.resolves() {
		got = snapshot.Failure(a.Answer)
	}
	if i := slices.IndexFunc(a.resolvers, func(r api.ResolverAnswer) bool { return wanted(r.Answer) }); i >= 0 {
		hint = fmt.Sprintf("%s of %s has the answer: give --failover-nxdomain, let that file lead with --host-file, or give the zone a forward of its own",
			snapshot.ServerName(a.resolvers[i].Address), sourceName(a.resolvers[i].Source))
	}
	return fmt.Errorf("%s: %s on %s, %s\n%s. To install all the same, add --skip-name %[1]s", a.name, got, a.node, why, hint)
}
