package manifest

import (
	"cmp"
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

// settings are what the options ask of each upstreams.
func (o Options) settings() (s settings) {
	for _, file := range o.RankedFiles() {
		s.files = append(s.files, HostRoot+file)
	}
	for _, addr := range unique(slices.Concat(o.ClusterDNS, NodeLocalDNS)) {
		s.exclude = append(s.exclude, addr.String())
	}
	if o.FailoverNXDOMAIN {
		s.failover = []string{"NXDOMAIN"}
	}
	return s
}

// with ranks new files first, as the Corefile's edit does.
func (s settings) with(more settings) settings {
	return settings{
		files:    slices.Concat(without(unique(more.files), s.files), s.files),
		exclude:  slices.Concat(s.exclude, without(unique(more.exclude), s.exclude)),
		failover: slices.Concat(s.failover, without(unique(more.failover), s.failover)),
	}
}

// variable finds the entry that counts: of two with one name, the last. It is nil if there is none.
func (c podContainer) variable(name string) *corev1.EnvVar {
	for i, entry := range slices.Backward(c.Env) {
		if entry.Name == name {
			return &c.Env[i]
		}
	}
	return nil
}

func (c podContainer) valueOf(name string) string {
	return unescapeDollars.Replace(cmp.Or(c.variable(name), &corev1.EnvVar{}).Value)
}

// ReplacesForward reports whether the pod template has the image run each forward to /etc/resolv.conf
// as upstreams. It cannot see a variable that is built into the image.
func (c CoreDNS) ReplacesForward() bool { return c.container().replacesForward() }

func (c podContainer) replacesForward() bool {
	on, _ := strconv.ParseBool(c.valueOf(api.ReplaceForwardVariable))
	return on
}

func (c podContainer) settings() settings {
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

// setVariable removes a variable whose value is empty. A new one goes first, where a strategic merge
// puts it, so that every output form gives the same object.
func (p *patcher) setVariable(c podContainer, name, value string) {
	switch old := c.variable(name); {
	case old != nil && old.ValueFrom != nil:
		p.notef(c.workload, "%s comes from a valueFrom, which stays; make sure that it holds %s", name, value)
	case value == "":
		c.Env = slices.DeleteFunc(c.Env, func(entry corev1.EnvVar) bool { return entry.Name == name })
	case old != nil:
		old.Value = escapeDollars.Replace(value)
	default:
		c.Env = slices.Insert(c.Env, 0, corev1.EnvVar{Name: name, Value: escapeDollars.Replace(value)})
	}
}

// setSettings leaves a variable that says the same as the user has spelled it.
func (p *patcher) setSettings(c podContainer, want settings) {
	have := c.settings()
	if !slices.Equal(want.failover, have.failover) {
		p.setVariable(c, api.FailoverVariable, strings.Join(want.failover, ","))
	}
	if !slices.Equal(want.exclude, have.exclude) {
		p.setVariable(c, api.ExcludeVariable, strings.Join(want.exclude, ","))
	}
	if !slices.Equal(want.files, have.files) {
		p.setVariable(c, api.FilesVariable, strings.Join(want.files, ":"))
	}
}

// replaceForward makes the image convert each forward, and adds to the settings for that.
func (p *patcher) replaceForward(c podContainer, more settings) {
	p.setSettings(c, c.settings().with(more))
	if c.replacesForward() {
		return
	}
	if off := c.valueOf(api.ReplaceForwardVariable); off != "" {
		p.notef(c.workload, "%s was %.16q, and the step image turns it on; an overlay can keep it off", api.ReplaceForwardVariable, off)
	}
	p.setVariable(c, api.ReplaceForwardVariable, "1")
}
