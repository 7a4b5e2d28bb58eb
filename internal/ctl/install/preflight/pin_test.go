package preflight

import (
	"net/netip"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
)

const resolvedFile = "/run/systemd/resolve/resolv.conf"

func addrs(words string) (all []netip.Addr) {
	for word := range strings.FieldsSeq(words) {
		all = append(all, netip.MustParseAddr(word))
	}
	return all
}

// on is four nodes whose kubelets read one file.
func on(file string, pods ...resolverList) observed {
	o := observed{pods: pods, clusterDNS: addrs("203.0.113.10")}
	for _, name := range []string{"a", "b", "c", "d"} {
		o.nodes = append(o.nodes, install.Disk{Name: name, ResolvConf: file})
	}
	return o
}

func seen(node, words string) resolverList {
	return resolverList{node, addrs(words), false}
}

func pinned(words string) manifest.Options {
	return manifest.Options{Resolvers: manifest.Resolvers{Nameservers: addrs(words)}}
}

// wantOutcome takes a want of the form "error: PART" for an error.
func wantOutcome(t *testing.T, name, got string, err error, want string) {
	t.Helper()
	if part, isError := strings.CutPrefix(want, "error: "); isError && (err == nil || !strings.Contains(err.Error(), part)) || !isError && (err != nil || got != want) {
		t.Errorf("%s: got %q, %v; want %q", name, got, err, want)
	}
}

func TestChoosePin(t *testing.T) {
	withDisk := func(o observed, words string) observed {
		o.nodes[0].Read = func(path string) []netip.Addr { return map[string][]netip.Addr{etcFile: addrs(words)}[path] }
		return o
	}
	withForward := func(o observed) observed { o.keepsForward = true; return o }
	two := seen("a", "192.0.2.1 192.0.2.2")
	sites := on(etcFile, two, seen("b", "192.0.2.3"), seen("c", "192.0.2.4"), seen("d", "192.0.2.5"))
	installed := on(etcFile, resolverList{"a", two.addrs, true})
	installed.installed = true
	withoutMounts := installed
	installed.following = true
	noMounts := pinned("192.0.2.1")
	noMounts.NoMounts = true

	for name, test := range map[string]struct {
		observed observed
		given    manifest.Options
		want     string
	}{
		"what the pod has":             {on(etcFile, two), pinned(""), "192.0.2.1 192.0.2.2"},
		"never the cluster's own":      {on(etcFile, seen("a", "203.0.113.10 169.254.25.10 192.0.2.1")), pinned(""), "192.0.2.1"},
		"each node keeps one":          {on(etcFile, seen("a", "192.0.2.1 192.0.2.2 192.0.2.3"), seen("b", "192.0.2.4")), pinned(""), "192.0.2.1 192.0.2.4 192.0.2.2"},
		"four sites":                   {sites, pinned(""), "192.0.2.1 192.0.2.3 192.0.2.4"},
		"sites and a forward":          {withForward(sites), pinned(""), "error: resolvers that every node reaches"},
		"sites, a forward and a pin":   {withForward(sites), pinned("192.0.2.9"), "192.0.2.9"},
		"a forward, and three known":   {withForward(on(etcFile, seen("a", "192.0.2.1 192.0.2.2 192.0.2.3"))), pinned(""), "192.0.2.1 192.0.2.2 192.0.2.3"},
		"a forward and its resolver":   {withForward(on(etcFile, two)), pinned("192.0.2.1"), "192.0.2.1"},
		"the server's file":            {withDisk(on(etcFile), "192.0.2.5 127.0.0.1 192.0.2.6 192.0.2.7"), pinned(""), "192.0.2.5 192.0.2.6"},
		"nothing tells":                {on(etcFile), pinned(""), "error: --resolv-conf"},
		"nothing tells, but the user":  {on(etcFile), pinned("192.0.2.9"), "192.0.2.9"},
		"through /var/run":             {on("/var/run/NetworkManager/resolv.conf", two), pinned("192.0.2.1"), "192.0.2.1"},
		"k3s's fallback":               {on("/var/lib/rancher/k3s/agent/etc/resolv.conf", two), pinned(""), "192.0.2.1 192.0.2.2"},
		"another last resort":          {on(etcFile, two), pinned("192.0.2.9"), "192.0.2.9"},
		"other resolvers of a forward": {withForward(on(etcFile, two)), pinned("192.0.2.9"), "error: would have only the pin"},
		"a forward, and no pin":        {withForward(on(etcFile, two)), pinned(""), "error: would have only the pin"},
		"the file adds to the metrics": {withDisk(on(etcFile, seen("a", "192.0.2.2")), "192.0.2.1 192.0.2.2"), pinned(""), "192.0.2.2 192.0.2.1"},
		"but not to a pin":             {withDisk(on(etcFile, resolverList{"a", two.addrs, true}), "192.0.2.5"), pinned(""), "192.0.2.1 192.0.2.2"},
		"a site without a resolver":    {on(etcFile, two), manifest.Options{Resolvers: manifest.Resolvers{None: true}}, ""},
		"no mounts":                    {sites, manifest.Options{NoMounts: true}, ""},
		"no mounts, and too few":       {on(etcFile, two), noMounts, "error: --nameserver 192.0.2.2"},
		"an unknown kubelet":           {on("", two), pinned("192.0.2.1"), "error: --nameserver 192.0.2.2"},
		"gone from the file":           {withDisk(on(etcFile, two), "192.0.2.1"), pinned("192.0.2.1"), "error: --nameserver 192.0.2.2"},
		"the user's own pin":           {on(etcFile, resolverList{"a", two.addrs, true}), pinned("192.0.2.1"), "error: --nameserver 192.0.2.2"},
		"mounts and a new pin":         {withoutMounts, pinned("192.0.2.9"), "192.0.2.9"},
		"still no mounts, and too few": {withoutMounts, noMounts, "error: --nameserver 192.0.2.2"},
		"a new pin once installed":     {installed, pinned("192.0.2.9"), "192.0.2.9"},
	} {
		opts, err := test.observed.choosePin(test.given)
		wantOutcome(t, name, join(opts.Resolvers.Nameservers), err, test.want)
	}
}

