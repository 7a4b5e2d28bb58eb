package live

import (
	"errors"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/stored"
)

// wanted gives the objects as a move is to leave them.
func (b *backend) wanted(dns cluster.DNS, m install.Move) (result manifest.Result, err error) {
	if m.Action == install.Apply {
		return b.render(dns, m)
	}
	result.Stream, err = dns.Objects.Edit(func(objects []*manifest.Object) error {
		for _, object := range objects {
			notes, err := undo(&object.Unstructured, b.toUndo(m), func(key string) bool { return install.IsCorefile(dns, object.GetName(), key) })
			if err != nil {
				return err
			}
			result.Notes = append(result.Notes, notes...)
		}
		return nil
	})
	return result, err
}

func (b *backend) render(dns cluster.DNS, m install.Move) (manifest.Result, error) {
	objects, opts := dns.Objects, b.unlessInPlace(m.Spec.Options)
	if opts.LeaveForward = true; m.Last {
		var err error
		if objects, err = manifest.Drop(objects, m.Obsolete, opts); err != nil {
			return manifest.Result{}, err
		}
	}
	return manifest.Patch(objects, opts, m.Step)
}

// unlessInPlace leaves out the saved pin and overlays of a whole install, unless they are given again:
// the user may have edited their fields since.
func (b *backend) unlessInPlace(opts manifest.Options) manifest.Options {
	unpinned := slices.ContainsFunc(b.dns.Instances, func(i cluster.Instance) bool { return i.Template.Spec.DNSPolicy != corev1.DNSNone })
	if unpinned || !install.StateOf(b.dns).Whole {
		return opts
	}
	if reflect.DeepEqual(opts.Resolvers, b.record.Options.Resolvers) {
		opts.Resolvers = b.given.Resolvers
	}
	if slices.Equal(opts.Overlays, b.record.Options.Overlays) {
		opts.Overlays = b.given.Overlays
	}
	return opts
}

func (b *backend) pending() []stored.Change {
	if b.record.Pending == nil {
		return nil
	}
	return b.record.Pending.Changes
}

// remember keeps a change for the move that may undo it.
func (b *backend) remember(m install.Move, change stored.Change) {
	switch m.Action {
	case install.Apply:
		b.record.Pending.Changes = append(b.record.Pending.Changes, change)
	case install.Remove:
		b.removed = append(b.removed, change)
	default:
	}
}

// toUndo lists the changes that a move takes out. Those of later steps are among them, since several
// upgrades change one field in turn, in the step image and in the step plugin.
func (b *backend) toUndo(m install.Move) (changes []stored.Change) {
	if m.Action == install.Restore {
		return slices.DeleteFunc(slices.Clone(b.removed), func(c stored.Change) bool { return c.Step != m.Step })
	}
	all := b.pending()
	if m.Action == install.Remove {
		all = slices.Concat(b.record.Changes, all)
	}
	for _, c := range all {
		if m.Action == install.Remove && m.Step == manifest.Plugin { // no pod is to see a file again that an upgrade dropped
			c.Before, c.After = withoutPod(c.Before), withoutPod(c.After)
		}
		if install.Rank(c.Step) >= install.Rank(m.Step) {
			changes = append(changes, c)
		}
	}
	return changes
}

func withoutPod(object fields) fields {
	object = runtime.DeepCopyJSON(object)
	unstructured.RemoveNestedField(object, "spec", "template", "spec")
	return object
}

// checkStock finds out, before anything is changed, whether the way back is open.
func checkStock(dns cluster.DNS, undone *manifest.Stream) error {
	found, err := manifest.Find(undone)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(found, func(c manifest.CoreDNS) bool { return c.Applied(manifest.Image) || c.Applied(manifest.Plugin) }) {
		return errors.New("CoreDNS got upstreams in another way than by `upstreamsctl install`, or the ConfigMap " + dns.RecordName +
			" is gone, so nothing tells what it was before: put your own manifests back with `kubectl replace`, the Corefile first")
	}
	return install.CheckImports(dns)
}
