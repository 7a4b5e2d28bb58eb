// Package lookup asks every CoreDNS replica for a name, and shows why it resolves or fails.
package lookup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"example.com/coredns-upstreams/internal/api/state"
	"example.com/coredns-upstreams/internal/ctl/check"
	"example.com/coredns-upstreams/internal/ctl/check/cause"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

// Report is what each replica answers, and what that comes to.
type Report struct {
	cause.Observation
	Verdict cause.Verdict `json:"verdict"`
}

// Run asks as the named pod does, if one is named.
func Run(ctx context.Context, c *cluster.Client, question snapshot.Question, asker types.NamespacedName) (report Report, err error) {
	if err := c.Require(ctx, append(c.CoreDNSPermissions(), c.Permission("create", "pods/portforward"))...); err != nil {
		return report, err
	}
	s, err := snapshot.Read(ctx, c, snapshot.Pods)
	if err == nil {
		err = s.NoPodError()
	}
	if err != nil {
		return report, err
	}
	var pod *cause.Pod
	var notes []string
	if asker.Name != "" {
		pods, err := c.Pods(ctx, cluster.Query{Namespace: asker.Namespace, Fields: "metadata.name=" + asker.Name})
		if err != nil || len(pods) == 0 {
			return report, cmp.Or(err, fmt.Errorf("the namespace %s has no pod %s", asker.Namespace, asker.Name))
		}
		var search []string
		if pods[0].Spec.DNSPolicy != corev1.DNSNone && !dns.IsFqdn(question.Name) {
			search, notes = nodeSearch(ctx, c, s, pods[0].Spec.NodeName)
		}
		pod = cause.NewPod(&pods[0], snapshot.ClusterDomain(s.DNS.Instances[0].Corefile), s.DNS.ClusterIPs(), search)
		pod.HostAlias = cause.HostAliasOf(&pods[0].Spec, question)
		question.Client = cluster.AddressIn(pods[0].Status.PodIP)
	}
	s.AskGiven(ctx, c, question, pod.Names(question.Name)...)
	if pod != nil && pod.Bypass == "" {
		if s.AskSidecar(ctx, c, question, pod.Node); manifest.UsesSidecar(&s.Replicas[0].Pod.Spec) {
			notes = append(notes, "the pod gets outside names from the sidecar of NodeLocal DNSCache, so for those, a change to the Corefile belongs in the cache's")
		}
	}
	observed := cause.Observe(s, question.Name, question.Type, pod, check.Installer(s))
	observed.Notes = append(notes, observed.Notes...)
	return Report{observed, cause.Diagnose(observed)}, ctx.Err()
}

// nodeSearch is the search domains that kubelet adds. Only a replica can read them, best one on that node.
func nodeSearch(ctx context.Context, c *cluster.Client, s *snapshot.Snapshot, node string) (search, notes []string) {
	running := slices.DeleteFunc(slices.Clone(s.Replicas), func(r snapshot.Replica) bool { return !r.Running() })
	if len(running) == 0 {
		return nil, nil
	}
	r := running[max(0, slices.IndexFunc(running, func(r snapshot.Replica) bool { return r.Pod.Spec.NodeName == node }))]
	name := r.Pod.Name + " on " + r.Pod.Spec.NodeName
	told, err := r.ReadState(ctx, c)
	kubeletFile, _ := c.KubeletResolvConf(ctx, r.Pod.Spec.NodeName) // not every user may ask
	i := slices.IndexFunc(told.Files, func(file state.File) bool {
		nodePath, isNodes := snapshot.OnNode(file.Path)
		return isNodes && nodePath == strings.Replace(kubeletFile, "/var/run/", "/run/", 1)
	})
	if i >= 0 && r.Pod.Spec.NodeName == node {
		return told.Files[i].Search, nil
	}
	if i < 0 {
		i = slices.IndexFunc(told.Files, func(file state.File) bool { return file.Path == snapshot.OwnFile })
	}
	if i < 0 {
		return nil, []string{fmt.Sprintf("the node's own search domains are left out, since %s cannot tell them: %v", name, cmp.Or(err, errors.New(snapshot.NoLookups)))}
	}
	return told.Files[i].Search, []string{fmt.Sprintf("the node's search domains are a guess: they are those in %s of %s", told.Files[i].Path, name)}
}
