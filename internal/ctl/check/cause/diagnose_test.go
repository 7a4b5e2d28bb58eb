package cause

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/snapshot"
	_ "example.com/coredns-upstreams/test/fixedseed"
)

var answers = map[string]api.Answer{
	"nx":      {Outcome: api.NXDomain, Rcode: "NXDOMAIN", TTL: 20},
	"nodata":  {Outcome: api.NoData, Rcode: "NOERROR"},
	"fail":    {Outcome: api.Failed, Rcode: "SERVFAIL"},
	"refused": {Outcome: api.Failed, Rcode: "REFUSED"},
	"bogus":   {Outcome: api.Withheld, Rcode: "SERVFAIL", Detail: "DNSSEC Bogus"},
	"silent":  {Outcome: api.NoReply, Detail: "timeout"},
	"noroute": {Outcome: api.NoReply, Detail: "network is unreachable"},
	"skipped": {Outcome: api.NotAsked},
	"alias":   {Outcome: api.NXDomain, Rcode: "NXDOMAIN", Records: []api.Record{{Type: "CNAME", Data: "gone.example."}}},
}

func answerOf(word string) api.Answer {
	if answer, ok := answers[word]; ok {
		return answer
	}
	return api.Answer{Outcome: api.Resolved, TTL: 20, Records: []api.Record{{Type: "A", Data: word}}}
}

// result reads "[CACHED <] ANSWER [PLUGIN [SERVER]] | RESOLVER...". Resolver n has the address 192.0.2.n.
// One that ends in @later is of a later source, and one in @agent is the node's local resolver.
// @standby, @zone, @stub, @global and @overruled give it that property.
func result(name, text string) NameResult {
	n := NameResult{Name: name}
	route, resolvers, hasReport := strings.Cut(text, "|")
	if !hasReport {
		n.Limited = snapshot.NoLookups
	}
	target := &n.Reply
	if cached, fresh, ok := strings.Cut(route, " < "); ok {
		n.Reply, n.Uncached = api.Route{Answer: answerOf(cached), Plugin: api.CachePlugin}, &api.Route{}
		target, route = n.Uncached, fresh
	}
	words := append(strings.Fields(route), "", "")
	if *target = (api.Route{Answer: answerOf(words[0]), Plugin: words[1]}); words[2] != "" {
		target.Server = "192.0.2." + words[2] + ":53"
	}
	for i, word := range strings.Fields(resolvers) {
		word, source, _ := strings.Cut(word, "@")
		r := api.ResolverAnswer{Address: fmt.Sprintf("192.0.2.%d:53", i+1), Source: source, State: api.Active, Answer: answerOf(word)}
		switch source {
		case "agent":
			r.Source = "/host" + api.AgentSocket
		case "later":
			r.State, r.Reason = api.Standby, api.LaterSource
		case "standby":
			r.Source, r.State, r.Reason = "", api.Standby, api.BeyondCount
		case "zone":
			r.Source, r.PrivateZone = "", "corp.example."
		case "stub":
			r.Source, r.State, r.Reason = "/host/etc/resolv.conf", api.Skipped, "loopback"
		case "global":
			r.Source, r.Address = "", "11.0.0.1:53"
		case "overruled":
			r.Source, target.Overruled = "", r.Address
		}
		if word == "noroute" {
			r.State, r.Reason = api.Down, api.NoRoute
		}
		n.Resolvers = append(n.Resolvers, r)
	}
	return n
}

// observed takes a text for each replica, with a result for each name between semicolons.
func observed(name string, pod *Pod, replicas ...string) Observation {
	o := Observation{Name: name, Type: "A", ClusterDomain: "cluster.local", Pod: pod}
	o.install = func(description, flag string) string { return description + ": install " + flag + "." }
	names := []string{name + "."}
	if pod != nil {
		names = pod.Names(name)
	}
	for i, text := range replicas {
		r := Replica{Pod: fmt.Sprint("p", i+1), Node: fmt.Sprint("n", i+1)}
		if text == "" {
			r.Error = "no answer"
		} else {
			for j, one := range strings.Split(text, "; ") {
				r.Names = append(r.Names, result(names[j], one))
			}
		}
		o.Replicas = append(o.Replicas, r)
	}
	return o
}

