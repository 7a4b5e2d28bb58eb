package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/coredns-upstreams/test/lab"
)

func runExplain(t *testing.T, args ...string) (stdout, stderr string, status int) {
	var out, errs strings.Builder
	status = run(t.Context(), append([]string{"explain"}, args...), nil, &out, &errs)
	return out.String(), errs.String(), status
}

func TestExplainTable(t *testing.T) {
	t.Chdir(t.TempDir())
	lab.WriteFile(t, "n/etc/resolv.conf", lab.Nameservers("127.0.0.53"))
	lab.WriteFile(t, "n/run/systemd/resolve/resolv.conf", lab.Nameservers("fe80::1%2", "192.0.2.1", "192.0.2.2", "192.0.2.3", "192.0.2.4"))
	lab.WriteFile(t, "n/run/resolvconf/resolv.conf", lab.Nameservers("192.0.2.5", "\x1b[2J"))
	const want = `FILE                                      STATE
n/etc/resolv.conf                         read
n/run/systemd/resolve/resolv.conf         read
n/run/NetworkManager/no-stub-resolv.conf  missing
n/run/NetworkManager/resolv.conf          missing
n/run/resolvconf/resolv.conf              read
n/run/netconfig/resolv.conf               missing

SERVER      STATE    KUBELET  FROM                                 WHY
127.0.0.53  skipped  -        n/etc/resolv.conf:1                  loopback
fe80::1%2   skipped  keeps    n/run/systemd/resolve/resolv.conf:1  link-local
192.0.2.1   active   keeps    n/run/systemd/resolve/resolv.conf:2
192.0.2.2   active   keeps    n/run/systemd/resolve/resolv.conf:3
192.0.2.3   active   DROPS    n/run/systemd/resolve/resolv.conf:4
192.0.2.4   standby  DROPS    n/run/systemd/resolve/resolv.conf:5  takes over when an active one fails
192.0.2.5   standby  -        n/run/resolvconf/resolv.conf:1       not used while an earlier file lists a server
\x1b[2J     skipped  -        n/run/resolvconf/resolv.conf:2       invalid

Given n/run/systemd/resolve/resolv.conf, kubelet keeps 3 of its 5 servers and warns with DNSConfigForming.
`
	stdout, stderr, status := runExplain(t, "--host-root", "n")
	if stdout != want || stderr != `n/run/resolvconf/resolv.conf:2: "\x1b[2J" is not an IP address`+"\n" || status != exitFine {
		t.Errorf("exit status %d\n%s%s", status, stdout, stderr)
	}
}

func TestExplainJSONAndExitStatus(t *testing.T) {
	t.Chdir(t.TempDir())
	lab.WriteFile(t, "a", "# comment\nnameserver 2001:DB8::1")
	lab.WriteFile(t, "wide", "\xff\xfen\x00")
	for _, c := range []struct {
		args, stdout, stderr string
		status               int
	}{
		{"a -o json", `{"sources":[{"path":"a","state":"read"}],"candidates":[{"address":"2001:DB8::1","source":"a","line":2,"state":"active","reason":""}]}`, "", exitFine},
		{"b -o json", `{"sources":[{"path":"b","state":"missing"}],"candidates":[]}`, "b: no such file", exitFailure},
		{"wide -o json", `{"sources":[{"path":"wide","state":"unreadable"}],"candidates":[]}`, "wide: saved as UTF-16", exitFailure},
		{"a -o yaml", "", "want table or json", exitUsage},
		{"--host-root a", "", "not a folder", exitUsage},
	} {
		stdout, stderr, status := runExplain(t, strings.Fields(c.args)...)
		if strings.Join(strings.Fields(stdout), "") != c.stdout || !strings.Contains(stderr, c.stderr) || status != c.status {
			t.Errorf("%s: exit status %d\n%s%s", c.args, status, stdout, stderr)
		}
	}
}

func TestExplainSamples(t *testing.T) {
	samples := lab.Samples(t)
	files, _ := filepath.Glob(filepath.Join(samples, "resolv", "*.conf"))
	if len(files) == 0 {
		t.Fatalf("%s has no resolv/*.conf", samples)
	}
	for _, file := range files {
		stdout, _, _ := runExplain(t, file, "-o", "json")
		var report struct {
			Candidates []struct{ Address, State, Reason string }
		}
		lab.Must(t, json.Unmarshal([]byte(stdout), &report))
		var got strings.Builder
		for _, c := range report.Candidates {
			verdict := map[string]string{"active": "use", "standby": "use", "skipped": "skip " + c.Reason}[c.State]
			got.WriteString(c.Address + " " + verdict + "\n")
		}
		want, err := os.ReadFile(strings.TrimSuffix(file, ".conf") + ".want")
		if err != nil || got.String() != string(want) {
			t.Errorf("%s: %v, got\n%s", file, err, got.String())
		}
	}
}
