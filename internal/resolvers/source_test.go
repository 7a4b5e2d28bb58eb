package resolvers

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"example.com/coredns-upstreams/internal/resolvers/resolvconf"
	"example.com/coredns-upstreams/test/lab"
)

func listing(path string, state State, addrs string) File {
	parsed, _ := resolvconf.Parse([]byte("nameserver " + strings.ReplaceAll(addrs, " ", "\nnameserver ")))
	return File{Path: path, State: state, File: parsed}
}

func TestLocate(t *testing.T) {
	for _, c := range []struct {
		files      []string
		root, want string
	}{
		{[]string{"a", "b", "a"}, "/host", "[a b]"},
		{nil, "/", fmt.Sprint(nodeFiles)},
		{[]string{"a", Auto, "b"}, "/host", "[a /host" + strings.Join(nodeFiles, " /host") + " /etc/resolv.conf b]"},
	} {
		if got := fmt.Sprint(Locate(c.files, c.root, "/etc/resolv.conf")); got != c.want {
			t.Errorf("%q under %s: got %s, want %s", c.files, c.root, got, c.want)
		}
	}
}

func TestLoadStaysInsideTheRoot(t *testing.T) {
	outside := t.TempDir()
	root := filepath.Join(outside, "host")
	lab.Must(t, os.MkdirAll(filepath.Join(root, "run"), 0o755))
	lab.Must(t, os.WriteFile(filepath.Join(outside, "secret"), []byte("nameserver 192.0.2.66"), 0o644))
	lab.Must(t, os.WriteFile(filepath.Join(root, "run/real"), []byte("nameserver 192.0.2.1"), 0o644))
	lab.Must(t, os.WriteFile(filepath.Join(root, "blank"), []byte("# nothing"), 0o644))
	for link, target := range map[string]string{
		"absolute": "/run/real", "relative": "run/real", "climbing": "../../run/real", "folder": "/run",
		"escaping": "../secret", "escaping-absolute": filepath.Join(outside, "secret"), "circle": "circle",
	} {
		lab.Must(t, os.Symlink(target, filepath.Join(root, link)))
	}
	for path, want := range map[string]State{
		"/absolute": Read, "/relative": Read, "/climbing": Read, "/folder/real": Read, "/blank": Empty,
		"/escaping": Missing, "/escaping-absolute": Missing, "/blank/below": Missing, "/circle": Unreadable, "/run": Unreadable,
	} {
		if got := (Location{root, path}).Load(); got.State != want || (got.Cause != "") != (want == Unreadable) {
			t.Errorf("%s: got %+v, want %s", path, got, want)
		}
	}
}

func TestRank(t *testing.T) {
	rules := Rules{
		Port: 53, LoopbackAsLastResort: true,
		Exclude: []netip.Prefix{netip.MustParsePrefix("10.43.0.0/16")},
		Listens: func(addr netip.AddrPort) bool { return addr.String() == "192.0.2.9:53" },
	}
	for addrs, want := range map[string]string{
		"192.0.2.1 ::ffff:192.0.2.1 169.254.169.254 100.100.100.100": ",duplicate,,",
		"0.0.0.0 :: 224.0.0.251 255.255.255.255 fe80::1%2 x":         "unspecified,unspecified,multicast,multicast,link-local,invalid",
		"127.0.0.53 ::1 192.0.2.1":                                   "loopback,loopback,",
		"127.0.0.53 10.43.0.10 192.0.2.9 127.0.0.53":                 ",excluded,self,duplicate",
	} {
		var got []string
		for _, candidate := range rules.Rank([]File{listing("f", Read, addrs)}) {
			got = append(got, string(candidate.Skip))
		}
		if strings.Join(got, ",") != want {
			t.Errorf("%s: got %q, want %q", addrs, got, want)
		}
	}

	rules.Fallback = []netip.AddrPort{netip.MustParseAddrPort("192.0.2.1:5353")}
	got := rules.Rank([]File{listing("f", Read, "127.0.0.53")})
	if got[0].Skip != Loopback || got[1].Source != Fallback || got[1].Addr.Port() != 5353 {
		t.Errorf("with a fallback: got %+v", got)
	}
}