func TestKubeletsFileLeads(t *testing.T) {
	following := func(o observed) observed { o.following = true; return o }
	mixed := on(etcFile)
	mixed.nodes[2].ResolvConf = resolvedFile
	oneOwn := on(resolvedFile)
	oneOwn.nodes[2].ResolvConf = "/etc/k8s.conf"
	for name, test := range map[string]struct {
		observed observed
		given    manifest.Options
		want     string
	}{
		"the usual file":            {on(etcFile), manifest.Options{}, ""},
		"systemd-resolved's":        {on(resolvedFile), manifest.Options{}, resolvedFile},
		"through /var/run":          {on("/var" + resolvedFile), manifest.Options{}, resolvedFile},
		"on one node":               {mixed, manifest.Options{}, resolvedFile},
		"a node's own comes first":  {oneOwn, manifest.Options{}, "/etc/k8s.conf " + resolvedFile},
		"also on a node that joins": {following(oneOwn), manifest.Options{KubeletFiles: []string{resolvedFile}}, "/etc/k8s.conf " + resolvedFile},
		"after the user's":          {on("/etc/k8s.conf"), manifest.Options{HostFiles: []string{"/etc/mine"}}, "/etc/mine /etc/k8s.conf"},
		"in the user's folder":      {on("/etc/k8s/resolv.conf"), manifest.Options{HostFiles: []string{"/etc/k8s/"}}, "/etc/k8s/resolv.conf"},
		"k3s's fallback":            {on("/var/lib/rancher/k3s/agent/etc/resolv.conf"), manifest.Options{}, ""},
		"none":                      {on("/dev/null"), manifest.Options{}, ""},
		"no mounts":                 {on("/etc/k8s.conf"), manifest.Options{NoMounts: true}, ""},
		"an upgrade keeps order":    {following(on(resolvedFile)), manifest.Options{}, ""},
		"an upgrade, a new node":    {following(on("/etc/k8s.conf")), manifest.Options{}, "/etc/k8s.conf"},
		"a path that is no text":    {on("/etc/a\n}"), manifest.Options{}, `error: kubelet of a reads "/etc/a\n}"`},
		"a folder is not mounted":   {on("/etc/"), manifest.Options{}, "error: cannot mount"},
	} {
		opts, err := test.observed.addKubeletFiles(test.given)
		wantOutcome(t, name, strings.Join(opts.RankedFiles(), " "), err, test.want)
	}
}

func TestThePinTakesReachableResolversFirst(t *testing.T) {
	var listed []netip.Addr
	for _, text := range []string{"2001:db8::1", "2001:db8::2", "192.0.2.1", "192.0.2.2"} {
		listed = append(listed, netip.MustParseAddr(text))
	}
	pod := &corev1.Pod{Status: corev1.PodStatus{PodIPs: []corev1.PodIP{{IP: "10.42.0.5"}}}}
	o := observed{replicas: []snapshot.Replica{{Pod: pod}}, pods: []resolverList{{"a", listed[:3], false}}, nodes: []install.Disk{{Name: "a", ResolvConf: etcFile}}}
	want := func(what, pin string) {
		opts, err := o.choosePin(manifest.Options{})
		if got := join(opts.Resolvers.Nameservers); err != nil || got != pin {
			t.Errorf("%s: got %s, %v", what, got, err)
		}
	}
	want("by kubelet's warning", "192.0.2.1 2001:db8::1 2001:db8::2")
	o.nodes[0].Read = func(string) []netip.Addr { return listed }
	want("by the node's file", "192.0.2.1 192.0.2.2 2001:db8::1")
	pod.Status.PodIPs = append(pod.Status.PodIPs, corev1.PodIP{IP: "2001:db8:42::5"})
	want("on a dual-stack pod", "2001:db8::1 2001:db8::2 192.0.2.1")
}
