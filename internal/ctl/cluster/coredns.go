package cluster

import (
	"context"
	"fmt"
	"net/netip"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/policy"
)

// DNS is one reading of a cluster's DNS.
type DNS struct {
	// Objects are the workloads, the ConfigMaps that they mount and the Services that select them.
	Objects    *manifest.Stream
	Instances  []Instance
	ConfigMaps []corev1.ConfigMap
	NodeCaches []NodeCache
	// Namespace is all that their namespace has of these kinds.
	Namespace Contents
	// RecordName is the ConfigMap in which an install of these instances is saved.
	RecordName string
	// Record is that ConfigMap, and nil where no install has begun.
	Record *corev1.ConfigMap
	// PolicyRecord is that of an install through the policy. Both are there while an install is moved over.
	PolicyRecord *corev1.ConfigMap
	// Policies come with Admitted.
	Policies Policies
}

// Contents are a namespace's objects.
type Contents struct {
	Workloads  []Workload
	ConfigMaps []corev1.ConfigMap
	Services   []corev1.Service
}

// ConfigMap is nil if there is none of that name.
func (c Contents) ConfigMap(name string) *corev1.ConfigMap {
	if i := slices.IndexFunc(c.ConfigMaps, func(m corev1.ConfigMap) bool { return m.Name == name }); i >= 0 {
		return &c.ConfigMaps[i]
	}
	return nil
}

// Instance is a workload that runs CoreDNS.
type Instance struct {
	manifest.CoreDNS
	Live Workload
	// Policy comes with Admitted. It is nil where none changes the pods.
	Policy *policy.Policy
}

// Image is that of the CoreDNS container.
func (i Instance) Image() string { return i.Template.Spec.Containers[i.Container].Image }

// ImageOf is what a pod's CoreDNS container was started from.
func ImageOf(pod *corev1.Pod) string {
	if i, ok := manifest.CoreDNSContainer(&pod.Spec); ok {
		return pod.Spec.Containers[i].Image
	}
	return ""
}

// Applied reports whether a step is in place in every instance.
func (d DNS) Applied(step manifest.Step) bool {
	return !slices.ContainsFunc(d.Instances, func(i Instance) bool { return !i.Applied(step) })
}

// ClusterIPs are the addresses of the Services.
func (d DNS) ClusterIPs() (addrs []netip.Addr) {
	for _, instance := range d.Instances {
		addrs = append(addrs, manifest.ClusterIPs(instance.Services)...)
	}
	return addrs
}

// CoreDNSPermissions are what CoreDNS and PodsOf need.
func (c *Client) CoreDNSPermissions() []Permission {
	return []Permission{
		c.Permission("list", "deployments.apps"), c.Permission("list", "daemonsets.apps"), c.Permission("list", "configmaps"),
		c.Permission("list", "services"), c.Permission("list", "pods"),
	}
}

// Only gives a client whose CoreDNS finds no workload but that Deployment.
func (c *Client) Only(deployment string) *Client {
	narrowed := *c
	narrowed.only = deployment
	return &narrowed
}

// CoreDNS finds the workloads of the client's namespace that are behind cluster DNS, or those that the Target names.
func (c *Client) CoreDNS(ctx context.Context) (DNS, error) {
	if c.only != "" && c.Target.CoreDNS != "" && path.Base(c.Target.CoreDNS) != c.only {
		return DNS{}, fmt.Errorf("this command acts only on deployment/%s; for another CoreDNS, use `upstreamsctl install`", c.only)
	}
	all, err := c.Workloads(ctx, c.Here(), KindDeployment, KindDaemonSet)
	if err != nil {
		return DNS{}, err
	}
	workloads := slices.DeleteFunc(slices.Clone(all), func(w Workload) bool {
		_, runsCoreDNS := manifest.CoreDNSContainer(&w.Template.Spec)
		return !runsCoreDNS || c.only != "" && (w.Kind != KindDeployment || w.Name != c.only)
	})
	if len(workloads) == 0 {
		return DNS{}, fmt.Errorf("%w in the namespace %s; name another with -n", manifest.ErrNoCoreDNS, c.Namespace)
	}
	configMaps, err := List[corev1.ConfigMap](ctx, c, c.Here())
	if err != nil {
		return DNS{}, err
	}
	services, err := List[corev1.Service](ctx, c, c.Here())
	if err != nil {
		return DNS{}, err
	}
	workloads, record, err := candidates{workloads, configMaps, services}.choose(c.Target.CoreDNS, c.kubeletDNS)
	if err != nil {
		return DNS{}, err
	}
	dns, err := assemble(workloads, configMaps, services)
	dns.Namespace, dns.RecordName = Contents{all, configMaps, services}, record
	dns.PolicyRecord = dns.Namespace.ConfigMap(record + policyRecordSuffix)
	dns.Record, dns.NodeCaches = dns.Namespace.ConfigMap(record), NodeCaches(dns.Namespace, c.kubeletDNS)
	return dns, err
}

func assemble(workloads []Workload, configMaps []corev1.ConfigMap, services []corev1.Service) (dns DNS, err error) {
	var objects []runtime.Object
	for _, configMap := range configMaps {
		if slices.ContainsFunc(workloads, func(w Workload) bool { return w.mounts(configMap.Name) }) {
			objects, dns.ConfigMaps = append(objects, &configMap), append(dns.ConfigMaps, configMap)
		}
	}
	for _, service := range services {
		if slices.ContainsFunc(workloads, func(w Workload) bool { return w.SelectedBy(&service) }) {
			objects = append(objects, &service)
		}
	}
	for _, w := range workloads {
		objects = append(objects, w.Object)
	}
	if dns.Objects, err = manifest.FromObjects(objects...); err != nil {
		return dns, err
	}
	found, err := manifest.Find(dns.Objects)
	for _, one := range found {
		i := slices.IndexFunc(workloads, func(w Workload) bool { return w.UID == one.Workload.GetUID() })
		dns.Instances = append(dns.Instances, Instance{CoreDNS: one, Live: workloads[i]})
	}
	return dns, err
}

func (w Workload) mounts(configMap string) bool {
	return slices.ContainsFunc(w.Template.Spec.Volumes, func(v corev1.Volume) bool {
		if v.Projected != nil {
			return slices.ContainsFunc(v.Projected.Sources, func(s corev1.VolumeProjection) bool { return s.ConfigMap != nil && s.ConfigMap.Name == configMap })
		}
		return v.ConfigMap != nil && v.ConfigMap.Name == configMap
	})
}
