package pin

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"example.com/coredns-upstreams/internal/ctl/cluster"
)

// Ref names what a pod comes from. Kind is in lower case, as kubectl takes it.
type Ref struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
}

// ParseRef reads what String gives.
func ParseRef(text string) (Ref, error) {
	parts := strings.Split(text, "/")
	if len(parts) != 3 || len(validation.IsDNS1123Label(parts[0])) > 0 || len(validation.IsDNS1123Subdomain(strings.ToLower(parts[1])+"."+parts[2])) > 0 {
		return Ref{}, fmt.Errorf("%q is not NAMESPACE/KIND/NAME, as in monitoring/daemonset/node-exporter", text)
	}
	return Ref{parts[0], strings.ToLower(parts[1]), parts[2]}, nil
}

func (r Ref) String() string { return path.Join(r.Namespace, r.Object()) }

// Object is the name for kubectl.
func (r Ref) Object() string { return r.Kind + "/" + r.Name }

func refOf(w cluster.Workload) Ref { return Ref{w.Namespace, strings.ToLower(string(w.Kind)), w.Name} }

// scheduledJob matches the name of a CronJob's Job, which ends in the minutes since 1970.
var scheduledJob = regexp.MustCompile(`^(.+)-\d{8}$`)

// makerOf takes the workloads that exist, since any Job may have a name like a CronJob's.
func makerOf(pod *corev1.Pod, known map[Ref]*subject) Ref {
	owner := metav1.GetControllerOf(pod)
	if owner == nil || owner.Kind == "Node" {
		return Ref{pod.Namespace, "pod", pod.Name}
	}
	if name, ok := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); ok && owner.Kind == "ReplicaSet" {
		return Ref{pod.Namespace, "deployment", name}
	}
	if name := scheduledJob.FindStringSubmatch(owner.Name); name != nil && owner.Kind == "Job" && known[Ref{pod.Namespace, "cronjob", name[1]}] != nil {
		return Ref{pod.Namespace, "cronjob", name[1]}
	}
	kind := strings.ToLower(owner.Kind)
	// Add-ons have kinds of their own that are called DaemonSet or StatefulSet.
	if group, _, _ := strings.Cut(owner.APIVersion, "/"); strings.Contains(group, ".") {
		kind += "." + group
	}
	return Ref{pod.Namespace, kind, owner.Name}
}
