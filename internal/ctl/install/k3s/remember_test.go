package k3s

import (
	"fmt"
	"io"
	"os"
	"reflect"
	"testing"

	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/nodefs"
	"example.com/coredns-upstreams/internal/ctl/stored"
)

var silent = install.NewProgress(io.Discard)

func unnamed() Hosts { return Hosts{Servers: []nodefs.Host{{}}, Dir: DefaultDir, Unnamed: true} }

func TestOnlyAPlainHostIsTakenFromTheCluster(t *testing.T) {
	for plain, hosts := range map[bool][]string{
		true: {"one", "a_b-c.example.", "me@192.0.2.1", "me@corp.example@one", "2001:db8::1", "ssh://me@[2001:db8::1]:2222"},
		false: {"", "-V", "-oProxyCommand=false", "me@-V", "-l@one", "ssh://-V", "one two", "one\n", "one\n-V", "$(false)", "`false`", "one;false",
			"a|b", "it's", `a"b`, "%h", "~", "*", "a\x00", "a\x1b[2J", "é", "ssh://a%20b", "[one]", "/bin/false"},
	} {
		for _, host := range hosts {
			if _, err := unnamed().recall(stored.Hosts{Servers: []stored.Host{{SSH: host}}}, silent); (err == nil) != plain {
				t.Errorf("%q: got %v", host, err)
			}
			if _, err := unnamed().recall(stored.Hosts{Agents: []stored.Host{{SSH: host}}}, silent); (err == nil) != plain {
				t.Errorf("the agent %q: got %v", host, err)
			}
			f := &fleet{servers: []*server{{node: someNode("other")}, {node: someNode(host)}}}
			if saved := f.remember(stored.Hosts{}); (len(saved.Servers) > 0) != plain {
				t.Errorf("%q: saved %v", host, saved)
			}
		}
	}
}

func TestRecall(t *testing.T) {
	saved := stored.Hosts{
		Servers:      []stored.Host{{SSH: "me@one", Sudo: true, Hostname: "one"}},
		Agents:       []stored.Host{{SSH: "four", Hostname: "four"}},
		ManifestsDir: "/data/server/manifests",
	}
	here, _ := os.Hostname()
	for name, test := range map[string]struct {
		edit           func(*Hosts)
		hostname, want string
	}{
		"from afar":          {func(*Hosts) {}, "elsewhere", "me@one true /data/server/manifests"},
		"on the only server": {func(*Hosts) {}, here, "this machine false /data/server/manifests"},
		"another folder":     {func(h *Hosts) { h.Dir, h.DirGiven = "/new", true }, "elsewhere", "me@one true /new"},
		"there, with --sudo": {func(h *Hosts) { h.Servers[0].Sudo = true }, here, "this machine true /data/server/manifests"},
		"named":              {func(h *Hosts) { h.Servers, h.Unnamed = []nodefs.Host{{SSH: "two"}}, false }, "elsewhere", "two false " + DefaultDir},
	} {
		hosts := unnamed()
		saved.Servers[0].Hostname = test.hostname
		test.edit(&hosts)
		hosts, err := hosts.recall(saved, silent)
		if got := fmt.Sprintf("%s %t %s", hosts.Servers[0], hosts.Servers[0].Sudo, hosts.Dir); err != nil || got != test.want {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}

	local := someNode("one")
	local.SSH = ""
	if again := (&fleet{servers: []*server{{node: local}}, dir: "/data/server/manifests"}).remember(saved); !reflect.DeepEqual(again, saved) {
		t.Errorf("an install on the server itself saves %v", again)
	}
}

func TestOnlyAManifestsFolderIsTakenFromTheCluster(t *testing.T) {
	for dir, want := range map[string]bool{
		"/it's k3s/server/manifests/": true, "/etc/profile.d": false, "server/manifests": false,
		"/server/manifests/../../etc": false, "/myserver/manifests": false,
	} {
		_, err := unnamed().recall(stored.Hosts{ManifestsDir: dir}, silent)
		saved := (&fleet{servers: []*server{{node: someNode("one")}}, dir: dir}).remember(stored.Hosts{})
		if (err == nil) != want || (saved.ManifestsDir == dir) != want {
			t.Errorf("%s: saved as %q, and recalled with %v", dir, saved.ManifestsDir, err)
		}
	}
}
