//go:build e2e

package e2e

import (
	"encoding/hex"
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/ctl/check/cause"
	"example.com/coredns-upstreams/test/e2e/harness"
	"example.com/coredns-upstreams/test/lab"
)

func TestLookupOnStockCoreDNS(t *testing.T) {
	s := newLookupSite(t)
	s.ReplaceFile(harness.KubeletResolvConf, harness.ResolvConf(firstResolver))
	s.Node(3).ReplaceFile(harness.KubeletResolvConf, harness.ResolvConf("192.0.2.54"))
	s.deploy(strings.Replace(quickManifest(harness.K3s), "forward . /etc/resolv.conf\n", "forward . /etc/resolv.conf\n        forward late.example 192.0.2.53\n", 1))

	s.want(0, cause.Fine, harness.InternalAddress, "kubernetes", "--pod", "default/web")
	s.want(1, cause.NotInCluster, "has the name db.default.svc", "db", "--pod", "default/web")
	s.want(1, cause.Forwarded, "forward routed.example 192.0.2.53", "a.routed.example")
	s.want(1, cause.Forwarded, "forward . 192.0.2.53", "a.stub.example")
	s.want(1, cause.ForwardOrder, "since `forward . /etc/resolv.conf` stands above it", "a.late.example")
	s.want(1, cause.ReplicasDiffer, "on node3", "www.outside.example")
	s.want(1, cause.Unexplained, "With upstreams installed", "db.corp.example")
	wantExit(t, s.Upstreamsctl("lookup", "www.outside.example"), 1, "does not run upstreams")
	wantExit(t, s.Upstreamsctl("status"), 1, "3 replicas on node1, node2, node3: it does not run upstreams")
	wantExit(t, s.Upstreamsctl("version"), 0, harness.StockImage+"  none")
}

func TestLookupNamesEachCause(t *testing.T) {
	s := newLookupSite(t)
	s.deploy(generated(t, s.Cluster, quickManifest(harness.K3s), patchCommand))
	s.awaitStatus(0, `(?s)(: 2 active.*){3}`)

	t.Log("Three healthy replicas fit on one screen.")
	brief := s.Upstreamsctl("status")
	wantExit(t, brief, 0, "Upstreams works on 3 of 3 replicas.\nVersion: e2e\n", "3 replicas on node1, node2, node3")
	if lines := strings.Count(brief.Stdout, "\n"); lines > 10 {
		t.Errorf("status has %d lines", lines)
	}
	wantExit(t, s.Upstreamsctl("version"), 0, harness.Image+"  e2e")

	s.causesInTheName()
	s.causesInThePod()
	s.podCannotGetAroundAFilter()
	s.causesInTheCluster()
}

func (s lookupSite) causesInTheName() {
	s.want(0, cause.Fine, "from 192.0.2.51 through upstreams", "www.outside.example")
	s.want(0, cause.Fine, "that second opinion beat the denial of 192.0.2.51", freshIn("db.corp.example"))
	wantExit(s.t, s.Upstreamsctl("lookup", freshIn("db.corp.example")), 0, "(active, private zone db.corp.example.)")
	wantExit(s.t, s.Upstreamsctl("lookup", "www.partner.example"), 1,
		"192.0.2.52 knows www.partner.example, but 192.0.2.51 is asked first and says NXDOMAIN.", "only a private answer beats a denial")
	s.want(1, cause.ResolverOrder, "`forward www.partner.example 192.0.2.52`", "www.partner.example")
	s.want(1, cause.Unknown, "No resolver knows", "a.nowhere.example")
	s.want(1, cause.OtherPlugin, "The template plugin says NXDOMAIN", "a.old.example")
	s.want(0, cause.OtherPlugin, "from the hosts plugin", harness.Node)
	for _, name := range []string{"a.routed.example", "a.stub.example", "a.stub.example"} { // the second time from that block's cache
		s.want(1, cause.Forwarded, "to 192.0.2.53, which says NXDOMAIN, although 192.0.2.51 knows", name)
	}
	s.want(1, cause.Blocked, "REFUSED (Blocked)", "a.blocked.example")
	s.want(1, cause.Blocked, "0.0.0.0", "a.ads.example")
	s.want(1, cause.NoSuchType, "no MX record", "www.outside.example", "--type", "mx")
	s.want(1, cause.BrokenAlias, "alias of gone.example", "a.alias.example")
	s.want(0, cause.Fine, harness.InternalName, harness.InternalAddress)
	s.want(1, cause.NotInCluster, "has the name db.shop.svc", "db.shop.svc.cluster.local")
	if s.Resolver(firstResolver).Saw("db.shop.svc.cluster.local.") > 0 {
		s.t.Error("a name of the cluster has reached a resolver")
	}

	// On a busy machine, the cache's 30 s may be over, or a repeat may overtake the denial.
	s.Eventually("a cached denial", func() error {
		name := freshIn("new.example")
		s.added.Store(false)
		s.want(1, cause.Unknown, "No resolver knows", name)
		s.added.Store(true)
		return s.check(1, cause.Cached, "The cache holds NXDOMAIN", name)
	})
	s.Eventually("a resolver that changes its mind", func() error {
		return s.check(1, cause.Intermittent, "a moment later", freshIn("flaky.example"))
	})

	hostile := s.Upstreamsctl("lookup", "a.hostile.example")
	wantExit(s.t, hostile, 1, `\x1b[2J"'\nFix: $(id)`)
	if strings.Contains(hostile.Stdout, "\x1b") || strings.Count(hostile.Stdout, "\nFix: ") != 1 {
		s.t.Errorf("a resolver's text has not stayed text: %q", hostile.Stdout)
	}
	wantExit(s.t, s.Upstreamsctl("lookup", "a b"+hostileText), 2, "is not a domain name")
}