func wantVerdict(t *testing.T, o Observation, resolves bool, cause Cause, text string) {
	t.Helper()
	if got := Diagnose(o); got.Resolves != resolves || got.Cause != cause || !strings.Contains(got.Sentence+" Fix: "+got.Fix+"$", text) {
		t.Errorf("got %+v\nwant %v, %s, %q", got, resolves, cause, text)
	}
}

func TestDiagnose(t *testing.T) {
	const known, unknown = "10.0.0.1 upstreams 2 | skipped 10.0.0.1", "nx upstreams 1 | nx"
	for _, test := range []struct {
		replicas string
		resolves bool
		cause    Cause
		text     string
	}{
		{"198.51.100.1 upstreams 1 | 198.51.100.1 198.51.100.2", true, Fine, "db.corp.example resolves to 198.51.100.1, from 192.0.2.1 through upstreams. Fix: $"},
		{"nx upstreams 1 | nx 10.0.0.1", false, ResolverOrder, "192.0.2.2 knows db.corp.example, but 192.0.2.1 is asked first and says NXDOMAIN."},
		{"nx < nx upstreams 1 | nx 10.0.0.1", false, ResolverOrder, "ask the other resolvers too: install --failover-nxdomain"},
		{"nx upstreams 1 | nx 10.0.0.1@later", false, ResolverOrder, "add `forward db.corp.example 192.0.2.2` to the Corefile, above any `forward .`, and wait up to two minutes.$"},
		{"10.0.0.1 upstreams 2 | nx@overruled 10.0.0.1@zone", true, Fine, "upstreams, which has the private zone corp.example; that second opinion beat the denial of 192.0.2.1."},
		{"nx upstreams 1 | nx 198.51.100.1", false, ResolverOrder, "only a private answer beats a denial"},
		{"nx upstreams 1 | nx 10.0.0.1@global", false, ResolverOrder, "only from an active resolver with a private address"},
		{"nx upstreams 1 | nx 10.0.0.1@standby", false, ResolverOrder, "Fix: Unless 192.0.2.1 blocks the name on purpose, add `forward db.corp.example 192.0.2.2` to the Corefile, above any `forward .`, and wait up to two minutes.$"},
		{"fail upstreams 1 | fail@zone 198.51.100.1", false, ResolverDown, "192.0.2.1 says SERVFAIL for db.corp.example, although 192.0.2.2 knows"},
		{"fail upstreams 1 | fail 10.0.0.1@standby", false, ResolverDown, "Its error stands if the other is a standby"},
		{"fail upstreams 1 | silent 10.0.0.1@later", false, ResolverDown, "Repair 192.0.2.1"},
		{"nodata upstreams 1 | nodata 10.0.0.1", false, ResolverOrder, "to the Corefile, above any `forward .`, and wait up to two minutes.$"},
		{"198.51.100.1 upstreams 1 | 198.51.100.1 10.0.0.1", true, ResolverOrder, "but 192.0.2.2 says 10.0.0.1"},
		{"nx < 10.0.0.1 upstreams 1 | 10.0.0.1", false, Cached, "(TTL 20), but 192.0.2.1 through upstreams now says 10.0.0.1"},
		{"10.0.0.1 < nx upstreams 1 | nx", true, Cached, "and then the name fails: No resolver knows"},
		{"10.0.0.1 < 10.0.0.2 upstreams 1 | 10.0.0.2", true, Cached, "now says 10.0.0.2"},
		{"nx template | 10.0.0.1", false, OtherPlugin, "The template plugin says NXDOMAIN for db.corp.example before any resolver is asked, although 192.0.2.1 knows"},
		{"10.0.0.9 hosts | 10.0.0.1", true, OtherPlugin, "change the `hosts` entry"},
		{"nx forward 9 | 10.0.0.1", false, Forwarded, "to 192.0.2.9, which says NXDOMAIN, although 192.0.2.1 knows"},
		{"10.0.0.9 forward 9 | nx", true, Forwarded, "from 192.0.2.9 through forward"},
		{"nx upstreams 2 | noroute nx nx silent@later", false, Unknown, "No resolver knows db.corp.example."},
		{"nx upstreams 2 | silent nx", false, ResolverDown, "192.0.2.1 may know db.corp.example, but it gives no reply (timeout)"},
		{"fail upstreams 1 | fail silent", false, ResolverDown, "No resolver answers"},
		{"fail upstreams | skipped", false, NoResolver, "doctor"},
		{"nx upstreams 2 | 10.0.0.1 nx", false, Intermittent, "192.0.2.1 resolved it a moment later"},
		{"fail upstreams 1 | bogus 10.0.0.1", false, Blocked, "SERVFAIL (DNSSEC Bogus)"},
		{"0.0.0.0 upstreams 1 | 0.0.0.0 10.0.0.1", false, Blocked, "allow it on 192.0.2.1"},
		{"nodata upstreams 1 | nodata", false, NoSuchType, "have no A record"},
		{"alias upstreams 1 | alias", false, BrokenAlias, "an alias of gone.example, which has no A record"},
		{"nx upstreams 1 | nx@agent 10.0.0.1", false, LocalResolver, "local resolver is asked first and says NXDOMAIN"},
		{"fail upstreams | silent@agent nx", false, LocalResolver, "gives no reply"},
		{"nx upstreams 1 | nx@agent nx", false, Unknown, "No resolver knows"},
		{"nx upstreams 2 | refused@agent nx", false, Unknown, "No resolver knows"},
		{"10.0.0.1 upstreams 1 | 10.0.0.1@agent 198.51.100.1", true, Fine, "from the node's local resolver."},
		{"nx upstreams 1 | nx skipped@stub", false, Unknown, "a local one, 192.0.2.2, which may route the name to a VPN. Fix: If the name resolves on the node, add the node agent"},
		{"nx upstreams 1 | nx@agent skipped@stub", false, Unknown, "Check the spelling"},
		{"nx", false, Unexplained, "With upstreams installed"},
		{known + "/" + unknown, false, ReplicasDiffer, "If the nodes have different resolvers"},
		{"10.0.0.1/nx/10.0.0.1", false, ReplicasDiffer, "on 2 of 3 replicas, but not on p2 on n2"},
		{known + "/nx < " + known, false, Cached, "not on p2"},
		{"10.0.0.1 < " + unknown + "/" + unknown, false, Unknown, "No resolver knows"},
		{"10.0.0.1/198.51.100.1", true, ReplicasDiffer, "but 198.51.100.1 on p2"},
		{"198.51.100.1/198.51.100.2", true, Fine, "resolves"},
		{known + "/", false, ReplicaNotAsked, "p2 on n2: no answer"},
	} {
		t.Run(test.replicas, func(t *testing.T) {
			wantVerdict(t, observed("db.corp.example", nil, strings.Split(test.replicas, "/")...), test.resolves, test.cause, test.text)
		})
	}
}

