package preflight

import (
	"fmt"
	"slices"
	"strings"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/ctl/stored"
)

// leftovers names what is wrong after an install, and is no reason to roll it back.
func leftovers(answers []answer, spec stored.Spec) (notes []string) {
	for _, name := range spec.Names {
		if all := about(answers, canonical(name)); len(all) > 0 && !slices.ContainsFunc(all, answer.resolves) {
			notes = append(notes, fmt.Sprintf("%s did not resolve before this command and still does not, so `verify` fails; `upstreamsctl lookup` says why", name))
		}
	}
	var listed []api.ResolverAnswer
	for _, a := range answers {
		listed = append(listed, a.resolvers...)
		i := slices.IndexFunc(a.resolvers, api.ResolverAnswer.Private)
		if i >= 0 && a.Plugin == api.UpstreamsPlugin && a.resolves() && !a.Private() {
			notes = append(notes, fmt.Sprintf("pods get a public address for %s, although %s has a private one", a.name, snapshot.ServerName(a.resolvers[i].Address)))
		}
	}
	for _, file := range spec.Options.HostFiles {
		if len(listed) > 0 && !slices.ContainsFunc(listed, func(r api.ResolverAnswer) bool { return strings.HasPrefix(sourceName(r.Source), file) }) {
			notes = append(notes, fmt.Sprintf("no replica has a resolver from --host-file %s; is the path right?", file))
		}
	}
	return notes
}
