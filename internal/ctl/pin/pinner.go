package pin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
)

const fieldManager = "upstreamsctl-pin"

// Pinner carries out a plan.
type Pinner struct {
	Cluster *cluster.Client
	DryRun  bool
	Note    func(notes ...string)
	// Sayf tells of each change, and Until polls a check until it passes or its time is up.
	Sayf  func(format string, args ...any)
	Until func(ctx context.Context, what string, check func(context.Context) error) error
}

// Run is Apply between the plan's notes and its table.
func (p Pinner) Run(ctx context.Context, out io.Writer, plan Plan) error {
	p.Note(plan.Notes...)
	if err := p.Apply(ctx, plan); err != nil {
		return err
	}
	return printPlan(out, plan.Items, p.DryRun)
}

// Apply changes one workload at a time, and waits for its rollout. It stops at the first that fails.
func (p Pinner) Apply(ctx context.Context, plan Plan) error {
	changes := slices.DeleteFunc(slices.Clone(plan.Items), func(item Item) bool { return p.DryRun || !item.Changes() })
	var needed []cluster.Permission
	for _, item := range changes {
		switch {
		case item.policy != nil:
			needed = append(needed, cluster.PolicyPermissions()...)
		case item.byPolicy:
			needed = append(needed, cluster.Permission{Verb: "create", Resource: "pods/eviction", Namespace: item.Namespace})
		default:
			needed = append(needed, item.workload.PatchPermission())
		}
	}
	if err := p.Cluster.Require(ctx, slices.Compact(needed)...); err != nil {
		return err
	}
	for _, item := range changes {
		if err := p.checkAdmitted(ctx, item); err != nil {
			return fmt.Errorf("nothing was changed: the pods of %s would be refused with the pin; give it the annotation %s=true: %w", item.Ref, manifest.SkipAnnotation, err)
		}
	}
	for i, item := range changes {
		p.Sayf("%s %s", item.Action, item.Ref)
		if err := p.change(ctx, plan.dns, item); err != nil {
			return fmt.Errorf("%s: %w\n%d of %d changes were made before it; the same command goes on from there", item.Ref, err, i, len(changes))
		}
	}
	return nil
}

// checkAdmitted finds a rule that allows the host's network, but not its files.
func (p Pinner) checkAdmitted(ctx context.Context, item Item) error {
	if !item.Follows || item.workload == nil {
		return nil
	}
	pod := item.workload.NewPod()
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, manifest.SkipAnnotation, "true") // keeps the policy from it
	if certain, refusal := p.Cluster.Refusal(ctx, &corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: *item.wanted}, pod); certain {
		return refusal
	}
	return nil
}

func (p Pinner) change(ctx context.Context, dns cluster.DNS, item Item) error {
	switch {
	case item.policy != nil:
		return p.changePolicy(ctx, dns, item)
	case item.byPolicy:
		return p.restart(ctx, item)
	}
	planned, patch := *item.workload, map[string]any{}
	spec, err := manifest.PodPatch(&planned.Template.Spec, item.wanted)
	if err = cmp.Or(err, unstructured.SetNestedField(patch, spec, podSpecPath(planned.Kind)...)); err != nil {
		return err
	}
	backoff := retry.DefaultRetry
	backoff.Steps = 20 // a controller writes the status many times in a rollout
	err = retry.RetryOnConflict(backoff, func() error {
		now, err := p.Cluster.Reread(ctx, planned)
		if err != nil {
			return err
		}
		if !equality.Semantic.DeepEqual(now.Template.Spec, planned.Template.Spec) {
			return errors.New("its pod template has just been changed by another")
		}
		// The pin and its record change in one write, which holds only for this version of the workload.
		patch["metadata"] = map[string]any{"resourceVersion": now.ResourceVersion, "annotations": map[string]any{recordAnnotation: item.record.text()}}
		return p.Cluster.MergePatch(ctx, planned, fieldManager, patch)
	})
	if err == nil { // even an interrupt must not leave us as the fields' manager
		err = p.Cluster.Disown(context.WithoutCancel(ctx), planned, fieldManager)
	}
	if err != nil || item.Action == Forget || planned.Held() != "" {
		return err
	}
	return p.awaitRollout(ctx, item)
}

// awaitRollout gives each new pod the whole timeout, since a DaemonSet may have thousands. Pods that were not
// available before need not become so.
func (p Pinner) awaitRollout(ctx context.Context, item Item) error {
	now, available := *item.workload, item.workload.Counts().Available
	for updated, done := 0, false; !done; updated = now.Counts().Updated {
		err := p.Until(ctx, "its rollout", func(ctx context.Context) (err error) {
			if now, err = p.Cluster.Reread(ctx, now); err != nil {
				return err
			}
			c := now.Counts()
			done = c.Updated >= c.Wanted && c.Old == 0 && c.Available >= min(c.Wanted, available)
			if !c.Observed || !done && c.Updated <= updated {
				return fmt.Errorf("%d of %d pods are new, %d are old, and %d are available", c.Updated, c.Wanted, c.Old, c.Available)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	if now.Template.Spec.DNSPolicy != item.wanted.DNSPolicy {
		return errors.New("something has put its dnsPolicy back; change it there, or give it the annotation " + manifest.SkipAnnotation + "=true")
	}
	return nil
}
