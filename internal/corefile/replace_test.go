package corefile

import (
	"strings"
	"testing"
)

func TestEveryPlainOptionIsCarriedOverAndBack(t *testing.T) {
	const options = " {\n  failover SERVFAIL REFUSED\n  max_connect_attempts 2\n  max_idle_conns 10\n  max_age 1m\n" +
		"  failfast_all_unhealthy_upstreams\n  source_address 192.0.2.7\n }\n}"
	const before, after = ". {\n forward . /etc/resolv.conf" + options, ". {\n upstreams ." + options
	if got, err := UseUpstreams(before, Upstreams{}); err != nil || got.Text != after {
		t.Errorf("got %q, %v", got.Text, err)
	}
	if got, err := UseForward(after); err != nil || got.Text != before {
		t.Errorf("back: got %q, %v", got.Text, err)
	}
	for _, option := range []string{"max_connect_attempts 2", "max_idle_conns 10", "max_age 1m", "source_address 192.0.2.7"} {
		_, err := UseUpstreams(". {\n forward . /etc/resolv.conf {\n  "+option+" force_tcp\n }\n}", Upstreams{})
		if err == nil || !strings.Contains(err.Error(), `line 3: upstreams takes one option a line; move "force_tcp"`) {
			t.Errorf("%s and a second option: got %v", option, err)
		}
	}
}

func TestAddressesKeepTheirPlaceAndComeBack(t *testing.T) {
	block := func(directive string) string { return ". {\n " + directive + " # mine\n}" }
	for forward, want := range map[string]string{
		"forward . /etc/resolv.conf 192.0.2.9":                  "upstreams . auto 192.0.2.9",
		"forward . 192.0.2.8:5353 /etc/resolv.conf 2001:db8::9": "upstreams . 192.0.2.8:5353 auto 2001:db8::9",
	} {
		withFile := strings.Replace(want, "auto", "/host/a auto", 1)
		check := func(want string) func(Result, error) {
			return func(got Result, err error) {
				if err != nil || got.Text != block(want) {
					t.Errorf("%s: got %q, %v\nwant %q", forward, got.Text, err, block(want))
				}
			}
		}
		files := Upstreams{Files: []string{"/host/a"}}
		check(want)(UseUpstreams(block(forward), Upstreams{}))
		check(withFile)(UseUpstreams(block(forward), files))
		check(withFile)(UseUpstreams(block(want), files))
		check(want)(Drop(block(withFile), files.Files, nil, nil))
		check(forward)(UseForward(block(withFile)))
	}
}

func TestForwards(t *testing.T) {
	const notPlain = "it also names something other than a plain IP address"
	for block, want := range map[string][]string{
		"forward corp 192.0.2.1\nforward . /etc/resolv.conf": {"", "replaced"},
		"forward . /etc/resolv.conf 192.0.2.1":               {"replaced"},
		"forward . /etc/resolv.conf tls://192.0.2.1":         {notPlain},
		"forward . /etc/resolv.conf /etc/other.conf":         {notPlain},
		"forward . fe80::1%eth0 /etc/resolv.conf":            {notPlain},
		"forward . /etc/resolv.conf\nforward . 192.0.2.1":    {"replaced", ""},
		"forward . /etc/resolv.conf {\nnext NXDOMAIN\n}\nforward . /etc/resolv.conf": {
			`forward's option "next" cannot be carried over to upstreams; remove it`,
			"the forward on line 2 passes queries on only to another forward",
		},
	} {
		file, err := Parse(". {\n" + block + "\n}")
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, forward := range file.Forwards() {
			if forward.Replaced {
				forward.Reason += "replaced"
			}
			got = append(got, forward.Reason)
		}
		if strings.Join(got, "|") != strings.Join(want, "|") {
			t.Errorf("%q: got %q, want %q", block, got, want)
		}
	}
}
