package manifest

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/corefile"
	"example.com/coredns-upstreams/internal/resolvers"
)

// Kubelet expands $(NAME) in a variable's value, and reads $$ as $.
var (
	escapeDollars   = strings.NewReplacer("$", "$$")
	unescapeDollars = strings.NewReplacer("$$", "$")
)

// settings are the files, the excluded addresses and the failover codes of an upstreams, as they are spelled.
type settings struct{ files, exclude, failover []string }

// variable finds the entry that counts: of two with one name, the last.
func (c CoreDNS) variable(name string) (entry corev1.EnvVar, index int) {
	for i, entry := range slices.Backward(c.container().Env) {
		if entry.Name == name {
			return entry, i
		}
	}
	return entry, -1
}

func (c CoreDNS) valueOf(name string) string {
	entry, _ := c.variable(name)
	return unescapeDollars.Replace(entry.Value)
}

// ReplacesForward reports whether the pod template has the image run each forward to /etc/resolv.conf
// as upstreams. It cannot see a variable that is built into the image.
func (c CoreDNS) ReplacesForward() bool {
	on, _ := strconv.ParseBool(c.valueOf(api.ReplaceForwardVariable))
	return on
}

func (c CoreDNS) settingsInEnvironment() settings {
	return settings{
		files:    strings.FieldsFunc(c.valueOf(api.FilesVariable), func(r rune) bool { return r == ':' }),
		exclude:  strings.Fields(strings.ReplaceAll(c.valueOf(api.ExcludeVariable), ",", " ")),
		failover: strings.Fields(strings.ReplaceAll(c.valueOf(api.FailoverVariable), ",", " ")),
	}
}

// settingsInCorefile is what all its upstreams agree on. The rest is meant for one zone only.
func (c CoreDNS) settingsInCorefile() (shared settings) {
	file, err := corefile.Parse(c.Corefile)
	if err != nil {
		return shared
	}
	for i, d := range file.Running("upstreams") {
		var own settings
		_, files, _ := d.Sources()
		own.files = files[:max(0, slices.Index(files, resolvers.Auto))]
		for _, option := range file.Expand(d.Options) {
			if option.Name.Text == "exclude" {
				own.exclude = append(own.exclude, option.Words()...)
			}
		}
		if i == 0 {
			shared = own
		}
		shared = settings{files: inBoth(shared.files, own.files), exclude: inBoth(shared.exclude, own.exclude)}
	}
	return shared
}

// with ranks new files first, as the Corefile's edit does.
func (s settings) with(more settings) settings {
	return settings{
		files:    append(without(unique(more.files), s.files), s.files...),
		exclude:  unique(slices.Concat(s.exclude, more.exclude)),
		failover: unique(slices.Concat(s.failover, more.failover)),
	}
}

// setEnvironment makes the image convert each forward. Settings that the Corefile had before the
// variable now hold for the forwards of imported files too.
func (p *patcher) setEnvironment(c CoreDNS, given settings) {
	have := c.settingsInEnvironment()
	want := have
	if !c.ReplacesForward() {
		want = want.with(c.settingsInCorefile())
	}
	want = want.with(given)

	var changes []corev1.EnvVar
	if !c.ReplacesForward() {
		changes = append(changes, corev1.EnvVar{Name: api.ReplaceForwardVariable, Value: "1"})
		if off := c.valueOf(api.ReplaceForwardVariable); off != "" {
			p.notef(c.Workload, "%s was %.16q, and the step image turns it on; an overlay can keep it off", api.ReplaceForwardVariable, off)
		}
	}
	if !slices.Equal(want.files, have.files) {
		changes = append(changes, corev1.EnvVar{Name: api.FilesVariable, Value: strings.Join(want.files, ":")})
	}
	if !slices.Equal(want.exclude, unique(have.exclude)) {
		changes = append(changes, corev1.EnvVar{Name: api.ExcludeVariable, Value: strings.Join(want.exclude, ",")})
	}
	if !slices.Equal(want.failover, unique(have.failover)) {
		changes = append(changes, corev1.EnvVar{Name: api.FailoverVariable, Value: strings.Join(want.failover, ",")})
	}
	p.setVariables(c, changes...)
}

func (p *patcher) setVariables(c CoreDNS, changes ...corev1.EnvVar) {
	container := c.containerFields()
	entries, _ := container["env"].([]any)
	var added []any
	for _, change := range changes {
		escaped := untyped(corev1.EnvVar{Name: change.Name, Value: escapeDollars.Replace(change.Value)})
		switch old, i := c.variable(change.Name); {
		case i < 0:
			added = append(added, escaped)
		case old.ValueFrom != nil:
			p.notef(c.Workload, "%s comes from a valueFrom, which stays; make sure that it holds %s", change.Name, change.Value)
		default:
			entries[len(entries)-len(c.container().Env)+i] = escaped // an earlier call may have added some in front
		}
	}
	if len(added) > 0 {
		container["env"] = append(added, entries...) // first, where a strategic merge puts them
	}
}

func spelled(addrs []netip.Addr) []string {
	words := make([]string, len(addrs))
	for i, addr := range addrs {
		words[i] = addr.String()
	}
	return words
}

func inBoth(a, b []string) []string { return without(a, without(a, b)) }

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(word string) bool { return slices.Contains(some, word) })
}
