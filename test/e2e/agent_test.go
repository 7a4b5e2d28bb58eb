//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/test/e2e/harness"
	"example.com/coredns-upstreams/test/e2e/query"
	"example.com/coredns-upstreams/test/lab"
)

const (
	vpnResolver = "10.8.0.53"
	// Names under splitZone exist on both sides, and those under hiddenZone only behind the VPN.
	splitZone, hiddenZone = "corp.example.", "hidden.corp.example."
	agentSet              = "daemonset/" + manifest.AgentName
)

// vpn is real systemd-resolved on some nodes, which sends splitZone to a resolver 40 ms away.
type vpn struct {
	t     *testing.T
	c     *harness.Cluster
	nodes []*harness.Machine
	// leaked counts the names of splitZone that a default resolver has seen.
	leaked atomic.Int64
}

func connectVPN(t *testing.T, c *harness.Cluster, nodes ...*harness.Machine) *vpn {
	v := &vpn{t: t, c: c, nodes: nodes}
	leaks := func(q lab.Query) bool {
		return lab.Under(splitZone)(q) && v.leaked.Add(1) > 0 && lab.Under(hiddenZone)(q)
	}
	for _, address := range []string{"192.0.2.51", "192.0.2.52"} {
		c.Resolver(address).Set(lab.When(leaks, lab.Replying(dns.RcodeNameError), harness.Answering))
	}
	for _, node := range nodes {
		node.StartResolver(vpnResolver).Set(lab.Delayed(40*time.Millisecond, harness.Answering))
		node.MustRun("sh", "-ec", "ip link add vpn up type veth peer vpn-far; ip link set vpn-far up; ip address add "+vpnResolver+"/24 dev vpn")
		t.Cleanup(func() { node.MustRun("sh", "-ec", "ip link delete vpn; rm -rf "+api.AgentFolder) })
		command := node.Command("env", "IN_CLUSTER=1", "RESOLVED_CONF=DNS=192.0.2.51 192.0.2.52\nLLMNR=no\nMulticastDNS=no", "../lab/resolved-node", "sh", "-ec",
			"resolvectl default-route vpn false; resolvectl domain vpn '~"+splitZone+"'; resolvectl dns vpn "+vpnResolver+"; echo connected; exec sleep 900")
		lab.Start(t, command[0], command[1:]...).AwaitLog(t, "connected")
	}
	return v
}

// wantNodesAnswers compares what a pod gets through the Service with what the node's own programs get.
func (v *vpn) wantNodesAnswers() {
	v.t.Helper()
	v.leaked.Store(0)
	for _, node := range v.nodes {
		for _, zone := range slices.Repeat([]string{splitZone, hiddenZone}, 5) {
			var own string
			var errOwn error
			node.InNetwork(func() { own, errOwn = query.Lookup(netip.MustParseAddr("127.0.0.53"), freshIn(zone)) })
			if got, err := node.Lookup(harness.DNS, freshIn(zone)); got != own || own != vpnResolver {
				v.t.Fatalf("under %s, %s gets %q (%v), and its pod %q (%v)", zone, node.Name, own, errOwn, got, err)
			}
		}
	}
	if n := v.leaked.Load(); n > 0 {
		v.t.Errorf("the default resolvers have seen %d of the VPN's names", n)
	}
}

func (v *vpn) wantPublicAnswers() {
	v.t.Helper()
	if got, err := v.c.Lookup(harness.DNS, freshIn(splitZone)); !strings.HasPrefix(got, "192.0.2.5") {
		v.t.Errorf("without the agent, a split name is %q (%v)", got, err)
	}
}

