package k3s

import (
	"cmp"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/ctl/cluster/clustertest"
	"example.com/coredns-upstreams/internal/ctl/nodefs"
)

func someNode(name string) *node {
	return &node{Shell: &nodefs.Shell{Host: nodefs.Host{SSH: name}, Machine: nodefs.Machine{Hostname: name}}}
}

// localNode is this machine.
func localNode(t *testing.T, manifestsDir string) *node {
	t.Helper()
	n, err := (&fleet{dir: manifestsDir}).logIn(t.Context(), nodefs.Host{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(n.Close)
	return n
}

func putFile(t *testing.T, file, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestCheckMembers(t *testing.T) {
	ours, theirs := []byte("ours"), []byte("theirs")
	running := func(name string) *server {
		s := &server{node: someNode(name), folder: folder{baseSum: "b"}}
		s.authority, s.Machine.ID = ours, "id of "+name
		return s
	}
	withoutFolder := func(name string) *server {
		s := running(name)
		s.folder = folder{missing: true}
		return s
	}
	const foreign = "is of another cluster"
	for name, test := range map[string]struct {
		plant   func(*fleet, *members)
		want    string
		servers int
	}{
		"all is well":     {plant: func(*fleet, *members) {}, servers: 2},
		"a perfect twin":  {plant: func(f *fleet, _ *members) { f.servers[1].authority = theirs }, want: "b (b) " + foreign},
		"a shared CA":     {plant: func(f *fleet, _ *members) { f.servers[1].Machine.ID = "other" }, want: "b (b) " + foreign},
		"no CA to go by":  {plant: func(f *fleet, m *members) { f.servers[1], m.authorities = running("x"), nil }, want: "x (x) " + foreign},
		"names alone fit": {plant: func(_ *fleet, m *members) { m.authorities = nil }, servers: 2},
		"a foreign agent": {plant: func(f *fleet, _ *members) {
			f.agents = []*node{running("etcd").node}
			f.agents[0].authority = theirs
		}, want: "etcd (etcd) " + foreign},
		"--node-name":             {plant: func(_ *fleet, m *members) { m.nodes[1].Name = "renamed" }, servers: 2},
		"agentless":               {plant: func(f *fleet, _ *members) { f.servers = append(f.servers, running("c")) }, servers: 3},
		"only agentless":          {plant: func(_ *fleet, m *members) { m.nodes = m.nodes[2:] }, servers: 2},
		"agentless, and left out": {plant: func(_ *fleet, m *members) { m.apiServers = append(m.apiServers, "c") }, want: "were not given: c;"},
		"agentless for another": {plant: func(f *fleet, m *members) {
			f.servers[1], m.apiServers = running("c"), append(m.apiServers, "c")
		}, want: "were not given: b;"},
		"etcd only":                   {plant: func(f *fleet, _ *members) { f.servers = append(f.servers, withoutFolder("etcd")) }, servers: 2},
		"etcd only, agentless":        {plant: func(f *fleet, _ *members) { f.servers = append(f.servers, withoutFolder("c")) }, servers: 2},
		"etcd only for another":       {plant: func(f *fleet, _ *members) { f.servers[1] = withoutFolder("etcd") }, want: "were not given: b;"},
		"a former server for another": {plant: func(f *fleet, _ *members) { f.servers[1] = running("etcd") }, want: "were not given: b;"},
		"etcd only, alone":            {plant: func(f *fleet, _ *members) { f.servers = []*server{withoutFolder("etcd")} }, want: "were not given: a, b;"},
		"a new machine": {plant: func(f *fleet, _ *members) {
			f.servers = append(f.servers, withoutFolder("new"))
			f.servers[2].authority = nil
		}, servers: 3},
	} {
		f := &fleet{servers: []*server{running("a"), running("b")}}
		m := members{nodes: []corev1.Node{serverNode("a"), serverNode("b"), serverNode("etcd")}, authorities: [][]byte{[]byte("root"), ours}, apiServers: []string{"a", "b"}}
		m.nodes[2].Labels = nil
		for i := range m.nodes {
			m.nodes[i].Status.NodeInfo.MachineID = "id of " + m.nodes[i].Name
		}
		test.plant(f, &m)
		given := len(f.all())
		f.members = m
		failures := f.sortOut()
		for _, agent := range f.agents {
			failures = append(failures, f.checkMember(agent, false))
		}
		err := cmp.Or(errors.Join(failures...), f.checkAllGiven())
		if test.want != "" && !strings.Contains(fmt.Sprint(err), test.want) ||
			test.want == "" && (err != nil || len(f.servers) != test.servers || len(f.all()) != given) {
			t.Errorf("%s: got %d servers of %d nodes, and %v", name, len(f.servers), len(f.all()), err)
		}
	}
}

func TestOnlyTheFirstCertificateNamesTheCluster(t *testing.T) {
	for _, file := range []string{"server/tls/server-ca.crt", "agent/server-ca.crt"} {
		dir, chain := t.TempDir(), ""
		for _, certificate := range []string{"own", "shared root"} {
			chain += string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte(certificate)}))
		}
		putFile(t, filepath.Join(dir, file), strings.ReplaceAll(chain, "\n", "\r\n"))
		if got := localNode(t, dir+"/server/manifests/").authority; string(got) != "own" {
			t.Errorf("%s gives %q", file, got)
		}
	}
}

func TestAnAPIServerThatHasGoneIsNoMember(t *testing.T) {
	var state strings.Builder
	for name, renewed := range map[string]string{"a": "12:00:09", "b": "12:00:00", "gone": "11:55:00"} {
		fmt.Fprintf(&state, "---\n{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: %s, labels: {kubernetes.io/hostname: %[1]s}}, spec: {renewTime: '2026-01-01T%s.000000Z'}}\n", name, renewed)
	}
	m, err := readMembers(t.Context(), clustertest.Connect(t, state.String))
	if slices.Sort(m.apiServers); err != nil || !slices.Equal(m.apiServers, []string{"a", "b"}) {
		t.Errorf("got %q, %v", m.apiServers, err)
	}
}
