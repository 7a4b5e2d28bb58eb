package manifest

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ErrNoCoreDNS means that no workload of the input runs CoreDNS.
var ErrNoCoreDNS = errors.New("no workload runs CoreDNS")

// CoreDNS is a workload that runs CoreDNS, with what belongs to it.
type CoreDNS struct {
	Workload  *Object
	Template  corev1.PodTemplateSpec
	Container int // its index in Template
	ConfigMap *Object
	Key       string
	Corefile  string
	Services  []corev1.Service // those that select its pods

	mounted []mountedFile // what its Corefile may import
}

// Find lists the CoreDNS workloads of a stream. Each must come with its Corefile.
func Find(in *Stream) ([]CoreDNS, error) { return find(in.Name(), in.objects) }

func find(name string, objects []*Object) ([]CoreDNS, error) {
	workloads, err := workloadsIn(objects, mayRunCoreDNS)
	if err != nil {
		return nil, err
	}
	index, err := newIndex(objects)
	if err != nil {
		return nil, err
	}
	var found []CoreDNS
	for _, w := range workloads {
		container, ok := CoreDNSContainer(&w.template.Spec)
		if !ok || w.madeByWorkload() {
			continue
		}
		c := CoreDNS{Workload: w.Object, Template: w.template, Container: container}
		if c.Services, err = index.selecting(w); err != nil {
			return nil, err
		}
		if err := c.findCorefile(index); err != nil {
			return nil, err
		}
		c.mounted = c.mountedFiles(index)
		found = append(found, c)
	}
	if len(found) == 0 {
		return nil, whatIsMissing(name, objects, workloads)
	}
	return found, nil
}

// mayRunCoreDNS spares other workloads their decoding, which is slow and may fail on what is not
// our business. It lets NodeLocal DNSCache and malformed containers through, for their errors.
func mayRunCoreDNS(pod map[string]any) bool {
	containers, _ := pod["containers"].([]any)
	return slices.ContainsFunc(containers, func(item any) bool {
		fields, _ := item.(map[string]any)
		var c corev1.Container
		essentials := map[string]any{"name": fields["name"], "image": fields["image"], "command": fields["command"], "args": fields["args"]}
		return convert(essentials, &c) != nil || runsCoreDNS(c) || IsNodeCache(c)
	})
}

// madeByWorkload knows the ReplicaSets and Pods that `kubectl get all` lists beside their owners.
func (w workload) madeByWorkload() bool {
	owner := metav1.GetControllerOf(w)
	return owner != nil && slices.Contains([]string{"Deployment", "ReplicaSet", "DaemonSet", "StatefulSet", "Job", "CronJob"}, owner.Kind)
}

func (c *CoreDNS) container() corev1.Container { return c.Template.Spec.Containers[c.Container] }

func (c *CoreDNS) findCorefile(index index) error {
	name, key, ok := ConfigMapKey(&c.Template.Spec, c.container())
	if !ok {
		return c.Workload.Errorf("its Corefile, %s, does not come from a ConfigMap", corefilePath(c.container()))
	}
	configMaps := index.configMapsNamed(name, c.Workload.GetNamespace())
	if len(configMaps) == 0 {
		return c.Workload.Errorf("the ConfigMap %q, which holds its Corefile, is missing from the input", name)
	}
	if len(configMaps) > 1 {
		return configMaps[1].Errorf("it appears twice")
	}
	c.ConfigMap, c.Key = configMaps[0], key
	data, _ := c.ConfigMap.Object["data"].(map[string]any)
	if c.Corefile, ok = data[key].(string); !ok {
		return c.ConfigMap.Errorf("data has no text under %q, which %s reads as its Corefile", key, c.Workload.Ref())
	}
	return nil
}

func whatIsMissing(name string, objects []*Object, workloads []workload) error {
	for _, w := range workloads {
		if slices.ContainsFunc(w.template.Spec.Containers, IsNodeCache) {
			return fmt.Errorf("%w: %w", w.Errorf("this is NodeLocal DNSCache, which only --node-cache patches"), ErrNoCoreDNS)
		}
	}
	for _, object := range objects {
		if data, _ := object.Object["data"].(map[string]any); object.isCore("ConfigMap") && data["Corefile"] != nil {
			return fmt.Errorf("%w: %w", object.Errorf("the Deployment that mounts it is missing from the input"), ErrNoCoreDNS)
		}
	}
	return fmt.Errorf("%s: nothing to change: %w", name, ErrNoCoreDNS)
}
