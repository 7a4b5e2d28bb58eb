package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/policy"
)

// The node agent comes before the first pod that needs it, and goes after the last. So both back ends
// change it through the API, and not together with CoreDNS. Nothing about it is saved: on every way back,
// it is made to fit the CoreDNS that is then in place.

const managedByLabel, managedBy = "app.kubernetes.io/managed-by", "upstreamsctl"

// AgentLabels mark the DaemonSet as an install's. The second keeps k3s from deleting it while pods still need it.
func AgentLabels() map[string]string {
	return map[string]string{managedByLabel: managedBy, "objectset.rio.cattle.io/prune": "false"}
}

// agentChange is the DaemonSet as it is and as it should be. Either may be nil, and its stream is then empty.
type agentChange struct {
	live          *cluster.Workload
	wanted        *appsv1.DaemonSet
	before, after *manifest.Stream
}

// readAgent goes by the pods of the namespace's workloads. Planned ones stand in for the live ones of their names.
func (in *Installer) readAgent(ctx context.Context, planned []manifest.CoreDNS) (a agentChange, err error) {
	workloads, errWorkloads := in.Cluster.Workloads(ctx, in.Cluster.Here(), cluster.KindDeployment, cluster.KindDaemonSet)
	policies, errPolicies := in.Cluster.Policies(ctx)
	if err := cmp.Or(errWorkloads, errPolicies); err != nil {
		return a, err
	}
	pods := manifest.PodsOf(planned)
	var objects []runtime.Object
	for _, w := range workloads {
		replaced := func(c manifest.CoreDNS) bool {
			return c.Workload.GetKind() == string(w.Kind) && c.Workload.GetName() == w.Name
		}
		if w.Kind == cluster.KindDaemonSet && w.Name == manifest.AgentName {
			a.live, objects = &w, append(objects, w.Object)
		} else if !slices.ContainsFunc(planned, replaced) {
			admitted, err := policies.For(policy.Pods, w.Namespace, w.Name).Admit(w.Template)
			if err != nil {
				return a, err
			}
			pods = append(pods, admitted.Spec)
		}
	}
	if a.before, err = manifest.FromObjects(objects...); err != nil {
		return a, err
	}
	if a.wanted = manifest.NewAgent(in.Cluster.Namespace, AgentLabels(), pods); a.wanted != nil {
		a.after, err = manifest.PutAgent(a.before, a.wanted)
	} else {
		a.after, err = manifest.FromObjects()
	}
	return a, err
}

// ours is false for a DaemonSet that the user has applied, which only --node-agent updates, and nothing deletes.
func (a agentChange) ours() bool { return a.live != nil && a.live.Labels[managedByLabel] == managedBy }

// previewAgent stops a command that could not make the agent fit the goal, and adds to the diff.
func (r *run) previewAgent(ctx context.Context, goal Move, preview Preview) (err error) {
	if r.Cluster == nil || r.Way == BeneathPolicy {
		return nil
	}
	if r.planned, err = r.plannedPods(ctx, goal); err != nil {
		return err
	}
	agent, err := r.readAgent(ctx, r.planned)
	if err != nil || !agent.ours() && !goal.Spec.Options.NodeAgent.Wanted() {
		return err
	}
	if !preview.HasAgent {
		r.diff += manifest.Diff(agent.before, agent.after)
	}
	if agent.live == nil && agent.wanted != nil {
		err = r.checkAgentAdmitted(ctx, agent.wanted.Spec.Template)
	}
	if err != nil || r.dryRun {
		return err
	}
	return r.Cluster.Require(ctx, daemonSetPermissions(r.Cluster)...)
}

// plannedPods gives the workloads as the goal leaves them, as far as the agent cares. A rollback's are not known ahead.
func (r *run) plannedPods(ctx context.Context, goal Move) (planned []manifest.CoreDNS, err error) {
	switch goal.Action {
	case Apply:
		result, err := r.render(goal.Spec)
		if err != nil {
			return nil, err
		}
		planned, err = manifest.Find(result.Stream)
		for _, cache := range r.caches {
			if goal.Spec.Options.NodeCache { // the agent leaves a cache's nodes only at the end of the plan
				planned = append(planned, manifest.CoreDNS{Workload: cache.after.Objects()[0], Template: cache.wanted})
			}
		}
		return planned, err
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

func (in *Installer) checkAgentAdmitted(ctx context.Context, template corev1.PodTemplateSpec) error {
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.GenerateName, pod.Namespace = manifest.AgentName+"-", in.Cluster.Namespace
	harmless := pod.DeepCopy()
	spec := &harmless.Spec
	spec.HostNetwork, spec.Volumes, spec.InitContainers, spec.Containers[0].VolumeMounts = false, nil, nil, nil
	if certain, refusal := in.Cluster.Refusal(ctx, pod, harmless); certain {
		return fmt.Errorf("the node agent: %w\nNothing was changed. Its pods need hostNetwork, hostPath volumes and an init container that runs as root", refusal)
	} else if refusal != nil {
		in.Progress.Note("cannot tell whether the node agent's pods would be admitted: " + refusal.Error())
	}
	return nil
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

// putAgent creates or updates the DaemonSet, and waits for it.
func (in *Installer) putAgent(ctx context.Context, agent agentChange) error {
	if agent.live == nil {
		return in.createDaemonSet(ctx, agent.wanted)
	}
	changes, err := manifest.Changes(agent.before, agent.after)
	if err == nil && len(changes) > 0 {
		in.Progress.Sayf("  patching %s", agent.live)
		err = in.Cluster.Apply(ctx, cluster.Patch{Kind: cluster.KindDaemonSet, Name: manifest.AgentName, JSON: changes[0].Patch})
	}
	if err != nil {
		return err
	}
	return in.AwaitRollout(ctx, *agent.live)
}

// startAgent makes the agent run wherever the planned pods may.
func (r *run) startAgent(ctx context.Context) error {
	agent, err := r.readAgent(ctx, r.planned)
	if err == nil && agent.live != nil && agent.wanted != nil {
		err = r.checkNoReplicaLosesAgent(ctx, agent)
	}
	if err != nil || agent.wanted == nil {
		return err
	}
	return r.putAgent(ctx, agent)
}

// fitAgent ends every plan. It deletes an agent that no CoreDNS uses, and after a rollback gives it CoreDNS's image.
func (in *Installer) fitAgent(ctx context.Context) error {
	agent, err := in.readAgent(ctx, nil)
	switch {
	case err != nil || !agent.ours():
		return err
	case agent.wanted != nil:
		return in.putAgent(ctx, agent)
	}
	in.Progress.Sayf("  deleting %s", agent.live)
	if err := in.Cluster.Delete(ctx, cluster.KindDaemonSet, manifest.AgentName); err != nil {
		return err
	}
	return in.AwaitGone(ctx, manifest.AgentSelector)
}

func daemonSetPermissions(c *cluster.Client) []cluster.Permission {
	return []cluster.Permission{c.Permission("create", "daemonsets.apps"), c.Permission("patch", "daemonsets.apps"), c.Permission("delete", "daemonsets.apps")}
}

func (in *Installer) createDaemonSet(ctx context.Context, d *appsv1.DaemonSet) error {
	in.Progress.Sayf("  creating daemonset/%s", d.Name)
	created, err := in.Cluster.CreateDaemonSet(ctx, d)
	if err != nil {
		return err
	}
	return in.AwaitRollout(ctx, created)
}