func TestDiagnoseForAPod(t *testing.T) {
	const noService, unknown, public = "nx kubernetes |; ", "nx upstreams 1 | nx", "198.51.100.1 upstreams 1 | 198.51.100.1"
	pod := &Pod{Namespace: "shop", Name: "web", Search: []string{"shop.svc.cluster.local", "corp.example"}, Ndots: 5}
	wantVerdict(t, observed("db", pod, "203.0.113.5 kubernetes |; "+public+"; "+public), true, Fine, "NetworkPolicies")
	wantVerdict(t, observed("db", pod, noService+unknown+"; "+unknown), false, NotInCluster, "None of the 3 names that the pod tries resolves: No Service or ready pod has the name db.shop.svc.cluster.local.")
	wantVerdict(t, observed("db", pod, "nx; nx; nx"), false, NotInCluster, "the name db.shop.svc")
	wantVerdict(t, observed("a.example", pod, noService+unknown+"; "+unknown), false, Unknown, "No resolver knows a.example.")
	wantVerdict(t, observed("db", pod, noService+unknown+" 10.0.0.1; "+unknown), false, ResolverOrder, "knows db.corp.example")
	wantVerdict(t, observed("a.example", pod, noService+"10.0.0.1 upstreams 1 | 10.0.0.1; "+public), true, SearchPath, "gets 10.0.0.1 from a.example.corp.example")
	wantVerdict(t, observed("a.example", pod, noService+"nodata upstreams 1 | nodata; "+public), true, SearchPath, "first tries a.example.corp.example and gets NODATA")
	wantVerdict(t, observed("db.shop", nil, unknown), false, Unknown, "give --pod")
	wantVerdict(t, observed("db", &Pod{HostAlias: "192.0.2.7"}, unknown), false, HostAlias, "192.0.2.7")
	onHost := &Pod{Bypass: "hostNetwork"}
	wantVerdict(t, observed("db.shop.svc.cluster.local", onHost, "203.0.113.5 kubernetes |"), false, NotClusterDNS, "ClusterFirstWithHostNet")
	wantVerdict(t, observed("a.example", onHost, public), true, NotClusterDNS, "does not ask CoreDNS")
}

