package k3s

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/nodefs"
)

// checkServers refuses to work on only some servers, or where a write would lose somebody's work.
func (b *backend) checkServers() error {
	if err := b.checkAllGiven(); err != nil {
		return err
	}
	for _, s := range b.servers {
		switch {
		case s.missing && b.request.From == nil:
			return fmt.Errorf("%s has no folder %s: name it with --manifests-dir, or seed a server that has never run with --no-wait --from FILE", s, s.dir)
		case s.ours == nil && s.skipSum != "" && s.skipSum != nodefs.SumOf([]byte(skipText)):
			return fmt.Errorf("%s has a %s that is not ours, so its CoreDNS comes from another file; move your edits to an --overlay, and remove both", s, skipName)
		case s.ours.edited() && !b.request.OverwriteEdits:
			return fmt.Errorf("%s on %s was edited by hand:\n%sPut what should last in an --overlay, and give --overwrite-edits; a backup is kept", ourName, s, s.ours.edits())
		}
	}
	return nil
}

// newest goes by the serial, and then by the step. It is nil where nothing is installed.
func newest(servers []*server) (file *Generated) {
	for _, s := range servers {
		if s.ours.hasSpec() && (file == nil || cmp.Or(s.ours.Spec.Serial-file.Spec.Serial, install.Rank(s.ours.Step)-install.Rank(file.Step)) >= 0) {
			file = s.ours
		}
	}
	return file
}

// commonBase is the coredns.yaml of all servers that have one, and empty if none has.
func commonBase(servers []*server) (base string, err error) {
	having := slices.DeleteFunc(slices.Clone(servers), func(s *server) bool { return s.baseSum == "" })
	for _, s := range having {
		if _, err := parseBase(s.String()+": "+baseName, s.base); err != nil {
			return "", err
		}
		if base = having[0].base; s.base != base {
			return "", fmt.Errorf("%s differs between %s and %s; upgrade or restart k3s until they agree:\n%s",
				baseName, having[0], s, udiff.Unified(having[0].String(), s.String(), base, s.base))
		}
	}
	return base, nil
}

// From is the file that --from names.
type From struct {
	Name    string
	Content []byte
}

// chooseBase gives the base to patch, and the generated file whose options carry over, if there is one.
func chooseBase(servers []*server, from *From, acceptBase bool) (base string, previous *Generated, err error) {
	previous = newest(servers)
	switch {
	case from != nil && isGenerated(from.Content):
		if previous, err = parseGenerated(from.Content); err != nil {
			return "", nil, fmt.Errorf("%s: %w", from.Name, err)
		}
		if previous.edited() {
			return "", nil, fmt.Errorf("%s was edited by hand:\n%sPut what should last in an --overlay", from.Name, previous.edits())
		}
		return previous.Spec.Base, previous, nil
	case from != nil:
		base = clean(from.Content)
		_, err = parseBase(from.Name, string(from.Content))
	default:
		base, err = commonBase(servers)
	}
	switch {
	case err != nil:
		return "", nil, err
	case previous == nil && base == "":
		return "", nil, fmt.Errorf("no server has a %s; if k3s has not run yet, give one with --no-wait --from FILE", baseName)
	case previous == nil:
		return base, nil, nil
	case base != "" && base != previous.Spec.Base && !acceptBase:
		return "", nil, fmt.Errorf("k3s has written another %s since the install; --accept-base goes on from it, and edits of yours that it undoes belong in an --overlay:\n%s",
			baseName, udiff.Unified("installed", "now", previous.Spec.Base, base))
	}
	return cmp.Or(base, previous.Spec.Base), previous, nil
}

// checkLiveCorefile refuses to apply over a Corefile that was edited in the cluster.
func (b *backend) checkLiveCorefile() error {
	var texts []string
	files := []*Generated{b.working, b.previous}
	for _, s := range b.servers {
		texts, files = append(texts, s.base), append(files, s.ours)
	}
	for _, file := range slices.DeleteFunc(files, func(file *Generated) bool { return !file.hasSpec() }) {
		texts = append(texts, file.Spec.Base)
		for _, step := range manifest.Steps { // an interrupted command may have written what k3s has not applied yet
			if other, err := generate(file.Spec, step); err == nil {
				texts = append(texts, other.body)
			}
		}
		texts = append(texts, file.body)
	}
	live, expected := b.dns.Instances[0].Corefile, ""
	for _, text := range texts {
		if found, ok := findIn(text); ok {
			if expected = found.Corefile; strings.TrimSpace(expected) == strings.TrimSpace(live) {
				return nil
			}
		}
	}
	return fmt.Errorf("the cluster's Corefile is not from any server's folder, and k3s would replace it:\n%s"+
		"Put what should last in an --overlay or in the ConfigMap coredns-custom, and give --overwrite-edits", udiff.Unified("folder", "cluster", expected, live))
}

func findIn(text string) (manifest.CoreDNS, bool) {
	stream, err := manifest.Parse("", []byte(text))
	if err != nil {
		return manifest.CoreDNS{}, false
	}
	found, err := manifest.Find(stream)
	if err != nil {
		return manifest.CoreDNS{}, false
	}
	return found[0], true
}

func imageIn(text string) string {
	if found, ok := findIn(text); ok {
		return found.Template.Spec.Containers[found.Container].Image
	}
	return ""
}
