package preflight

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/stored"
)

// checkAdmission stops an install whose pods could never be made. Where the mounts are why, it says so.
func (c *checker) checkAdmission(ctx context.Context, p install.Proposal, spec stored.Spec) error {
	result, err := p.Render(spec)
	if err != nil {
		return err
	}
	refusal := c.refusal(ctx, p.DNS, result)
	if refusal == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	bare := spec
	bare.Options.NoMounts, bare.Options.HostFiles, bare.Options.MountEtc = true, nil, false
	if result, err := p.Render(bare); err == nil && !spec.Options.NoMounts && c.refusal(ctx, p.DNS, result) == nil {
		return fmt.Errorf("%w\nNothing was changed. Allow hostPath volumes in the namespace %s, or install without them: add --no-mounts.\n"+
			"CoreDNS then fails over between the three resolvers that kubelet gives it, but does not follow the nodes' files", refusal, c.Cluster.Namespace)
	}
	return fmt.Errorf("%w\nNothing was changed", refusal)
}

// refusal is why the API server would not take the pods of a result.
func (c *checker) refusal(ctx context.Context, dns cluster.DNS, result manifest.Result) error {
	found, err := manifest.Find(result.Stream)
	if err != nil {
		return err
	}
	for _, now := range dns.Instances {
		i := slices.IndexFunc(found, func(one manifest.CoreDNS) bool { return one.Workload.Ref().Matches(now.Workload.Ref()) })
		if i < 0 || equality.Semantic.DeepDerivative(found[i].Template, now.Template) { // no pod would be made
			continue
		}
		next := now.Live
		next.Template = found[i].Template
		if certain, refusal := c.Cluster.Refusal(ctx, next.NewPod(), now.Live.NewPod()); certain {
			return fmt.Errorf("the cluster would refuse the new pods of %s: %w", now.Live, refusal)
		} else if refusal != nil {
			c.Progress.Note("cannot tell whether the new pod would be admitted, since you may not make today's pod either: " + refusal.Error())
		}
	}
	return nil
}