func (s lookupSite) causesInThePod() {
	const web = "--pod=default/web"
	var search []string
	// Every image has its program at /coredns, and here that is the client.
	for line := range strings.Lines(s.Kubectl("exec", "web", "--", "/coredns", "resolv-conf")) {
		if strings.HasPrefix(line, "search ") {
			search = strings.Fields(line)[1:]
		}
	}
	wantExit(s.t, s.Upstreamsctl("lookup", "db", web), 0, "searches "+strings.Join(search, " ")+", with ndots 5", "db.corp.example resolves to 10.0.0.52")
	s.want(0, cause.Fine, "kubernetes.default.svc.cluster.local resolves", "kubernetes", web)
	s.want(1, cause.NotInCluster, "None of the 5 names", "cart", web)
	s.want(0, cause.SearchPath, "from a.wild.example.corp.example", "a.wild.example", web)
	s.want(1, cause.HostAlias, "192.0.2.77", "legacy", web)
	s.want(1, cause.NotClusterDNS, "ClusterFirstWithHostNet", harness.InternalName, "--pod=default/on-host")
	wantExit(s.t, s.Upstreamsctl("lookup", "db", "--pod=default/absent"), 1, "has no pod absent")
}

// podCannotGetAroundAFilter sends lookup's own message from an ordinary pod, even with the replica's UID.
func (s lookupSite) podCannotGetAroundAFilter() {
	name := freshIn("blocked.example.")
	for _, replica := range s.Pods(dnsNamespace, dnsPods) {
		request, err := json.Marshal(api.LookupRequest{PodUID: string(replica.UID), Name: name, Type: dns.TypeA})
		lab.Must(s.t, err)
		wire, err := api.LookupMessage(new(dns.Msg).SetQuestion(name, dns.TypeNULL), request).Pack()
		lab.Must(s.t, err)
		for _, way := range [][2]string{{"tcp", replica.Status.PodIP}, {"udp", replica.Status.PodIP}, {"tcp", harness.DNS}, {"udp", harness.DNS}} {
			client := filepath.Join(harness.ImageArchiveDir(), "client")
			result := s.NodeOf(replica).RunInPod(client, "exchange", way[0], lab.Port53(way[1]).String(), hex.EncodeToString(wire))
			var reply dns.Msg
			if wire, _ := hex.DecodeString(result.Stdout); reply.Unpack(wire) != nil || reply.Rcode != dns.RcodeNotImplemented || len(reply.Answer)+len(reply.Extra) > 0 {
				s.t.Errorf("over %s: %s\n%s", way, result, &reply)
			}
		}
	}
	unfiltered := s.Resolver(secondResolver)
	if saw := unfiltered.Saw(name); saw > 0 {
		s.t.Errorf("a pod has made the replicas ask the second resolver %d times", saw)
	}
	if s.want(1, cause.Blocked, "on purpose", name); unfiltered.Saw(name) == 0 {
		s.t.Error("through a port-forward, the same name does not reach the second resolver either")
	}
}

func (s lookupSite) causesInTheCluster() {
	s.Node(3).ReplaceFile(harness.KubeletResolvConf, harness.ResolvConf("192.0.2.54"))
	s.Eventually("node3's replica to follow its file", func() error {
		return s.check(1, cause.ReplicasDiffer, "on node3: 192.0.2.51 knows", freshIn("outside.example"))
	})
	wantExit(s.t, s.Upstreamsctl("status"), 0, "2 replicas on node1, node2")
	s.Node(3).ReplaceFile(harness.KubeletResolvConf, harness.ResolvConf(firstResolver, secondResolver))

	s.Resolver(secondResolver).Stop()
	s.Eventually("the private resolver to be missed", func() error {
		return s.check(1, cause.ResolverDown, "192.0.2.52 may know", freshIn("db.corp.example"))
	})
	s.Resolver(secondResolver).Start()

	s.editCorefile("prometheus :9153", "upstreams none.example /absent")
	s.Eventually("the reload", func() error { return s.check(1, cause.NoResolver, "no resolver to ask", freshIn("none.example")) })
	wantExit(s.t, s.Upstreamsctl("status"), 1, `zone "none.example.": no active server`) // without prometheus

	s.ScheduleOnlyOn()
	s.system("scale", "deployment/coredns", "--replicas=4")
	s.Eventually("the fourth pod", func() error {
		return s.check(1, cause.ReplicaNotAsked, "1 of 4 replicas cannot be asked", freshIn("outside.example"))
	})
}
