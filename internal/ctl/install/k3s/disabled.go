package k3s

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/stored"
)

// k3s's --disable goes by the file's name without its last extension. So --disable=coredns deletes the objects and
// coredns.yaml, but not our file, which k3s applies again at its next start.

const (
	// otherStagedName is a file that k3s writes beside coredns.yaml.
	otherStagedName = "rolebindings.yaml"
	disableNote     = "before you ever start k3s with --disable=coredns, run `upstreamsctl k3s uninstall`: that flag does not disable " + ourName
)

// disablesCoreDNS goes by the folder alone for a server that has no Node to show its flags.
func (s *server) disablesCoreDNS(nodes []corev1.Node) bool {
	flags := cluster.K3sFlagsOf(nodeOf(nodes, s.Machine))
	return s.baseSum == "" && (flags.Disables(addOnName) || flags == nil && s.staged)
}

// disabledError is a server on which k3s must not manage CoreDNS.
type disabledError struct {
	server *server
	// other is one without the flag, if there is one.
	other     *server
	installed bool
}

func (e disabledError) Error() string {
	text := fmt.Sprintf("%s runs k3s with --disable=coredns", e.server)
	switch {
	case e.other != nil && e.installed:
		return fmt.Sprintf("%s, and %s does not. Restart k3s without the flag to keep CoreDNS; "+
			"or give every server the flag and run `upstreamsctl k3s uninstall`, or else %s brings CoreDNS back", text, e.other, ourName)
	case e.other != nil:
		return fmt.Sprintf("%s, and %s does not; give the flag to every server or to none", text, e.other)
	case e.installed:
		return fmt.Sprintf("%s, but %s brings CoreDNS back when k3s starts; remove it with `upstreamsctl k3s uninstall`", text, ourName)
	default:
		return text + ", so k3s does not manage CoreDNS; for a CoreDNS of your own, use `upstreamsctl install`"
	}
}

// checkEnabled gives nil or a disabledError.
func checkEnabled(servers []*server, nodes []corev1.Node) error {
	var found disabledError
	for _, s := range servers {
		found.installed = found.installed || s.ourSum != ""
		if s.disablesCoreDNS(nodes) {
			found.server = cmp.Or(found.server, s)
		} else if s.baseSum != "" {
			found.other = cmp.Or(found.other, s)
		}
	}
	if found.server == nil {
		return nil
	}
	return found
}

// removeDisabled is the uninstall where every server has the flag. There is no CoreDNS of k3s's to go back to.
func (b *backend) removeDisabled(ctx context.Context) (diff string, err error) {
	if err := checkFolders(b.servers, false, b.request.OverwriteEdits); err != nil {
		return "", err
	}
	diff = b.diffTo(nil)
	if addOn, err := b.Cluster.AddOn(ctx, addOnName); err == nil && path.Base(addOn.Source) == ourName && b.previous != nil {
		b.Progress.Note(fmt.Sprintf("%s has brought CoreDNS back, and its objects stay. If they have replaced your own, apply yours again; otherwise run `%s`",
			ourName, b.deleteCommand(b.previous.body)))
	}
	if b.request.DryRun {
		return diff, nil
	}
	sweep, err := b.sweepSteps(ctx)
	if err == nil {
		err = b.write(nil, false)
	}
	for _, step := range sweep {
		if err == nil {
			err = step.Take(ctx)
		}
	}
	if err == nil && b.record.K3s { // it may be that of a live install on the user's own CoreDNS
		err = stored.Save(ctx, b.Cluster, stored.Record{})
	}
	return diff, err
}

func (b *backend) deleteCommand(manifests string) string {
	words := []string{"delete", "addon/" + addOnName}
	if stream, err := manifest.Parse("", []byte(manifests)); err == nil {
		for _, object := range stream.Objects() {
			words = append(words, strings.ToLower(object.GetKind())+"/"+object.GetName())
		}
	}
	return b.Cluster.Target.Kubectl(cluster.DefaultNamespace, words...)
}