func TestAddressesJoinTheSourceThatLeads(t *testing.T) {
	servers := func(text string) (list []netip.AddrPort) {
		for word := range strings.FieldsSeq(text) {
			server, err := ParseServer(word)
			lab.Must(t, err)
			list = append(list, server)
		}
		return list
	}
	const stub = "127.0.0.53"
	agent := listing("agent", Read, stub)
	agent.socket = true
	for name, c := range map[string]struct {
		ahead, behind string
		files         []File
		want          string
	}{
		"past a stub": {"192.0.2.8", "192.0.2.9:5353", []File{listing("a", Read, stub), listing("b", Read, "x 192.0.2.1"), listing("c", Read, "192.0.2.2")},
			"a 127.0.0.53 loopback, b 192.0.2.8:53, b x invalid, b 192.0.2.1, b 192.0.2.9:5353, c 192.0.2.2"},
		"listed twice": {"192.0.2.2", "192.0.2.1", []File{listing("a", Read, "192.0.2.1 192.0.2.2")},
			"a 192.0.2.2:53, a 192.0.2.1, a 192.0.2.2 duplicate, a 192.0.2.1:53 duplicate"},
		"no file":            {"192.0.2.8", "192.0.2.9", nil, "fallback 192.0.2.8:53, fallback 192.0.2.9:53"},
		"a sidecar":          {"", "::1", []File{listing("a", Read, "::1 192.0.2.1")}, "a ::1 loopback, a 192.0.2.1, a [::1]:53"},
		"the host's network": {"", "192.0.2.9", []File{listing("a", Read, stub)}, "a 127.0.0.53, a 192.0.2.9:53"},
		"behind the agent":   {"", "192.0.2.9", []File{agent, listing("a", Read, "192.0.2.1")}, "agent 127.0.0.53, a 192.0.2.1, a 192.0.2.9:53"},
		"ahead of the agent": {"192.0.2.8", "", []File{agent, listing("a", Read, "192.0.2.1")}, "agent 127.0.0.53 outranked, a 192.0.2.8:53, a 192.0.2.1"},
	} {
		var got []string
		for _, c := range (Rules{Port: DefaultPort, LoopbackAsLastResort: true, Ahead: servers(c.ahead), Behind: servers(c.behind)}).Rank(c.files) {
			got = append(got, strings.TrimSpace(fmt.Sprint(c.Source, " ", c.Text, " ", c.Skip)))
		}
		if got := strings.Join(got, ", "); got != c.want {
			t.Errorf("%s: got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestOnlyAStaleCopyGivesWay(t *testing.T) {
	const old, current, other = "192.0.2.1", "192.0.2.2", "192.0.2.3"
	type reading struct {
		state         State
		etc, run, own string
	}
	for name, c := range map[string]struct {
		looks []reading
		want  string
	}{
		"a copy":                   {[]reading{{Read, old, old, other}, {Stale, old, current, other}}, "run etc own"},
		"the original moves first": {[]reading{{Read, old, old, other}, {Read, old, current, other}, {Stale, old, current, other}}, "run etc own"},
		"still fresh":              {[]reading{{Read, old, old, other}, {Read, old, current, other}}, "etc run own"},
		"written by hand":          {[]reading{{Read, old, current, other}, {Stale, old, current, other}}, "etc run own"},
		"a copy, then edited":      {[]reading{{Read, old, old, old}, {Read, other, old, old}, {Stale, other, old, old}}, "etc run own"},
		"same as the pinned list":  {[]reading{{Read, old, current, old}, {Stale, old, current, old}}, "etc run own"},
	} {
		var copies Copies
		var files []File
		for _, l := range c.looks {
			files = copies.Order([]File{listing("etc", l.state, l.etc), listing("run", Read, l.run), listing("own", Read, l.own)}, "own")
		}
		if got := files[0].Path + " " + files[1].Path + " " + files[2].Path; got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestFollowerPace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var urgent, empty atomic.Bool
		var looks, changes atomic.Int64
		follower := Follower{
			Urgent:  urgent.Load,
			Changed: func(_, _ []File) { changes.Add(1) },
			Load: func() []File {
				if looks.Add(1); empty.Load() {
					return []File{{State: Empty}}
				}
				return nil
			},
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go follower.Run(ctx, nil)
		after := func(d time.Duration, wantLooks, wantChanges int64) {
			t.Helper()
			time.Sleep(d)
			synctest.Wait()
			if l, c := looks.Swap(0), changes.Swap(0); l != wantLooks || c != wantChanges {
				t.Errorf("%d looks and %d changes, want %d and %d", l, c, wantLooks, wantChanges)
			}
		}
		after(10*time.Second, 10, 0)
		empty.Store(true) // for one reading only
		after(time.Second, 1, 0)
		empty.Store(false)
		after(100*time.Millisecond, 1, 0)
		empty.Store(true)
		after(1100*time.Millisecond, 2, 1)
		urgent.Store(true)
		empty.Store(false)
		after(100*time.Millisecond, 1, 1)
		after(time.Second, 10, 0)
	})
}

func TestWhoStandsIn(t *testing.T) {
	for _, c := range []struct {
		first State
		lists string
		want  string
	}{
		{Read, "192.0.2.1", "[192.0.2.1 192.0.2.3 192.0.2.4 192.0.2.5]"},
		{Stale, "192.0.2.1", "[192.0.2.1 192.0.2.2 192.0.2.3 192.0.2.4 192.0.2.5]"},
		{Read, "127.0.0.53", "[192.0.2.2 192.0.2.3 192.0.2.4 192.0.2.5]"},
	} {
		rules := Rules{Port: 53, Named: []string{"pin"}, Fallback: []netip.AddrPort{netip.MustParseAddrPort("192.0.2.5:53")}}
		files := []File{listing("etc", c.first, c.lists), listing("dhcp", Read, "192.0.2.2 192.0.2.3"), listing("other", Read, "192.0.2.9"), listing("pin", Read, "192.0.2.3 192.0.2.4")}
		var got []netip.Addr
		for _, candidate := range rules.Rank(files) {
			if candidate.StandsIn && candidate.Skip == Usable {
				got = append(got, candidate.Addr.Addr())
			}
		}
		if fmt.Sprint(got) != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestUseVCHoldsForItsOwnFile(t *testing.T) {
	first := listing("etc", Read, "192.0.2.1")
	first.Options = []string{"edns0", "use-vc"}
	if got := (Rules{Port: 53}).Rank([]File{first, listing("run", Read, "192.0.2.2")}); !got[0].TCP || got[1].TCP {
		t.Errorf("got %+v", got)
	}
}