// during asks the Service for 20 split names a second while work runs. None may get the public address.
func (v *vpn) during(rollouts int, work func()) {
	v.t.Helper()
	var (
		report harness.LoadReport
		mu     sync.Mutex
		asking sync.WaitGroup
	)
	ctx, cancel := context.WithTimeout(v.t.Context(), 5*time.Minute)
	defer asking.Wait()
	defer cancel()
	v.leaked.Store(0)
	service := netip.MustParseAddr(harness.DNS)
	asking.Go(func() {
		for ticks := time.Tick(50 * time.Millisecond); ctx.Err() == nil; <-ticks {
			report.Sent++
			asking.Go(func() {
				loss := query.Loss{Time: time.Now(), Server: service, Name: freshIn(splitZone)}
				if got, err := query.Lookup(service, loss.Name); got != vpnResolver {
					mu.Lock()
					defer mu.Unlock()
					loss.Cause = fmt.Sprint(got, err)
					report.Lost = append(report.Lost, loss)
				}
			})
		}
	})
	work()
	cancel()
	asking.Wait()
	v.t.Logf("the VPN's names: lost %d of %d", len(report.Lost), report.Sent)
	if wantNoInterruption(v.t, report, rollouts); v.leaked.Load() > 0 {
		v.t.Errorf("the default resolvers have seen %d of the VPN's names: %v", v.leaked.Load(), report.Lost)
	}
}

