package manifest

import (
	"fmt"
	"strings"
	"testing"
)

func podWith(spec string) string {
	return "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec: {" + spec + "}\n"
}

func TestPin(t *testing.T) {
	for name, test := range map[string]struct {
		spec, given, clusterDNS string
		search, options         []string
		want, note              string
	}{
		"the first three usable": {given: "127.0.0.53 192.0.2.1 192.0.2.1 fe80::1 169.254.25.10 2001:db8::1 169.254.169.254 192.0.2.4",
			want: `{"nameservers":["192.0.2.1","2001:db8::1","169.254.169.254"]}`, note: "169.254.25.10 is NodeLocal DNSCache"},
		"all IPv6": {given: "2001:db8::1 2001:db8::2 2001:db8::3 192.0.2.1",
			want: `{"nameservers":["2001:db8::1","2001:db8::2","2001:db8::3"]}`, note: "192.0.2.1 is left out"},
		"the usual cluster DNS": {given: "10.233.0.3 192.0.2.1", want: `{"nameservers":["192.0.2.1"]}`, note: "--cluster-dns"},
		"the named cluster DNS": {given: "10.0.0.10 10.233.0.3", clusterDNS: "10.0.0.10", want: `{"nameservers":["10.233.0.3"]}`, note: "10.0.0.10 is the cluster's"},
		"search and options": {given: "192.0.2.1", search: []string{"Corp.Example.", ".", "a,b"}, options: []string{"ndots:1", "edns0", "ndots:2"},
			want: `{"nameservers":["192.0.2.1"],"options":[{"name":"edns0"},{"name":"ndots","value":"2"}],"searches":["corp.example"]}`, note: `"a,b"`},
		"a dnsConfig keeps what it has": {spec: `dnsConfig: {nameservers: [192.0.2.9], searches: [mine], options: [{name: ndots, value: "5"}]}`,
			given: "192.0.2.1", search: []string{"node"}, options: []string{"ndots:1", "rotate"},
			want: `{"nameservers":["192.0.2.1"],"options":[{"name":"ndots","value":"5"},{"name":"rotate"}],"searches":["node","mine"]}`},
		"kubelet's order of search domains": {spec: "dnsConfig: {searches: [c, a]}", given: "192.0.2.1", search: []string{"a", "b", "a"},
			want: `{"nameservers":["192.0.2.1"],"searches":["a","b","c"]}`},
		"an underscore": {given: "192.0.2.1", search: []string{"_tcp.my_site.example"},
			want: `{"nameservers":["192.0.2.1"],"searches":["_tcp.my_site.example"]}`, note: "before 1.33"},
		"pinned before": {spec: "dnsPolicy: None, dnsConfig: {nameservers: [192.0.2.9]}", given: "192.0.2.1", want: `{"nameservers":["192.0.2.1"]}`},
	} {
		t.Run(name, func(t *testing.T) {
			stream := parse(t, podWith("hostNetwork: true, "+test.spec))
			for run := range 2 {
				result, err := Pin(stream, Resolvers{Nameservers: addrs(test.given), Search: test.search, Options: test.options}, addrs(test.clusterDNS))
				if err != nil {
					t.Fatal(err)
				}
				stream = result.Stream
				spec := stream.objects[0].Object["spec"].(map[string]any)
				if got := asJSON(t, spec["dnsConfig"]); got != test.want || spec["dnsPolicy"] != "None" {
					t.Errorf("got %s %s\nwant %s", spec["dnsPolicy"], got, test.want)
				}
				if run == 0 {
					wantNote(t, result.Notes, test.note)
				}
			}
		})
	}
}

func TestPinTouchesOnlyWhatInherits(t *testing.T) {
	const inherits = "{spec: {dnsPolicy: Default}}"
	for text, changes := range map[string]bool{
		podWith("hostNetwork: true, dnsPolicy: ClusterFirst"):            true,
		podWith("hostNetwork: true, dnsPolicy: ClusterFirstWithHostNet"): false,
		podWith(""): false,
		podWith("dnsPolicy: None, dnsConfig: {nameservers: [192.0.2.9]}"):                                    false,
		"{apiVersion: batch/v1, kind: CronJob, spec: {jobTemplate: {spec: {template: " + inherits + "}}}}\n": true,
		"{apiVersion: apps/v1, kind: StatefulSet, spec: {template: " + inherits + "}}\n":                     true,
		"{apiVersion: other.example/v1, kind: Deployment, spec: {template: " + inherits + "}}\n":             false,
	} {
		result, err := Pin(parse(t, text+nodeCache), testOptions.Resolvers, nil)
		if err != nil || strings.HasPrefix(string(result.Bytes()), text) == changes {
			t.Errorf("%s: %v\n%s", text, err, result.Bytes())
		}
	}
}

func TestPinRefuses(t *testing.T) {
	many := Resolvers{Nameservers: addrs("192.0.2.1")}
	for i := range maxSearchDomains + 1 {
		many.Search = append(many.Search, fmt.Sprint("d", i))
	}
	for want, test := range map[string]struct {
		text      string
		resolvers Resolvers
	}{
		"nothing to change":                   {podWith(""), testOptions.Resolvers},
		"a pod that a workload makes":         {strings.Replace(podWith("dnsPolicy: Default"), "name: p", "name: p, ownerReferences: [{kind: DaemonSet, name: d, controller: true}]", 1), testOptions.Resolvers},
		"10.43.0.53 is the cluster's own DNS": {stock(t, "10.43.0.10", "10.43.0.53"), Resolvers{Nameservers: addrs("10.43.0.53")}},
		"at most 32 search domains":           {nodeCache, many},
	} {
		if _, err := Pin(parse(t, test.text), test.resolvers, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
