package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/policy"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	"example.com/coredns-upstreams/internal/ctl/stored"
)

const (
	trialName = "coredns-upstreams-trial"
	// settleTime shows a cache that exits soon after its start. Kubernetes' own has no readiness probe.
	settleTime = 2 * time.Second
)

func (c cacheChange) fits(pod *corev1.Pod) bool {
	return pod.Annotations[manifest.SidecarAnnotation] == c.wanted.Annotations[manifest.SidecarAnnotation] &&
		pod.Annotations[policy.MarkAnnotation] == c.policy.Mark() && manifest.UsesSidecar(&pod.Spec) == manifest.UsesSidecar(&c.wanted.Spec)
}

// tryCaches runs the sidecar beside each cache that is to get it. That proves it there, and pulls the image while the node still has DNS.
func (r *run) tryCaches(ctx context.Context, spec stored.Spec) error {
	for _, cache := range r.caches {
		pods, err := r.Cluster.PodsOf(ctx, cache.live)
		if err != nil {
			return err
		}
		var nodes []corev1.NodeSelectorTerm
		for _, pod := range pods {
			if !cache.fits(&pod) && cluster.PodReady(&pod) {
				name := corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{pod.Spec.NodeName}}
				nodes = append(nodes, corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{name}})
			}
		}
		if len(nodes) == 0 {
			continue
		}
		pod := manifest.TrialPod(&cache.wanted.Spec)
		pod.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: nodes}}}
		err = r.try(ctx, cache.live, pod, spec)
		if err = errors.Join(err, r.Cluster.Delete(context.WithoutCancel(ctx), cluster.KindDaemonSet, trialName)); err != nil {
			return fmt.Errorf("%w\nNo cache was restarted", err)
		}
	}
	return nil
}

func (r *run) try(ctx context.Context, cache cluster.Workload, pod corev1.PodSpec, spec stored.Spec) error {
	c, meta := r.Cluster, metav1.ObjectMeta{Labels: map[string]string{"app.kubernetes.io/name": trialName}}
	trial := &appsv1.DaemonSet{ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: meta.Labels}, Template: corev1.PodTemplateSpec{ObjectMeta: meta, Spec: pod},
	}}
	trial.Name = trialName
	if err := c.Delete(ctx, cluster.KindDaemonSet, trialName); err != nil {
		return err
	}
	if err := r.createDaemonSet(ctx, trial); err != nil {
		return fmt.Errorf("%w\nEvery node must be able to pull the image, with the imagePullSecrets of %s", err, cache)
	}
	pods, err := c.Pods(ctx, cluster.Query{Namespace: c.Namespace, Labels: metav1.FormatLabelSelector(trial.Spec.Selector)})
	if err != nil {
		return err
	}
	var sidecars []snapshot.Replica
	for _, pod := range pods {
		if cluster.PodReady(&pod) {
			sidecars = append(sidecars, snapshot.Replica{Pod: &pod})
		}
	}
	return r.Checks.Trial(ctx, sidecars, spec)
}

// restartCache replaces the pods that do not fit, one at a time. It begins with those that do not serve.
func (r *run) restartCache(ctx context.Context, cache cacheChange, m Move) error {
	pods, err := r.Cluster.PodsOf(ctx, cache.live)
	if err != nil || !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return !cache.fits(&pod) }) {
		return err
	}
	// An interrupted install may have left one that fits and has failed.
	unready := slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return cluster.PodReady(&pod) || cache.fits(&pod) && !m.Last })
	pods = slices.Concat(unready, slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !cluster.PodReady(&pod) || cache.fits(&pod) }))
	for i, old := range pods {
		r.Progress.Sayf("  restarting the cache on %s (%d of %d)", old.Spec.NodeName, i+1, len(pods))
		if err := r.replaceOn(ctx, cache, old.Spec.NodeName, m.Last && m.Spec.Options.NodeCache && !m.Spec.Options.Resolvers.None); err != nil {
			return err
		}
	}
	return nil
}

// replaceOn does not wait for a node that is down, or that goes away.
func (r *run) replaceOn(ctx context.Context, cache cacheChange, node string, mustResolve bool) error {
	const attempts = 3 // the controller or an API server may lag, and make the old pod again
	c, broken, deleted, wasUp := r.Cluster, Broken{}, 0, false
	var readySince time.Time
	return r.Until(ctx, "the cache on "+node, func(ctx context.Context) error {
		nodes, errNodes := c.Nodes(ctx, cluster.Query{Fields: "metadata.name=" + node})
		wasUp = wasUp || errNodes != nil || len(nodes) > 0 && cluster.NodeReady(&nodes[0])
		pods, err := c.PodsOf(ctx, cache.live, "spec.nodeName="+node)
		i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.DeletionTimestamp == nil })
		if i >= 0 && !cache.fits(&pods[i]) {
			if deleted++; deleted > attempts {
				return PermanentError{fmt.Errorf("the new pods of %s on %s are not as they should be; does something else change them?", cache.live, node)}
			}
			i, err = -1, c.DeletePod(ctx, &pods[i], nil)
		}
		switch {
		case err == nil && errNodes == nil && (len(nodes) == 0 || !wasUp):
			return nil
		case i < 0:
			return cmp.Or(err, errors.New("it has no new pod"))
		case !cluster.PodReady(&pods[i]):
			readySince = time.Time{}
			return broken.Why(ctx, c, &pods[i])
		}
		if readySince = cmp.Or(readySince, time.Now()); time.Since(readySince) < settleTime {
			return errors.New("it has just started")
		}
		if mustResolve {
			if err = checkSidecar(ctx, c, &pods[i]); err != nil && time.Since(readySince) > verifyPatience {
				return PermanentError{fmt.Errorf("pod %s on %s does not work: %w", pods[i].Name, node, err)}
			}
		}
		return err
	})
}

func checkSidecar(ctx context.Context, c *cluster.Client, pod *corev1.Pod) (err error) {
	sidecar := snapshot.NewSidecar(cluster.Instance{}, cluster.Workload{}, pod)
	if sidecar.State, err = sidecar.ReadState(ctx, c); err == nil && !sidecar.Working() {
		err = errors.New("its sidecar has no working resolver")
	}
	return err
}
