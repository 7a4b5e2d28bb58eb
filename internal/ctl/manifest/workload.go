package manifest

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// templatePaths lead to the pod template of each kind of workload. A Pod is its own.
var templatePaths = map[schema.GroupKind][]string{
	{Kind: "Pod"}:                        {},
	{Kind: "ReplicationController"}:      {"spec", "template"},
	{Group: "apps", Kind: "DaemonSet"}:   {"spec", "template"},
	{Group: "apps", Kind: "Deployment"}:  {"spec", "template"},
	{Group: "apps", Kind: "ReplicaSet"}:  {"spec", "template"},
	{Group: "apps", Kind: "StatefulSet"}: {"spec", "template"},
	{Group: "batch", Kind: "Job"}:        {"spec", "template"},
	{Group: "batch", Kind: "CronJob"}:    {"spec", "jobTemplate", "spec", "template"},
}

// workload is an object that makes pods, and its pod template.
type workload struct {
	*Object
	template corev1.PodTemplateSpec
}

func (o *Object) templatePath() (path []string, isWorkload bool) {
	path, isWorkload = templatePaths[o.GroupVersionKind().GroupKind()]
	return path, isWorkload
}

func (o *Object) isCore(kind string) bool { return o.GetAPIVersion() == "v1" && o.GetKind() == kind }

// PodTemplate is empty for an object that makes no pods.
func (o *Object) PodTemplate() (template corev1.PodTemplateSpec, err error) {
	if path, isWorkload := o.templatePath(); isWorkload {
		err = o.Decode(&template, path...)
	}
	return template, err
}

// setTemplate changes only what differs, so that no unknown field is lost.
func (o *Object) setTemplate(wanted corev1.PodTemplateSpec) error {
	have, err := o.PodTemplate()
	if err != nil {
		return err
	}
	patch, err := diff(have, wanted, wanted)
	path, _ := o.templatePath()
	for _, key := range slices.Backward(path) {
		patch = map[string]any{key: patch}
	}
	if err == nil {
		err = o.merge(patch)
	}
	if err != nil {
		return o.Errorf("%v", err)
	}
	if got, _ := o.PodTemplate(); !equality.Semantic.DeepEqual(got, wanted) {
		return o.Errorf("its pod has a variable, a volume or a mount twice, which a merge would confuse; remove one")
	}
	return nil
}

// workloadsIn leaves out the ReplicaSets and Pods that `kubectl get all` lists beside their owners.
func workloadsIn(objects []*Object) (workloads []workload, err error) {
	for _, object := range objects {
		if _, isWorkload := object.templatePath(); !isWorkload || object.madeByWorkload() {
			continue
		}
		template, err := object.PodTemplate()
		if err != nil {
			return nil, err
		}
		if format, ok := template.Annotations[FormatAnnotation]; ok && format != formatVersion {
			return nil, object.Errorf("%s is %q, and this upstreamsctl knows only %q; use a newer one", FormatAnnotation, format, formatVersion)
		}
		workloads = append(workloads, workload{object, template})
	}
	return workloads, nil
}

func (o *Object) madeByWorkload() bool {
	owner := metav1.GetControllerOf(o)
	return owner != nil && slices.Contains([]string{"Deployment", "ReplicaSet", "DaemonSet", "StatefulSet", "Job", "CronJob"}, owner.Kind)
}
