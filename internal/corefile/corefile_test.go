package corefile

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/coredns/caddy/caddyfile"
	"pgregory.net/rapid"

	_ "example.com/coredns-upstreams/test/fixedseed"
)

var excludeOne = Upstreams{Exclude: []netip.Addr{netip.MustParseAddr("10.0.0.10")}}

type editTest struct {
	name, in string
	want     string // empty when nothing may change
	note     string
}

func checkEdits(t *testing.T, edit func(string) (Result, error), tests []editTest) {
	t.Helper()
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			got, err := edit(test.in)
			if want := cmp.Or(test.want, test.in); err != nil || got.Text != want {
				t.Fatalf("got %q, %v\nwant %q", got.Text, err, want)
			}
			if notes := strings.Join(got.Notes, "\n"); !strings.Contains(notes, test.note) || test.note == "" && notes != "" {
				t.Errorf("notes %q, want %q", notes, test.note)
			}
			if again, err := edit(got.Text); err != nil || again.Text != got.Text {
				t.Errorf("a second edit gave %q, %v", again.Text, err)
			}
			if _, err := caddyfile.Parse("Corefile", strings.NewReader(got.Text), nil); err != nil {
				t.Errorf("CoreDNS's parser: %v", err)
			}
		})
	}
}

func TestUseUpstreams(t *testing.T) {
	checkEdits(t, func(text string) (Result, error) { return UseUpstreams(text, excludeOne) }, []editTest{
		{name: "plain",
			in:   ". {\n  forward . /etc/resolv.conf\n}\n",
			want: ". {\n  upstreams . {\n    exclude 10.0.0.10\n  }\n}\n"},
		{name: "options and comments",
			in:   ". {\n  # forward . /etc/resolv.conf\n  forward . /etc/resolv.conf { # why\n     policy random # so\n  }\n}",
			want: ". {\n  # forward . /etc/resolv.conf\n  upstreams . { # why\n     policy random # so\n     exclude 10.0.0.10\n  }\n}"},
		{name: "a comment against the path",
			in:   ". {\n forward . /etc/resolv.conf#node\n}",
			want: ". {\n upstreams . { #node\n  exclude 10.0.0.10\n }\n}"},
		{name: "tabs, quotes and CRLF",
			in:   "\ufeff. {\r\n\tforward\t\".\"   \"/etc/resolv.conf\"  # node\r\n}\r\n",
			want: "\ufeff. {\r\n\tupstreams\t\".\" {  # node\r\n\t\texclude 10.0.0.10\r\n\t}\r\n}\r\n"},
		{name: "a block on one line",
			in:   ". {\n  forward . /etc/resolv.conf { prefer_udp }\n}",
			want: ". {\n  upstreams . { prefer_udp\n    exclude 10.0.0.10\n  }\n}"},
		{name: "no braces",
			in:   ".:53\nforward . /etc/resolv.conf",
			want: ".:53\nupstreams . {\n    exclude 10.0.0.10\n}"},
		{name: "several blocks, literal and tls addresses",
			in:   "a.example,\nb.example {\n forward . tls://192.0.2.1 {\n  tls_servername x\n }\n}\nimport *.server\n.\n{\n forward corp 192.0.2.2\n forward . /etc/resolv.conf\n}",
			want: "a.example,\nb.example {\n forward . tls://192.0.2.1 {\n  tls_servername x\n }\n}\nimport *.server\n.\n{\n forward corp 192.0.2.2\n upstreams . {\n  exclude 10.0.0.10\n }\n}"},
		{name: "snippets",
			in:   "(opts) {\n force_tcp\n}\n(out) {\n forward . /etc/resolv.conf {\n  import opts\n }\n}\na {\n import out\n}\nb {\n import out\n}",
			want: "(opts) {\n force_tcp\n}\n(out) {\n upstreams . {\n  import opts\n  exclude 10.0.0.10\n }\n}\na {\n import out\n}\nb {\n import out\n}"},
		{name: "the word inside another plugin",
			in:   ". {\n template IN TXT {\n  answer \"a\nforward . /etc/resolv.conf\"\n  forward . /etc/resolv.conf\n }\n}",
			note: "no forward to /etc/resolv.conf"},
		{name: "only literal addresses", in: ". {\n forward . 192.0.2.1\n}", note: "no forward to /etc/resolv.conf"},
		{name: "a file beside a tls address", in: ". {\n forward . tls://192.0.2.1 /etc/resolv.conf\n}", note: "line 2: this forward stays"},
		{name: "a later forward would take the zone",
			in:   ". {\n forward a.corp /etc/resolv.conf\n forward Corp. /etc/resolv.conf\n forward . 192.0.2.1\n}",
			note: "line 4 would take its names"},
		{name: "an earlier forward passes queries on",
			in:   ". {\n forward . 192.0.2.1 {\n  next NXDOMAIN\n }\n forward . /etc/resolv.conf\n}",
			note: "passes queries on"},
		{name: "a later forward is uncovered",
			in:   ". {\n forward . /etc/resolv.conf\n forward corp 192.0.2.1\n}",
			want: ". {\n upstreams . {\n  exclude 10.0.0.10\n }\n forward corp 192.0.2.1\n}",
			note: "line 3: this forward got no queries"},
		{name: "a later forward had its zone already",
			in:   ". {\n forward . /etc/resolv.conf {\n  except corp\n }\n forward corp 192.0.2.1\n}",
			want: ". {\n upstreams . {\n  except corp\n  exclude 10.0.0.10\n }\n forward corp 192.0.2.1\n}"},
		{name: "an exclude grows",
			in:   ". {\n upstreams . {\n  exclude 192.0.2.9 # mine\n }\n}",
			want: ". {\n upstreams . {\n  exclude 192.0.2.9 10.0.0.10 # mine\n }\n}"},
		{name: "a CIDR covers it", in: ". {\n upstreams . {\n  exclude 10.0.0.0/8\n }\n}"},
	})
}

