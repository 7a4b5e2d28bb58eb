package k3s

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/stored"
)

func (b *backend) Read(ctx context.Context) (state install.State, err error) {
	state = install.State{Record: b.record, Reached: install.Stock, NoCluster: true, Directive: b.previous.writesDirective()}
	if b.Cluster == nil {
		return state, nil
	}
	if b.dns, err = b.Cluster.CoreDNS(ctx); err != nil {
		return state, err
	}
	state = install.StateOf(b.dns)
	state.Record, state.Drains, state.Directive = b.record, true, b.previous.writesDirective()
	if b.record.Format != 0 || slices.ContainsFunc(b.servers, func(s *server) bool { return s.skipSum != "" || s.ours != nil }) {
		state.Furthest = manifest.Drain
	}
	for _, s := range b.servers {
		if s.ours.hasSpec() {
			state.Furthest = install.Later(state.Furthest, s.ours.Step)
		}
	}
	// An interrupted command may have left our pod stopping, which needs its lameduck and its image.
	pods, err := b.Cluster.PodsOf(ctx, b.dns.Instances[0].Live)
	if newest(b.servers) != nil && slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Annotations[manifest.FormatAnnotation] != "" }) {
		state.Furthest = install.Later(state.Furthest, manifest.Image)
	}
	return state, err
}

// recall completes the record from the servers' files, which alone know of --no-wait and of the first release.
func (b *backend) recall(ctx context.Context) (err error) {
	if _, err := b.Read(ctx); err != nil {
		return err
	}
	r := &b.record
	r.K3s = true
	switch {
	case r.Pending != nil && r.Pending.K3sFile != "":
		if b.working, err = parseGenerated([]byte(r.Pending.K3sFile)); err != nil {
			return fmt.Errorf("the file in the ConfigMap %s: %w", b.Cluster.RecordName, err)
		}
	case r.Pending != nil, b.previous == nil, b.Cluster == nil:
	case install.StateOf(b.dns).Whole:
		if b.working = cmp.Or(newest(b.servers), b.previous); b.working.sum() != b.previous.sum() { // --from names another
			r.Options, r.Pending = b.working.Spec.Options, &stored.Pending{Spec: r.Spec, Upgrade: true}
		}
	case r.Options.Image == "": // no install was ever verified
		r.Pending = &stored.Pending{}
	}
	saved := &r.Options
	if r.Pending != nil {
		saved = &r.Pending.Options
	}
	if *saved = (manifest.Options{}); b.previous != nil {
		*saved = b.previous.Spec.Options
	}
	return nil
}
