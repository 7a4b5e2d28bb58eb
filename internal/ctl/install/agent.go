package install

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
)

// The node agent comes before the first pod that needs it, and goes after the last. So both back ends
// change it through the API, and not together with CoreDNS. Nothing about it is saved: on every way back,
// it is made to fit the CoreDNS that is then in place.

const managedByLabel, managedBy = "app.kubernetes.io/managed-by", "upstreamsctl"

// AgentLabels mark the DaemonSet as an install's. The second keeps k3s from deleting it while pods still need it.
func AgentLabels() map[string]string {
	return map[string]string{managedByLabel: managedBy, "objectset.rio.cattle.io/prune": "false"}
}

// agentChange is the DaemonSet as it is and as it should be. Either may be nil.
type agentChange struct {
	live   *cluster.Workload
	wanted *appsv1.DaemonSet
}

// readAgent goes by the namespace's workloads, with the planned ones in place of the live ones of their names.
func (in *Installer) readAgent(ctx context.Context, planned []manifest.CoreDNS) (change agentChange, err error) {
	workloads, err := in.Cluster.AdmittedWorkloads(ctx)
	pods := manifest.PodsOf(planned)
	for _, w := range workloads {
		replaced := func(c manifest.CoreDNS) bool {
			return c.Workload.GetKind() == string(w.Kind) && c.Workload.GetName() == w.Name
		}
		if w.Kind == cluster.KindDaemonSet && w.Name == manifest.AgentName {
			change.live = &w
		} else if !slices.ContainsFunc(planned, replaced) {
			pods = append(pods, w.Template.Spec)
		}
	}
	change.wanted = manifest.NewAgent(in.Cluster.Namespace, AgentLabels(), pods)
	return change, err
}

// ours is false for a DaemonSet that the user has applied, which only --node-agent updates, and nothing deletes.
func (a agentChange) ours() bool { return a.live != nil && a.live.Labels[managedByLabel] == managedBy }

func (a agentChange) streams() (before, after *manifest.Stream, err error) {
	if before, err = manifest.FromObjects(); a.live != nil {
		before, err = manifest.FromObjects(a.live.Object)
	}
	switch {
	case err != nil:
	case a.wanted != nil:
		after, err = manifest.PutAgent(before, a.wanted)
	default:
		after, err = manifest.FromObjects()
	}
	return before, after, err
}

// previewAgent stops a command that could not make the agent fit the goal, and adds to the diff.
func (r *run) previewAgent(ctx context.Context, goal Move, preview Preview) error {
	if r.Cluster == nil || r.Way == BeneathPolicy {
		return nil
	}
	planned, err := r.plannedPods(ctx, goal)
	if err != nil {
		return err
	}
	for _, cache := range r.caches { // the agent leaves a cache's nodes only at the end of the plan
		if goal.Action == Apply && goal.Spec.Options.NodeCache {
			planned = append(planned, manifest.CoreDNS{Workload: cache.after.Objects()[0], Template: cache.wanted})
		}
	}
	r.agent, err = r.readAgent(ctx, planned)
	if err != nil || !r.agent.ours() && !goal.Spec.Options.NodeAgent.Wanted() {
		return err
	}
	if err := r.checkAgent(ctx); err != nil {
		return fmt.Errorf("the node agent: %w", err)
	}
	before, after, err := r.agent.streams()
	if err == nil && !preview.HasAgent {
		r.diff += manifest.Diff(before, after)
	}
	return err
}

// plannedPods gives the workloads as the goal leaves them, as far as the agent cares. A rollback's are not known ahead.
func (r *run) plannedPods(ctx context.Context, goal Move) (planned []manifest.CoreDNS, err error) {
	switch goal.Action {
	case Apply:
		result, err := r.render(goal.Spec)
		if err != nil {
			return nil, err
		}
		return manifest.Find(result.Stream)
	case Remove:
		dns, err := r.Cluster.CoreDNS(ctx)
		for _, instance := range dns.Instances {
			planned = append(planned, manifest.CoreDNS{Workload: instance.Workload})
		}
		return planned, err
	default:
		return nil, nil
	}
}

func (r *run) checkAgent(ctx context.Context) error {
	c := r.Cluster
	if !r.dryRun {
		needed := append(c.RolloutPermissions(cluster.KindDaemonSet), c.Permission("create", "daemonsets.apps"), c.Permission("delete", "daemonsets.apps"))
		if err := c.Require(ctx, needed...); err != nil {
			return err
		}
	}
	if r.agent.live != nil || r.agent.wanted == nil {
		return nil
	}
	if err := c.Require(ctx, c.Permission("create", "pods"), c.Permission("create", "daemonsets.apps")); err != nil {
		r.Progress.Note("whether the node agent's pods are admitted was not checked: " + err.Error())
		return nil //nolint:nilerr // an install needs no permission to create pods
	}
	refusal := c.AdmitDaemonSet(ctx, r.agent.wanted)
	if refusal == nil {
		return nil
	}
	// A controller makes the real pods. A policy that refuses a harmless one in the same words may be about who asks.
	harmless := r.agent.wanted.DeepCopy()
	pod := &harmless.Spec.Template.Spec
	pod.HostNetwork, pod.Volumes, pod.InitContainers, pod.Containers[0].VolumeMounts = false, nil, nil, nil
	if err := c.AdmitDaemonSet(ctx, harmless); err != nil && err.Error() == refusal.Error() {
		r.Progress.Note("cannot tell whether the node agent's pods would be admitted: " + refusal.Error())
		return nil
	}
	return fmt.Errorf("%w\nNothing was changed. Its pods need hostNetwork, hostPath volumes and an init container that runs as root", refusal)
}

