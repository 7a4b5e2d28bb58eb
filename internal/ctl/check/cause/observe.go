// Package cause says why a name resolves or fails, from what the replicas of a snapshot have answered.
package cause

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/corefile"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

// Observation is all that Diagnose goes by.
type Observation struct {
	Name          string    `json:"name"`
	Type          string    `json:"type"`
	ClusterDomain string    `json:"clusterDomain"`
	Pod           *Pod      `json:"pod,omitempty"`
	Replicas      []Replica `json:"replicas"`
	// Notes say what could not be seen.
	Notes []string `json:"notes,omitempty"`

	install Installer
	k3s     bool
	// bypass has the servers to which the pod's NodeLocal DNSCache sends a name, past CoreDNS.
	bypass map[string]string
}

// Installer spells a sentence with the command that gives this cluster's install a flag.
type Installer func(description, flag string) string

// Replica is a CoreDNS pod, and how it answers. It has either Names or an Error.
type Replica struct {
	Pod   string `json:"pod"`
	Node  string `json:"node"`
	Error string `json:"error,omitempty"`
	// Names are in the order in which a pod tries them.
	Names []NameResult `json:"names"`
}

func (r Replica) String() string { return r.Pod + " on " + cmp.Or(r.Node, "no node") }

// NameResult is the Result for one name of a search path.
type NameResult struct {
	Name string `json:"name"`
	snapshot.Result
	// Forward is the zone and the servers of the forward that the Corefile gives the name, for a Limited result.
	Forward []string `json:"forward,omitempty"`

	// forwards are all that the Corefile has for the name, in order.
	forwards []corefile.Directive
}

// Observe gathers the Given answers for a name. With a pod, it takes those for each name that the pod tries.
func Observe(s *snapshot.Snapshot, name string, qtype uint16, pod *Pod, install Installer) Observation {
	o := Observation{Name: name, Type: dns.Type(qtype).String(), ClusterDomain: snapshot.ClusterDomain(s.DNS.Instances[0].Corefile), Pod: pod}
	owner, _ := s.DNS.Instances[0].Owner()
	o.install, o.k3s, o.bypass = install, owner == cluster.OwnerK3s, map[string]string{}
	names := pod.Names(name)
	for _, r := range s.Replicas {
		replica := Replica{Pod: r.Pod.Name, Node: r.Pod.Spec.NodeName}
		for _, a := range s.Given {
			if a.Replica.Pod == r.Pod && slices.Contains(names, dns.Fqdn(a.Name)) {
				o.add(&replica, a)
			}
		}
		if replica.Error != "" {
			replica.Names = []NameResult{}
		}
		o.Replicas = append(o.Replicas, replica)
	}
	for _, tried := range names {
		for _, route := range s.DNS.Bypasses(tried) {
			servers := strings.Join(route.Servers, " ")
			if route.ToOwnFile() && len(s.Sidecars) > 0 && pod == nil {
				servers = "the sidecar on their node, which --pod asks"
			}
			if pod == nil {
				o.Notes = append(o.Notes, fmt.Sprintf("pods that use NodeLocal DNSCache get this name from %s, not from these replicas", servers))
			} else if s.CacheBypasses(route, pod.Node) {
				o.bypass[tried] = servers
			}
		}
	}
	return o
}

func (o *Observation) add(replica *Replica, a snapshot.Answer) {
	result := NameResult{Name: dns.Fqdn(a.Name), Result: a.Result, forwards: a.Replica.Instance.ForwardsFor(dns.Fqdn(a.Name))}
	if a.Err != nil {
		replica.Error = a.Err.Error()
	} else if a.Limited != "" {
		if len(result.forwards) > 0 {
			result.Forward = result.forwards[0].Words()
		}
		if note := "a replica cannot show where an answer came from, or what each resolver says: " + a.Limited; !slices.Contains(o.Notes, note) {
			o.Notes = append(o.Notes, note)
		}
	}
	replica.Names = append(replica.Names, result)
}
