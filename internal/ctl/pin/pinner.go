package pin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

// Plan reads the cluster, and decides as PlanPins or PlanUnpins does.
func (p Pinner) Plan(ctx context.Context, options Options, decide func(*Inventory, Options) (Plan, error)) (Plan, error) {
	inv, err := Read(ctx, p.Cluster)
	if err != nil {
		return Plan{}, err
	}
	if inv.Unlisted != nil {
		return Plan{}, inv.Unlisted
	}
	return decide(inv, options)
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
		for _, permission := range item.permissions() {
			if !slices.Contains(needed, permission) {
				needed = append(needed, permission)
			}
		}
	}
	if err := p.Cluster.Require(ctx, needed...); err != nil {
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

func (i Item) permissions() []cluster.Permission {
	switch {
	case i.policy != nil:
		return cluster.PolicyPermissions()
	case i.byPolicy:
		return []cluster.Permission{{Verb: "create", Resource: "pods/eviction", Namespace: i.Namespace}}
	default:
		return []cluster.Permission{i.workload.PatchPermission()}
	}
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
	planned := *item.workload
	backoff := retry.DefaultRetry
	backoff.Steps = 20 // a controller writes the status many times in a rollout
	err := retry.RetryOnConflict(backoff, func() error {
		now, err := p.Cluster.Reread(ctx, planned)
		if err != nil {
			return err
		}
		if !equality.Semantic.DeepEqual(now.Template.Spec, planned.Template.Spec) {
			return errors.New("its pod template has just been changed by another")
		}
		patch, err := item.patch(now.ResourceVersion)
		if err != nil {
			return err
		}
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

// patch changes the pin and its record in one write, which holds only for that version of the workload.
func (i Item) patch(resourceVersion string) (map[string]any, error) {
	var saved *string
	if i.record != nil {
		text, err := json.Marshal(i.record)
		if err != nil {
			return nil, err
		}
		saved = new(string(text))
	}
	spec, err := manifest.PodPatch(&i.workload.Template.Spec, i.wanted)
	patch := nested(podSpecPath(i.workload.Kind), spec)
	patch["metadata"] = map[string]any{"resourceVersion": resourceVersion, "annotations": map[string]*string{recordAnnotation: saved}}
	return patch, err
}

// awaitRollout gives each new pod the whole timeout, since a DaemonSet may have thousands. Pods that were not
// available before need not become so.
func (p Pinner) awaitRollout(ctx context.Context, item Item) error {
	var done, undone bool
	for updated := 0; !done && !undone; {
		err := p.Until(ctx, "its rollout", func(ctx context.Context) error {
			now, err := p.Cluster.Reread(ctx, *item.workload)
			if err != nil {
				return err
			}
			c := now.Counts()
			undone = item.wanted.DNSPolicy == corev1.DNSNone && now.Template.Spec.DNSPolicy != corev1.DNSNone
			done = c.Observed && c.Updated >= c.Wanted && c.Old == 0 && c.Available >= min(c.Wanted, item.workload.Counts().Available)
			if done || undone || c.Observed && c.Updated > updated {
				updated = c.Updated
				return nil
			}
			return fmt.Errorf("%d of %d pods are new, %d are old, and %d are available", c.Updated, c.Wanted, c.Old, c.Available)
		})
		if err != nil {
			return err
		}
	}
	if undone {
		return errors.New("something has put its dnsPolicy back; change it there, or give it the annotation " + manifest.SkipAnnotation + "=true")
	}
	return nil
}
