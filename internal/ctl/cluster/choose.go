package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/corefile"
	"example.com/coredns-upstreams/internal/ctl/manifest"
)

const (
	// DefaultRecordName is the ConfigMap in which an install of the cluster's own DNS is saved.
	DefaultRecordName = "coredns-upstreams-install"
	// policyRecordSuffix follows the name for an install through the policy.
	policyRecordSuffix = "-policy"
	// RecordKey is the record's key in that ConfigMap.
	RecordKey = "record.json"
	// dnsServiceName is the name of the cluster's DNS Service, or else its label k8s-app, in every distribution.
	dnsServiceName = "kube-dns"
)

// candidates are a namespace's objects, with only the workloads that run CoreDNS.
type candidates Contents

// choose gives the workloads that a command acts on, and the ConfigMap of their install. Without a name
// they are those behind cluster DNS. kubeletDNS is called only if there is a choice.
func (all candidates) choose(name string, kubeletDNS func() []netip.Addr) (chosen []Workload, record string, err error) {
	recorded := all.recorded()
	chosen = all.withSameCorefile(append(all.behindClusterDNS(kubeletDNS), recorded...))
	if name == "" {
		return chosen, DefaultRecordName, nil
	}
	named := all.withSameCorefile(all.where(func(w Workload) bool { return w.Name == name || w.String() == name }))
	switch {
	case len(named) == 0:
		return nil, "", fmt.Errorf("no workload %q runs CoreDNS; --coredns takes one of %v", name, all.Workloads)
	case slices.ContainsFunc(chosen, named[0].is): // one record is installed and uninstalled as a whole
		return all.withSameCorefile(append(named, recorded...)), DefaultRecordName, nil
	default:
		configMap, _ := named[0].corefileKey()
		return named, DefaultRecordName + "." + configMap, nil
	}
}

// behindClusterDNS goes by the best evidence that there is.
func (all candidates) behindClusterDNS(kubeletDNS func() []netip.Addr) []Workload {
	if len(all.withSameCorefile(all.Workloads[:1])) == len(all.Workloads) {
		return slices.Clone(all.Workloads)
	}
	given := kubeletDNS()
	for _, evidence := range []func(Workload) bool{
		all.behind(func(s corev1.Service) bool {
			return slices.ContainsFunc(manifest.ClusterIPs([]corev1.Service{s}), func(ip netip.Addr) bool { return slices.Contains(given, ip) })
		}),
		all.behind(func(s corev1.Service) bool { return s.Name == dnsServiceName }),
		all.behind(func(s corev1.Service) bool { return s.Labels["k8s-app"] == dnsServiceName }),
		all.servesClusterNames,
	} {
		if found := all.where(evidence); len(found) > 0 {
			return found
		}
	}
	return slices.Clone(all.Workloads)
}

func (all candidates) behind(wanted func(corev1.Service) bool) func(Workload) bool {
	return func(w Workload) bool {
		return slices.ContainsFunc(all.Services, func(s corev1.Service) bool { return wanted(s) && w.SelectedBy(&s) })
	}
}

func (all candidates) servesClusterNames(w Workload) bool {
	file, err := corefile.Parse(all.text(w.corefileKey()))
	return err == nil && len(file.Running("kubernetes")) > 0
}

// recorded are the workloads that the default record has changed. The first release changed every
// CoreDNS of the namespace. Whoever needs the rest of a record reports one that does not parse.
func (all candidates) recorded() []Workload {
	type change struct {
		Kind Kind
		Name string
	}
	var record struct {
		Changes []change
		Pending struct{ Changes []change }
	}
	_ = json.Unmarshal([]byte(all.text(DefaultRecordName, RecordKey)), &record)
	changes := slices.Concat(record.Changes, record.Pending.Changes)
	return all.where(func(w Workload) bool { return slices.Contains(changes, change{w.Kind, w.Name}) })
}

// withSameCorefile adds the workloads that an edit of the Corefile would reach, such as kubespray's secondary.
func (all candidates) withSameCorefile(some []Workload) []Workload {
	return all.where(func(w Workload) bool {
		configMap, _ := w.corefileKey()
		return slices.ContainsFunc(some, func(other Workload) bool {
			others, _ := other.corefileKey()
			return w.is(other) || configMap != "" && configMap == others
		})
	})
}

func (all candidates) where(wanted func(Workload) bool) []Workload {
	return slices.DeleteFunc(slices.Clone(all.Workloads), func(w Workload) bool { return !wanted(w) })
}

func (all candidates) text(configMap, key string) string {
	if found := Contents(all).ConfigMap(configMap); found != nil {
		return found.Data[key]
	}
	return ""
}

func (w Workload) is(other Workload) bool { return w.Kind == other.Kind && w.Name == other.Name }

// corefileKey is empty for a Corefile that no ConfigMap holds.
func (w Workload) corefileKey() (configMap, key string) {
	i, _ := manifest.CoreDNSContainer(&w.Template.Spec)
	configMap, key, _ = manifest.ConfigMapKey(&w.Template.Spec, w.Template.Spec.Containers[i])
	return configMap, key
}

// askKubelet gives the nameservers that one kubelet gives its pods. It is empty for a user who may not ask.
func (c *Client) askKubelet(ctx context.Context) (addrs []netip.Addr) {
	nodes, _ := c.Nodes(ctx, Query{})
	if i := slices.IndexFunc(nodes, func(node corev1.Node) bool { return NodeReady(&node) }); i >= 0 {
		config, _ := c.kubeletConfig(ctx, nodes[i].Name)
		for _, text := range config.ClusterDNS {
			addrs = append(addrs, AddressIn(text))
		}
	}
	return addrs
}