// checkNoReplicaLosesAgent knows a spec that takes CoreDNS off a node. The agent would leave that node first.
// It cannot be part of the preview, since nodes get their label only with their archive.
func (in *Installer) checkNoReplicaLosesAgent(ctx context.Context, agent agentChange) error {
	have, wanted := &agent.live.Template.Spec, &agent.wanted.Spec.Template.Spec
	pods, errPods := in.Cluster.Pods(ctx, cluster.Query{Namespace: in.Cluster.Namespace, Fields: cluster.NotEnded})
	nodes, errNodes := in.Cluster.Nodes(ctx, cluster.Query{})
	for _, node := range nodes {
		serves := func(pod corev1.Pod) bool {
			return pod.Spec.NodeName == node.Name && manifest.UsesAgent(&pod.Spec) && cluster.PodReady(&pod)
		}
		if slices.ContainsFunc(pods, serves) && cluster.MayRunOn(have, &node) && !cluster.MayRunOn(wanted, &node) {
			return fmt.Errorf("the agent would leave %s while CoreDNS still runs there. "+
				"Keep that node among those that may run CoreDNS; or cordon it, restart CoreDNS, and run this again", node.Name)
		}
	}
	return errors.Join(errPods, errNodes)
}

// withAgent starts the agent before the step image.
func (r *run) withAgent(moves []Move) []Move {
	i := slices.IndexFunc(moves, func(m Move) bool { return m.Action == Apply && m.Step == manifest.Image })
	if i < 0 || !moves[i].Spec.Options.NodeAgent.Wanted() || r.agent.wanted == nil {
		return moves
	}
	return slices.Insert(slices.Clone(moves), i, Move{Action: StartAgent})
}

// startAgent creates or updates the DaemonSet, and waits for it.
func (in *Installer) startAgent(ctx context.Context, planned *appsv1.DaemonSet) error {
	agent, err := in.readAgent(ctx, nil)
	if agent.wanted = planned; err == nil && agent.live != nil {
		err = in.checkNoReplicaLosesAgent(ctx, agent)
	}
	if err == nil {
		_, err = in.putAgent(ctx, agent)
	}
	if err != nil {
		return err
	}
	return in.awaitAgent(ctx)
}

func (in *Installer) putAgent(ctx context.Context, agent agentChange) (changed bool, err error) {
	if agent.live == nil {
		in.Progress.Sayf("  creating daemonset/%s", manifest.AgentName)
		return true, in.Cluster.CreateDaemonSet(ctx, agent.wanted)
	}
	before, after, err := agent.streams()
	if err != nil {
		return false, err
	}
	changes, err := manifest.Changes(before, after)
	if err != nil || len(changes) == 0 {
		return false, err
	}
	in.Progress.Sayf("  patching %s", agent.live)
	return true, in.Cluster.Apply(ctx, cluster.Patch{Kind: cluster.KindDaemonSet, Name: manifest.AgentName, JSON: changes[0].Patch})
}

func (in *Installer) awaitAgent(ctx context.Context) error {
	agent, err := in.readAgent(ctx, nil)
	switch {
	case err != nil:
		return err
	case agent.live == nil:
		return fmt.Errorf("daemonset/%s was deleted meanwhile", manifest.AgentName)
	}
	return in.AwaitRollout(ctx, *agent.live)
}

// fitAgent ends every plan. It deletes an agent that no CoreDNS uses, and after a rollback gives it CoreDNS's image.
func (in *Installer) fitAgent(ctx context.Context) error {
	if in.Cluster == nil {
		return nil
	}
	agent, err := in.readAgent(ctx, nil)
	switch {
	case err != nil || !agent.ours():
	case agent.wanted == nil:
		err = in.deleteAgent(ctx)
	default:
		var changed bool
		if changed, err = in.putAgent(ctx, agent); changed && err == nil {
			err = in.awaitAgent(ctx)
		}
	}
	if err != nil {
		return fmt.Errorf("the node agent: %w", err)
	}
	return nil
}

func (in *Installer) deleteAgent(ctx context.Context) error {
	c := in.Cluster
	in.Progress.Sayf("  deleting daemonset/%s", manifest.AgentName)
	if err := c.DeleteDaemonSet(ctx, manifest.AgentName); err != nil {
		return err
	}
	return in.Until(ctx, "its pods to stop", func(ctx context.Context) error {
		pods, err := c.Pods(ctx, cluster.Query{Namespace: c.Namespace, Labels: manifest.AgentSelector, Fields: cluster.NotEnded})
		// One on a node that has gone silent stays terminating for ever.
		pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return pod.DeletionTimestamp.Before(new(metav1.Now())) })
		if err == nil && len(pods) > 0 {
			err = fmt.Errorf("%d left", len(pods))
		}
		return err
	})
}