func TestAForwardBelowAWiderOneIsNamed(t *testing.T) {
	const root, zone = "forward . /etc/resolv.conf\n", "forward corp.example 192.0.2.9\n"
	with := func(lines, replica string) Observation {
		o := observed("db.corp.example", nil, replica)
		o.Replicas[0].Names[0].forwards = manifest.ForwardsIn(". {\n"+lines+"}", "db.corp.example.")
		return o
	}
	for _, replica := range []string{"nx upstreams 1 | nx 10.0.0.1", "nx"} {
		wantVerdict(t, with(root+zone, replica), false, ForwardOrder, "`forward corp.example 192.0.2.9` gets no query, since `forward . /etc/resolv.conf` stands above it")
	}
	wantVerdict(t, with(root+zone, "198.51.100.1 upstreams 1 | 198.51.100.1"), true, ForwardOrder, "above any `forward .`")
	wantVerdict(t, with(root+zone, "nx template | nx"), false, OtherPlugin, "template")
	wantVerdict(t, with(zone+root, "nx forward 9 | nx"), false, Forwarded, "to 192.0.2.9")
}

func TestK3sGetsAForwardInAServerBlock(t *testing.T) {
	o := observed("db.corp.example", nil, "nx upstreams 1 | nx 10.0.0.1")
	o.k3s = true
	wantVerdict(t, o, false, ResolverOrder, "`NAME.server` of the ConfigMap coredns-custom")
}

func TestVerdictFollowsTheAnswers(t *testing.T) {
	answer := rapid.SampledFrom([]string{"nx", "nodata", "fail", "refused", "bogus", "silent", "noroute", "alias", "0.0.0.0", "10.0.0.1", "10.0.0.2", "198.51.100.1"})
	pod := &Pod{Search: []string{"shop.svc.cluster.local", "corp.example"}, Ndots: 2}
	rapid.Check(t, func(t *rapid.T) {
		pick := func(words ...string) string { return rapid.SampledFrom(words).Draw(t, "word") }
		replicas := make([]string, rapid.IntRange(1, 3).Draw(t, "replicas"))
		for i := range replicas {
			var names []string
			for range 3 {
				words := []string{pick("", answer.Draw(t, "cached")+" < ") + answer.Draw(t, "answer") + pick("", " upstreams", " upstreams 1", " upstreams 2", " forward 9", " hosts", " kubernetes"), "|"}
				for range rapid.IntRange(0, 3).Draw(t, "resolvers") {
					words = append(words, pick(answer.Draw(t, "resolver"), "skipped")+pick("", "@later", "@agent", "@standby", "@zone"))
				}
				names = append(names, strings.Join(words, " "))
			}
			replicas[i] = strings.Join(names, "; ")
		}
		o := observed(pick("db", "a.example", "a.b.example"), pod, replicas...)
		want := !slices.ContainsFunc(o.Replicas, func(r Replica) bool {
			first := slices.IndexFunc(r.Names, func(n NameResult) bool { return n.Reply.Outcome == api.Resolved })
			return first < 0 || r.Names[first].Reply.Records[0].Data == "0.0.0.0"
		})
		if got := Diagnose(o); got.Resolves != want || !strings.HasSuffix(got.Sentence, ".") || !want && (got.Fix == "" || got.Cause == Fine) {
			t.Fatalf("got %+v, want resolves to be %v", got, want)
		}
	})
}