// wantAgents expects one agent on each of the nodes, and no trace of it on the others.
func wantAgents(t *testing.T, c *harness.Cluster, image string, nodes ...*harness.Machine) {
	t.Helper()
	var got, want []string
	for _, pod := range c.Pods(dnsNamespace, manifest.AgentSelector) {
		got = append(got, pod.Spec.NodeName+" "+pod.Spec.InitContainers[0].Image+" "+pod.Spec.Containers[0].Image)
	}
	for _, node := range c.Nodes() {
		if slices.Contains(nodes, node) {
			want = append(want, node.Name+" "+image+" "+image)
		} else if left := node.MustRun("sh", "-c", "ls -A "+api.AgentFolder+" || true"); left != "" {
			t.Errorf("%s keeps %s", node.Name, left)
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("the agents are %q, want %q", got, want)
	}
	if sets := c.Kubectl("-n", dnsNamespace, "get", "daemonsets", "-o", "name"); len(nodes) == 0 && sets != "" {
		t.Errorf("%s is left", sets)
	}
}

const noHostNetwork = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-host-network}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}
  validations: [{expression: "!has(object.spec.hostNetwork)", message: no pod gets the node's network}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-host-network}
spec: {policyName: no-host-network, validationActions: [Deny]}
`

func TestInstallWithNodeAgent(t *testing.T) {
	const nextImage, withoutAgent = "localhost/coredns-upstreams:next", "localhost/coredns-upstreams:without-agent"
	c := harness.New(t)
	c.TagImage(harness.Image, nextImage)
	c.TagImage(harness.StockImage, withoutAgent)
	v := connectVPN(t, c, c.Nodes()...)
	deployQuick(c, harness.Kubeadm)
	stock := dnsObjects(c)
	v.wantPublicAnswers()
	load := startLoad(t, c, harness.DNS)

	install := []string{"install", "--image", harness.Image, "--node-agent"}
	wantExit(t, c.Upstreamsctl(append(install, "--dry-run")...), 0, "+kind: DaemonSet")
	wantAgents(t, c, "")
	wantRefusal(t, c, install)
	wantSameObjects(t, dnsObjects(c), stock)

	wantExit(t, c.Upstreamsctl(install...), 0, "creating "+agentSet)
	wantAgents(t, c, harness.Image, c.Nodes()...)
	v.wantNodesAnswers()
	wantExit(t, c.Upstreamsctl("verify"), 0)
	wantExit(t, c.Upstreamsctl("doctor"), 0)
	wantExit(t, c.Upstreamsctl("status"), 0, "through the agent")

	v.during(1, func() {
		wantExit(t, c.Upstreamsctl("install", "--image", withoutAgent), 1, "step agent", "/upstreams-agent", "The steps were rolled back")
		wantAgents(t, c, harness.Image, c.Nodes()...)
		wantExit(t, c.Upstreamsctl("install", "--image", nextImage), 0)
		wantAgents(t, c, nextImage, c.Nodes()...)
	})

	c.Kubectl("-n", dnsNamespace, "delete", agentSet, "--cascade=foreground")
	c.Eventually("doctor to miss the agent", func() error {
		if result := c.Upstreamsctl("doctor"); !strings.Contains(result.Stdout, "upstreamsctl install --node-agent") {
			return fmt.Errorf("it says: %s", result)
		}
		return nil
	})
	pods := dnsPodNames(c)
	wantExit(t, c.Upstreamsctl("install", "--node-agent"), 0, "creating "+agentSet)
	if v.wantNodesAnswers(); !slices.Equal(dnsPodNames(c), pods) {
		t.Error("bringing the agent back has restarted CoreDNS")
	}

	wantExit(t, c.Upstreamsctl("uninstall"), 0, "deleting "+agentSet)
	wantAgents(t, c, "")
	wantSameObjects(t, dnsObjects(c), stock)
	v.wantPublicAnswers()
	wantNoInterruption(t, load.Stop(), 5)
}

// wantRefusal runs an install while a policy forbids what only the agent needs.
func wantRefusal(t *testing.T, c *harness.Cluster, install []string) {
	t.Helper()
	probe := func(status int) {
		c.Eventually("the policy", func() error {
			result := c.Run("", "kubectl", "-n", dnsNamespace, "run", "probe", "--image=none", "--dry-run=server", `--overrides={"spec": {"hostNetwork": true}}`)
			if result.Status != status {
				return fmt.Errorf("a pod on the node's network gives %s", result)
			}
			return nil
		})
	}
	c.Apply(noHostNetwork)
	defer probe(0)
	defer c.Run(noHostNetwork, "kubectl", "delete", "-f", "-")
	probe(1)
	wantExit(t, c.Upstreamsctl(install...), 1, "no pod gets the node's network", "Nothing was changed")
}

// With "only", a replica that is without its agent for a moment loses outside names, which the load would show.
func TestK3sInstallWithNodeAgentOnly(t *testing.T) {
	k := startK3s(t, "k3s", quickManifest(harness.K3s), harness.DNS)
	nodes := k.Nodes()
	v := connectVPN(t, k.Cluster, nodes...)
	load := startLoad(t, k.Cluster, harness.DNS)

	wantExit(t, k.ctl("install", "--image-archive", retagged(t, "v2"), "--node-agent=only"), 0, "creating "+agentSet)
	k.wantInstalled()
	wantAgents(t, k.Cluster, "localhost/coredns-upstreams:v2", nodes...)
	v.wantNodesAnswers()
	wantExit(t, k.Upstreamsctl("status", "--all"), 0, "agent-only")

	v.during(1, func() {
		wantExit(t, k.ctl("install", "--image-archive", retagged(t, "v3")), 0)
		wantAgents(t, k.Cluster, "localhost/coredns-upstreams:v3", nodes...)
		agents := k.Kubectl("-n", dnsNamespace, "get", agentSet, "-o", "jsonpath={.metadata.uid} {.metadata.generation} {.spec.template.spec.nodeSelector}")
		k.Servers[0].Start()
		again := k.Kubectl("-n", dnsNamespace, "get", agentSet, "-o", "jsonpath={.metadata.uid} {.metadata.generation} {.spec.template.spec.nodeSelector}")
		if again != agents || !strings.Contains(agents, "image-v3") || strings.Contains(agents, "image-v2") {
			t.Errorf("the DaemonSet is %s, and after a restart of k3s %s", agents, again)
		}
	})
	wantExit(t, k.Upstreamsctl("doctor"), 0)

	wantExit(t, k.ctl("install", "--node-agent=false"), 0, "deleting "+agentSet)
	wantAgents(t, k.Cluster, "")
	v.wantPublicAnswers()
	wantExit(t, k.Upstreamsctl("lookup", freshIn(hiddenZone)), 1, "add the node agent", "`upstreamsctl k3s install --ssh SERVER --node-agent`")
	wantNone(t, k.Upstreamsctl("doctor"), "agent")
	wantNoInterruption(t, load.Stop(), 4)
}
