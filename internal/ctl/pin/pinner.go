package pin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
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
	// Sayf tells of each change, and Until polls a check until it passes or its time is up.
	Sayf  func(format string, args ...any)
	Until func(ctx context.Context, what string, check func(context.Context) error) error
}

// Apply changes one workload at a time, and waits for its rollout. It stops at the first that fails.
func (p Pinner) Apply(ctx context.Context, plan Plan) error {
	changes := slices.DeleteFunc(slices.Clone(plan.Items), func(item Item) bool { return !item.Changes() })
	var needed []cluster.Permission
	for _, item := range changes {
		if permission := item.workload.PatchPermission(); !slices.Contains(needed, permission) {
			needed = append(needed, permission)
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
		if err := p.change(ctx, item); err != nil {
			return fmt.Errorf("%s: %w\n%d of %d workloads were done before it; the same command goes on from there", item.Ref, err, i, len(changes))
		}
	}
	return nil
}

// checkAdmitted finds a rule that allows the host's network, but not its files. A refusal of the pod as it is, such
// as for want of a permission, tells nothing of the pin.
func (p Pinner) checkAdmitted(ctx context.Context, item Item) error {
	try := func(spec corev1.PodSpec) error {
		pod := &corev1.Pod{ObjectMeta: item.workload.Template.ObjectMeta, Spec: spec}
		pod.Namespace, pod.GenerateName = item.Namespace, item.Name+"-"
		_, err := p.Cluster.DryRunPod(ctx, pod)
		return err
	}
	if !item.Follows || try(item.workload.Template.Spec) != nil {
		return nil
	}
	return try(*item.wanted)
}

func (p Pinner) change(ctx context.Context, item Item) error {
	planned := *item.workload
	err := p.update(ctx, planned, func(now cluster.Workload) (map[string]any, error) {
		if !equality.Semantic.DeepEqual(now.Template.Spec, planned.Template.Spec) {
			return nil, errors.New("its pod template has just been changed by another")
		}
		return item.patch()
	})
	if err != nil {
		return err
	}
	// Even an interrupt must not leave us as the fields' manager.
	if err := p.update(context.WithoutCancel(ctx), planned, disown); err != nil {
		return err
	}
	if item.Action == Forget || planned.Held() != "" {
		return nil
	}
	return p.awaitRollout(ctx, item)
}

// update sends a merge patch that holds only for the version of the workload that it was made from.
func (p Pinner) update(ctx context.Context, w cluster.Workload, patchFor func(now cluster.Workload) (map[string]any, error)) error {
	const attempts = 20 // a controller writes the status many times in a rollout
	backoff := retry.DefaultRetry
	backoff.Steps = attempts
	return retry.RetryOnConflict(backoff, func() error {
		now, err := p.Cluster.Reread(ctx, w)
		if err != nil {
			return err
		}
		patch, err := patchFor(now)
		if err != nil {
			return err
		}
		patch["metadata"].(map[string]any)["resourceVersion"] = now.ResourceVersion
		return p.Cluster.MergePatch(ctx, w, fieldManager, patch)
	})
}

// patch changes the pin and its record in one write.
func (i Item) patch() (map[string]any, error) {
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
	patch["metadata"] = map[string]any{"annotations": map[string]*string{recordAnnotation: saved}}
	return patch, err
}

// disown gives up the fields. An owner that starts to set them would otherwise fail with a conflict, as Helm 4 does.
func disown(now cluster.Workload) (map[string]any, error) {
	others := slices.DeleteFunc(now.ManagedFields, func(m metav1.ManagedFieldsEntry) bool { return m.Manager == fieldManager })
	if len(others) == 0 {
		others = []metav1.ManagedFieldsEntry{{}} // an empty list would mean no change
	}
	return map[string]any{"metadata": map[string]any{"managedFields": others}}, nil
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
