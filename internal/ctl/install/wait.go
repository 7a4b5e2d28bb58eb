package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
)

const (
	// DefaultTimeout is for each wait. It leaves time for a slow pull.
	DefaultTimeout = 5 * time.Minute
	pollInterval   = 500 * time.Millisecond
	// brokenPatience is how long a pod may fail to pull or to start. Kubelet tries again after ten seconds.
	brokenPatience = 20 * time.Second
	// verifyPatience lets endpoints and the last pod's first resolver checks catch up.
	verifyPatience = 10 * time.Second
)

// PermanentError ends a wait at once.
type PermanentError struct{ Err error }

func (e PermanentError) Error() string { return e.Err.Error() }

// Until polls until check gives nil. Its error says what is still lacking, and may as well be a failed
// request: an API server that restarts must not end an install.
func (in *Installer) Until(ctx context.Context, what string, check func(context.Context) error) error {
	return in.within(ctx, in.Timeout, what, check)
}

func (in *Installer) within(ctx context.Context, timeout time.Duration, what string, check func(context.Context) error) error {
	for start, said := time.Now(), ""; ; {
		err := check(ctx)
		switch {
		case err == nil:
			return nil
		case errors.As(err, new(PermanentError)), apierrors.IsForbidden(err), apierrors.IsUnauthorized(err):
			return err
		case time.Since(start) >= timeout:
			return fmt.Errorf("gave up on %s after %s: %w", what, timeout, err)
		case err.Error() != said:
			said = err.Error()
			in.Progress.Sayf("  waiting for %s: %s", what, strings.ReplaceAll(said, "\n", "; "))
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// AwaitRollout waits until a workload's pods are all new and ready, and the old ones are gone.
func (in *Installer) AwaitRollout(ctx context.Context, w cluster.Workload) error {
	return in.AwaitPods(ctx, w, math.MaxInt)
}

// AwaitPods is AwaitRollout for which that many ready pods are enough.
func (in *Installer) AwaitPods(ctx context.Context, w cluster.Workload, enough int) error {
	broken := Broken{}
	return in.Until(ctx, w.String(), func(ctx context.Context) error {
		r, err := in.Cluster.Rollout(ctx, w)
		if r.Wanted = min(r.Wanted, enough); err != nil || r.Done() {
			return err
		}
		var why error
		for _, pod := range r.Starting {
			if why = broken.Why(ctx, in.Cluster, &pod); errors.As(why, new(PermanentError)) {
				return why
			}
		}
		return errors.Join(fmt.Errorf("%d of %d pods updated, %d ready, %d old", r.Updated, r.Wanted, r.Ready, r.Old+r.Stopping), why, r.Refused)
	})
}

// AwaitGone waits until some deleted pods of CoreDNS's namespace have gone.
func (in *Installer) AwaitGone(ctx context.Context, labels string) error {
	return in.Until(ctx, "the old pods to stop", func(ctx context.Context) error {
		pods, err := in.Cluster.Pods(ctx, cluster.Query{Namespace: in.Cluster.Namespace, Labels: labels})
		if pods = slices.DeleteFunc(pods, cluster.Stranded); len(pods) > 0 {
			return fmt.Errorf("%d left", len(pods))
		}
		return err
	})
}

// Broken says since when each pod has failed to pull or to start.
type Broken map[types.UID]time.Time

// Why says why a pod is not ready. It gives a PermanentError for one that stays broken.
func (b Broken) Why(ctx context.Context, c *cluster.Client, pod *corev1.Pod) error {
	trouble := c.Diagnose(ctx, pod)
	if since, seen := b[pod.UID]; trouble.Broken && !seen {
		b[pod.UID] = time.Now()
	} else if trouble.Broken && time.Since(since) >= brokenPatience {
		return PermanentError{fmt.Errorf("pod %s on %s does not come up: %s", pod.Name, pod.Spec.NodeName, trouble.Reason)}
	}
	return fmt.Errorf("%s: %s", pod.Name, cmp.Or(trouble.Reason, "starting"))
}

// AwaitMove is AwaitRollout for a back end. On the way back from the step plugin, pods that do not come up
// must not bar the next step: that replaces the image, and needs only the Corefile to be as it was.
func (in *Installer) AwaitMove(ctx context.Context, m Move, w cluster.Workload) error {
	err := in.AwaitRollout(ctx, w)
	if err == nil || ctx.Err() != nil || m.Step != manifest.Plugin || m.Action != Remove && m.Action != RollBack {
		return err
	}
	in.Progress.Sayf("  going on, since the next step replaces the image: %v", err)
	return nil
}

// AwaitChecks gives checks a moment to pass. What fails is said once, by the error.
func (in *Installer) AwaitChecks(ctx context.Context, check func(context.Context) error) (failure error) {
	err := in.within(ctx, verifyPatience, "the checks", func(ctx context.Context) error {
		if failure = check(ctx); failure == nil || errors.As(failure, new(PermanentError)) {
			return failure
		}
		return errors.New("not all pass yet")
	})
	return cmp.Or(failure, err)
}
