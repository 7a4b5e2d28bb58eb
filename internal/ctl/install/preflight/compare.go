package preflight

import (
	"fmt"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/corefile"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/ctl/stored"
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
	return slices.DeleteFunc(slices.Clone(a.resolvers), func(r api.ResolverAnswer) bool { return r.Source != a.leadingSource() })
}

func (a answer) leadingSource() string {
	if i := slices.IndexFunc(a.resolvers, func(r api.ResolverAnswer) bool { return r.State == api.Active }); i >= 0 {
		return a.resolvers[i].Source
	}
	return ""
}

// better finds the first resolver whose answer is as wanted, where upstreams could give the pods that answer.
func (a answer) better(wanted func(api.Answer) bool) (api.ResolverAnswer, bool) {
	i := slices.IndexFunc(a.resolvers, func(r api.ResolverAnswer) bool { return wanted(r.Answer) })
	if i < 0 || a.Plugin != api.UpstreamsPlugin {
		return api.ResolverAnswer{}, false
	}
	return a.resolvers[i], true
}

func isResolved(a api.Answer) bool { return a.Outcome == api.Resolved }

func about(answers []answer, name string) []answer {
	return slices.DeleteFunc(slices.Clone(answers), func(a answer) bool { return a.name != name })
}

// baseline is how the names resolved before the first change.
type baseline struct {
	names   []string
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

func newBaseline(p install.Proposal, names []name) (b baseline) {
	b.random = !p.Installed && slices.ContainsFunc(p.DNS.Instances, picksAtRandom)
	for _, n := range names {
		b.names = append(b.names, n.text)
		if slices.ContainsFunc(p.Request.Names, func(given string) bool { return canonical(given) == n.text }) {
			b.required = append(b.required, n.text)
		} else if p.Resumed && slices.Contains(p.Spec.VerifyNames, n.text) {
			b.earlier = append(b.earlier, n.text)
		}
	}
	return b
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

// toSave gives the user's names, and the others that every replica resolves.
func (b baseline) toSave(names []name) []string {
	saved := []string{}
	for _, n := range names {
		if n.from == fromFlag || b.resolved(n.text, "") {
			saved = append(saved, n.text)
		}
	}
	return saved
}

// findings are how answers differ from the baseline.
type findings struct {
	// lost are the names that resolved and no longer do so, or not as they did. missing are the required ones that never did.
	lost, missing []error
	notes         []string
}

func (b baseline) compare(answers []answer, hasFailover bool) (f findings) {
	for _, name := range b.names {
		all := about(answers, name)
		nowhere, required := !slices.ContainsFunc(all, answer.resolves), slices.Contains(b.required, name)
		var lost, missing error
		for _, a := range slices.Backward(all) { // one error for each name, that of the first node
			switch {
			case a.resolves() && !a.Private() && (b.held(name, a.node, answer.Private) || b.sometimes(a, api.Answer.Private)):
				lost = fmt.Errorf("%s: a public address on %s, but it had a private one before\n%s", name, a.node, fix(a, api.Answer.Private, hasFailover))
			case a.resolves():
				if other, found := a.better(api.Answer.Private); found && !a.Private() {
					f.notes = append(f.notes, fmt.Sprintf("pods get a public address for %s, although %s has a private one", name, snapshot.ServerName(other.Address)))
				}
			case !required && !b.anywhere(name) && !b.sometimes(a, isResolved):
			case b.resolved(name, a.node) || nowhere && b.anywhere(name) || b.sometimes(a, isResolved):
				lost = fmt.Errorf("%s: %s on %s, but it resolved before\n%s", name, snapshot.Failure(a.Answer), a.node, fix(a, isResolved, hasFailover))
			case nowhere:
				missing = fmt.Errorf("%s: %s on %s, and --name says that it must resolve\n%s", name, snapshot.Failure(a.Answer), a.node, fix(a, isResolved, hasFailover))
			}
		}
		if lost != nil {
			f.lost = append(f.lost, lost)
		} else if missing != nil {
			f.missing = append(f.missing, missing)
		}
	}
	return f
}

// fix says how the pods would get the wanted answer.
func fix(a answer, wanted func(api.Answer) bool, hasFailover bool) string {
	const ownForward = "give its zone a forward of its own in the Corefile"
	other, found := a.better(wanted)
	text := fmt.Sprintf("%s of %s has the answer: ", snapshot.ServerName(other.Address), sourceName(other.Source))
	switch {
	case len(a.resolvers) == 0 || a.Plugin != api.UpstreamsPlugin:
		text = "See what `upstreamsctl lookup` says of it"
	case !found:
		text = "No resolver that CoreDNS has there has the answer: add the right one to the node's file, or " + ownForward
	case api.IsAgentSocket(a.leadingSource()):
		text += "have the node's local resolver ask it, or " + ownForward
	case other.State == api.Active && a.Outcome == api.NXDomain && !hasFailover:
		text += "give --failover-nxdomain, which takes any records of a later resolver; or list it first in that file, or " + ownForward
	case other.Source == a.leadingSource():
		text += "list it first in that file, or " + ownForward
	case strings.HasPrefix(other.Source, manifest.HostRoot+"/"):
		text += "let that file lead with --host-file " + sourceName(other.Source)
	default:
		text += "keep CoreDNS to its own resolvers with --no-mounts, or " + ownForward
	}
	return text + ". To install all the same, add --skip-name " + a.name
}

// leftovers names what is wrong after an install, and is no reason to roll it back.
func leftovers(answers []answer, spec stored.Spec) (notes []string) {
	for _, name := range spec.Names {
		if all := about(answers, canonical(name)); len(all) > 0 && !slices.ContainsFunc(all, answer.resolves) {
			notes = append(notes, fmt.Sprintf("%s did not resolve before this command and still does not, so `verify` fails; `upstreamsctl lookup` says why", name))
		}
	}
	for _, file := range spec.Options.HostFiles {
		lacksIt := func(a answer) bool {
			return !slices.ContainsFunc(a.resolvers, func(r api.ResolverAnswer) bool { return strings.HasPrefix(sourceName(r.Source), file) })
		}
		told := slices.DeleteFunc(slices.Clone(answers), func(a answer) bool { return len(a.resolvers) == 0 })
		if len(told) > 0 && !slices.ContainsFunc(told, func(a answer) bool { return !lacksIt(a) }) {
			notes = append(notes, fmt.Sprintf("no replica has a resolver from --host-file %s; is the path right?", file))
		}
	}
	return notes
}
