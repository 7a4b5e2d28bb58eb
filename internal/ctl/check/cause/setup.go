package cause

import (
	"fmt"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
)

// setup says how to change CoreDNS so that the change lasts.
type setup struct {
	// install gives the command with a flag. It is nil unless an install owns CoreDNS.
	install func(flag string) string
	k3s     bool
	// directive says that the Corefile has upstreams, which runs after every forward, wherever that stands.
	directive bool
}

func setupOf(target cluster.Target, dns cluster.DNS) setup {
	instance := dns.Instances[0]
	owner, _ := instance.Owner()
	s := setup{k3s: owner == cluster.OwnerK3s, directive: instance.Applied(manifest.Plugin)}
	switch {
	case dns.Record != nil && s.k3s:
		s.install = func(flag string) string { return "run `" + target.Upstreamsctl("k3s", "install", flag) + "`" }
	case dns.Record != nil && owner == cluster.OwnerNobody && !dns.FromManifests(instance):
		s.install = func(flag string) string { return "run `" + target.Upstreamsctl("install", flag) + "`" }
	}
	return s
}

// addForward gives k3s a server block, since some of its versions import an override below their own forward.
func (s setup) addForward(zone, servers string) string {
	const wait = ", and wait up to two minutes"
	switch {
	case s.k3s:
		return fmt.Sprintf("put `forward . %s` in a server block for `%s:53`, in a key `NAME.server` of the ConfigMap coredns-custom"+wait, servers, zone)
	case s.directive:
		return fmt.Sprintf("add `forward %s %s` to the Corefile, beside `upstreams`"+wait, zone, servers)
	default:
		return fmt.Sprintf("add `forward %s %s` to the Corefile, above `forward .`"+wait, zone, servers)
	}
}

func (s setup) addFailover() string {
	switch {
	case s.install != nil:
		return s.install("--failover-nxdomain")
	case s.directive:
		return "add `failover NXDOMAIN` to `upstreams`"
	default:
		return "set `UPSTREAMS_FAILOVER=NXDOMAIN` in CoreDNS's container"
	}
}

func (s setup) addAgent() string {
	if s.install != nil {
		return s.install("--node-agent")
	}
	return "give --node-agent to `upstreamsctl patch`, as in docs/node-agent.md"
}
