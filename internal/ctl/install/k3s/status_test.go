package k3s

import (
	"net/netip"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/nodefs"
)

func serverNode(name string) (node corev1.Node) {
	node.Name, node.Labels = name, map[string]string{"node-role.kubernetes.io/control-plane": "true"}
	return node
}

func TestFindings(t *testing.T) {
	spec := Spec{Base: readFixture(t, "coredns.yaml"), ClusterIP: netip.MustParseAddr("203.0.113.10"), Options: someOptions()}
	hold := func(s *server, spec Spec, step manifest.Step) {
		file, err := generate(spec, step)
		if err != nil {
			t.Fatal(err)
		}
		s.folder = folder{base: spec.Base, baseSum: "b", skipSum: "s", ours: file, ourSum: file.sum()}
	}
	disable := func(servers ...*server) {
		for _, s := range servers {
			s.base, s.baseSum, s.staged = "", "", true
		}
	}
	newer := spec
	newer.Serial++
	const install = "upstreamsctl k3s install --ssh a --ssh 'b c'"

	for _, test := range []struct {
		plant        func(*fleet)
		problem, fix string
	}{
		{func(*fleet) {}, "", ""},
		{func(s *fleet) { s.nodes[1].Name = "renamed" }, "", ""},
		{func(s *fleet) { s.nodes = append(s.nodes, corev1.Node{}) }, "", ""},
		{func(s *fleet) { s.nodes = append(s.nodes, serverNode("new")) }, "were not given: new;", install + " --ssh new"},
		{func(s *fleet) { s.servers[1].skipSum = "" }, "b c lacks our files", install},
		{func(s *fleet) { hold(s.servers[1], spec, manifest.Image) }, "b c holds the step image", install},
		{func(s *fleet) { hold(s.servers[1], newer, manifest.Plugin) }, "a holds another", install},
		{func(s *fleet) { s.servers[1].ours.body += "#" }, "edited by hand", install + " --overwrite-edits"},
		{func(s *fleet) { s.apiServers = []string{"a", "b c", "agentless"} }, "were not given: agentless;", install + " --ssh agentless"},
		{func(s *fleet) { disable(s.servers...) }, "brings CoreDNS back", ""},
		{func(s *fleet) { disable(s.servers[1]) }, "b c runs k3s with --disable=coredns", ""},
		{func(s *fleet) { s.addOn = cluster.AddOn{} }, "has no AddOn", ""},
		{func(s *fleet) { s.addOn.Source = "/own/coredns.yml" }, "takes CoreDNS from /own/coredns.yml", ""},
		{func(s *fleet) { s.addOn.Checksum = "other" }, "applied last is not ours", install},
		{func(s *fleet) { s.servers[0].base += "#\n" }, "differs between a and b c", install + " --accept-base"},
		{func(s *fleet) { s.servers[0].base = "" }, "it has no ServiceAccount", install},
		{func(s *fleet) { s.servers[0].base += "#\n"; s.servers[1].base += "#\n" }, "has written another", install + " --accept-base"},
	} {
		s := fleet{dir: DefaultDir}
		for _, name := range []string{"a", "b c"} {
			one := &server{node: someNode(name)}
			hold(one, spec, manifest.Plugin)
			s.servers = append(s.servers, one)
			s.nodes, s.addOn = append(s.nodes, serverNode(name)), cluster.AddOn{Source: ourName, Checksum: string(one.ourSum)}
		}
		test.plant(&s)
		got := s.findings(cluster.Target{})
		if test.problem == "" && len(got) > 0 ||
			test.problem != "" && (len(got) != 1 || !strings.Contains(got[0].Problem, test.problem) || got[0].Fix != test.fix) {
			t.Errorf("got %q, want %q with %q", got, test.problem, test.fix)
		}
	}
}

func TestAMachineIDNamesANodeUnlessItIsShared(t *testing.T) {
	nodes := []corev1.Node{serverNode("a"), serverNode("b"), serverNode("c")}
	nodes[0].Status.NodeInfo.MachineID, nodes[1].Status.NodeInfo.MachineID, nodes[2].Status.NodeInfo.MachineID = "own", "clone", "clone"
	for machine, want := range map[nodefs.Machine]string{{Hostname: "x", ID: "own"}: "a", {Hostname: "x", ID: "clone"}: "", {Hostname: "C", ID: "clone"}: "c"} {
		if got := (members{nodes: nodes}).nameOf(&node{Shell: &nodefs.Shell{Machine: machine}}); got != want {
			t.Errorf("%v is %q, want %q", machine, got, want)
		}
	}
}
