package check

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"

	"example.com/coredns-upstreams/internal/corefile"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/policy"
	"example.com/coredns-upstreams/internal/ctl/shell"
)

// checkRollout finds a fault where an install had seen to it.
func checkRollout(s facts) (findings []Finding) {
	for _, instance := range s.DNS.Instances {
		workload, configMap := instance.Live.String(), configMapOf(instance)
		drain := func(description, object string) Fix {
			if owner, _ := instance.Owner(); owner == cluster.OwnerHelm {
				return s.byValues(instance, description, "--step", "drain")
			}
			return byKubectl(instance, description+"; no pod restarts", shell.Pipe(s.kubectl("get", workload, configMap, "-o", "yaml"),
				shell.Join("upstreamsctl", "patch", "--step", "drain", "-o", "strategic", "--object", object),
				s.kubectl("patch", object, "--patch-file", "/dev/stdin")))
		}
		if file, err := corefile.Parse(instance.Corefile); err == nil && !file.Drains() && !s.ByPolicy() { // whose pods sleep before they stop
			fix, cure := drain("Add it", configMap), ByInstall
			if owner, _ := instance.Owner(); owner == cluster.OwnerHelm || len(file.Running("health")) == 0 { // values leave the Corefile alone
				fix, cure = byKubectl(instance, "Give the Corefile the health plugin, with `lameduck 5s` in its block", s.kubectl("edit", configMap)), ByItsOwnFix
			}
			findings = append(findings, Finding{
				Object:  configMap,
				Problem: "The Corefile has no lameduck, so a pod stops answering while it is still in the Service.",
				Cost:    "Each pod that stops, in a rollout or a node drain, loses queries.",
				Fixes:   []Fix{fix},
				Cure:    cure,
				Fault:   cure == ByInstall && instance.Patched(),
			})
		}
		if s.mayStopAll(instance) {
			fix, cure := drain("Start the new pod first", workload), ByInstall
			if obstacle := manifest.SurgeObstacle(&instance.Template); obstacle != "" {
				fix, cure = byKubectl(instance, "Run on more nodes than a rollout may stop at once, since "+obstacle, s.kubectl("edit", workload)), ByItsOwnFix
			}
			findings = append(findings, Finding{
				Object:  workload,
				Problem: fmt.Sprintf("A rollout may stop every pod (it has %d) before a new one is ready.", instance.Live.Counts().Wanted),
				Cost:    "DNS is down during each rollout, and stays down if the new pod does not start.",
				Fixes:   []Fix{fix},
				Cure:    cure,
				Fault:   cure == ByInstall && instance.Patched() && !s.ByPolicy(),
			})
		}
	}
	return findings
}

// mayStopAll knows that the policy Surge acts only when a Deployment changes, which is when it is needed.
func (s facts) mayStopAll(instance cluster.Instance) bool {
	w, policies := instance.Live, s.DNS.Policies
	deployment, _ := w.Object.(*appsv1.Deployment)
	guarded := policies.For(policy.Surge, w.Namespace, w.Name) != nil || policies.Forbidden != nil && s.ByPolicy()
	return w.MayStopAll() && (!guarded || manifest.SurgeObstacle(&w.Template) != "" || deployment == nil || deployment.Spec.Strategy.RollingUpdate == nil || w.Counts().Wanted != 1)
}