func TestFilesRankFirst(t *testing.T) {
	files := Upstreams{Files: []string{`/host/my "dns" #1`}}
	checkEdits(t, func(text string) (Result, error) { return UseUpstreams(text, files) }, []editTest{
		{name: "new", in: ". {\n forward . /etc/resolv.conf\n}", want: ". {\n upstreams . \"/host/my \\\"dns\\\" #1\" auto\n}"},
		{name: "before others", in: ". {\n upstreams . /a\n}", want: ". {\n upstreams . \"/host/my \\\"dns\\\" #1\" /a\n}"},
	})
}

func TestAddLameduck(t *testing.T) {
	checkEdits(t, AddLameduck, []editTest{
		{name: "address", in: ". {\n  health :8081 # probe\n}", want: ". {\n  health :8081 { # probe\n    lameduck 5s\n  }\n}"},
		{name: "empty block", in: ". {\n  health {\n  }\n}", want: ". {\n  health {\n    lameduck 5s\n  }\n}"},
		{name: "zero", in: ". {\n health {\n  lameduck 0s\n }\n}", want: ". {\n health {\n  lameduck 5s\n }\n}"},
		{name: "the user's own", in: "a {\n health :1\n}\nb {\n health {\n  lameduck 30s\n }\n}"},
		{name: "in a snippet that nothing imports", in: "(x) {\n health\n}\n. {\n log\n}", note: "no health plugin"},
	})
}

func TestErrorsNameTheLine(t *testing.T) {
	for in, want := range map[string]string{
		". {\n forward . /etc/resolv.conf {\n  tls_servername x\n }\n}":          `line 3: forward's option "tls_servername"`,
		". {\n forward . /etc/resolv.conf {\n  import opts.conf\n }\n}":          `line 3: forward's option "import"`,
		". {\n forward . /etc/resolv.conf {\n  policy random max_fails 3\n }\n}": `line 3: upstreams takes one option a line; move "max_fails"`,
		". {\n forward . /etc/resolv.conf {\n}":                                  "line 1: this { is never closed",
		". {\n forward . /etc/resolv.conf{\n }\n}":                               "line 4: unexpected }",
		". {\n log \"a\n}":                     "line 2: a quote is never closed",
		". {\n upstreams\n}":                   "line 2: upstreams names no zone",
		". {\n" + strings.Repeat("a { ", 1000): "nested more than",
	} {
		if _, err := UseUpstreams(in, excludeOne); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", in, err, want)
		}
	}
}

func TestLexerAgreesWithCoreDNS(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SampledFrom([]string{"a", "é", " ", "\t", "\n", "\r\n", "#", `"`, `\`, "{", "}"})
		text := strings.Join(rapid.SliceOfN(pieces, 0, 30).Draw(t, "text"), "")
		tokens, err := lex(text)
		if err != nil {
			t.Skip("CoreDNS reads an open quote to the end of the file, and we refuse it")
		}
		var want []string
		for d := caddyfile.NewDispenser("", strings.NewReader(text)); d.Next(); {
			want = append(want, d.Val())
		}
		if !slices.Equal(texts(tokens), want) {
			t.Fatalf("%q: got %q, want %q", text, texts(tokens), want)
		}
	})
}

func FuzzUseUpstreams(f *testing.F) {
	f.Add("(s) {\n import s\n forward a /etc/resolv.conf { expire 1s }\n}\n. {\n import s\n health\n forward . /etc/resolv.conf # c\n}")
	f.Fuzz(func(t *testing.T, text string) {
		for _, edit := range []func(string) (Result, error){AddLameduck, func(s string) (Result, error) { return UseUpstreams(s, excludeOne) }} {
			if once, err := edit(text); err == nil {
				if twice, err := edit(once.Text); err != nil || twice.Text != once.Text {
					t.Fatalf("%q became %q and then %q, %v", text, once.Text, twice.Text, err)
				}
			}
		}
	})
}
