package install

import (
	"context"
	"fmt"
	"slices"

	"example.com/coredns-upstreams/internal/ctl/check"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

// NoteLosses warns, before an uninstall, of what stock CoreDNS will do worse. It does not refuse: the
// user has asked for stock, and which resolvers kubelet will pass on cannot be seen from here.
func (in *Installer) NoteLosses(ctx context.Context, dns cluster.DNS, saved manifest.Options) {
	if in.Way == BeneathPolicy || !slices.ContainsFunc(dns.Instances, func(i cluster.Instance) bool { return i.Applied(manifest.Image) }) {
		return
	}
	if slices.ContainsFunc(dns.CacheRoutes("."), func(r cluster.Route) bool { return r.ToCoreDNS }) {
		in.Progress.Note("NodeLocal DNSCache sends outside names to CoreDNS. Where the nodes list the cache as a resolver, stock CoreDNS would loop: undo that first")
	}
	if saved.FailoverNXDOMAIN {
		in.Progress.Note("the install's `failover NXDOMAIN` goes too, so names that only some of the resolvers know will fail, at times or always")
	}
	if saved.NodeAgent.Wanted() {
		in.Progress.Note("the node agent goes too, so pods lose the nodes' VPN routes and TLS")
	}
	s, err := snapshot.Read(ctx, in.Cluster, snapshot.States)
	if err != nil { // pods that cannot be read are a reason to uninstall
		return
	}
	harm := map[check.ID]string{check.DownServer: "send queries to it, which then wait or fail", check.LoopingServer: "exit on the loop"}
	for _, f := range check.Installed(s).Findings {
		if harm[f.Check] != "" {
			in.Progress.Note(fmt.Sprintf("%s: %s If it is among the node's first three, stock CoreDNS will %s", f.Object, f.Problem, harm[f.Check]))
		}
	}
}

// StillRuns says how CoreDNS runs upstreams after an uninstall, and how to end that. It is empty if it does not.
func (in *Installer) StillRuns(ctx context.Context) (how, toEnd string) {
	s, _ := snapshot.Read(ctx, in.Cluster, snapshot.States) // k3s may have been told to run none
	switch i := slices.IndexFunc(s.Replicas, snapshot.Replica.RunsUpstreams); {
	case i < 0:
		return "", ""
	case s.ByPolicy():
		return "through the policy", "run `upstreamsctl uninstall`"
	case s.Replicas[i].Instance.Patched():
		return "through your own manifests", "apply the stock ones"
	default:
		return "through its image alone, " + s.Replicas[i].Instance.Image(), "set the stock image"
	}
}
