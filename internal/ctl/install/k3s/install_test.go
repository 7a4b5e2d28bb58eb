package k3s

import (
	"errors"
	"io"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/ctl/cluster"
	"example.com/coredns-upstreams/internal/ctl/install"
	"example.com/coredns-upstreams/internal/ctl/install/preflight"
	"example.com/coredns-upstreams/internal/ctl/manifest"
	"example.com/coredns-upstreams/internal/ctl/nodefs"
	"example.com/coredns-upstreams/internal/ctl/stored"
)

func readFixture(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func someOptions() manifest.Options {
	return manifest.Options{Image: "registry.example/upstreams:1", Resolvers: manifest.Resolvers{Nameservers: []netip.Addr{netip.MustParseAddr("192.0.2.1")}}}
}

func installer(client *cluster.Client, progress io.Writer) *install.Installer {
	in := &install.Installer{Cluster: client, Progress: install.NewProgress(progress), Timeout: time.Millisecond}
	in.Checks = preflight.New(in)
	return in
}

// seed runs `install --no-wait --from` on a local folder, which it first fills, and gives what that then holds.
func seed(t *testing.T, files map[string]string, from string, request InstallRequest) (map[string]string, error) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "server/manifests")
	for name, content := range files {
		if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	request.From = &From{"given.yaml", []byte(from)}
	_, err := Install(t.Context(), installer(nil, io.Discard), Hosts{Servers: []nodefs.Host{{}}, Dir: dir}, request)
	entries, _ := os.ReadDir(dir)
	after := map[string]string{}
	for _, entry := range entries {
		content, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
		name, _, isBackup := strings.Cut(entry.Name(), ".bak-")
		if isBackup {
			name += ".bak"
		}
		after[name] = string(content)
	}
	return after, err
}

func withOptions(opts manifest.Options) InstallRequest {
	return InstallRequest{Request: install.Request{Spec: stored.Spec{Options: opts}}}
}

func TestSeedingGivesTheSameBytesHoweverTheFileWasSaved(t *testing.T) {
	stock := readFixture(t, "coredns.yaml")
	want, err := seed(t, nil, stock, withOptions(someOptions()))
	if err != nil || len(want) != 2 || want[skipName] != skipText || !strings.Contains(want[ourName], "forward . /etc/resolv.conf") || !strings.Contains(want[ourName], api.ReplaceForwardVariable) {
		t.Fatalf("got %q, %v", want, err)
	}
	for name, save := range map[string]func(string) string{
		"as it is":        func(text string) string { return text },
		"CRLF and BOM":    func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		"no last newline": strings.TrimSpace,
		"UTF-16":          func(text string) string { return "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00" },
	} {
		if got, err := seed(t, nil, save(stock), withOptions(someOptions())); err != nil || !maps.Equal(got, want) {
			t.Errorf("base, %s: %v", name, err)
		}
		if got, err := seed(t, nil, save(want[ourName]), InstallRequest{}); err != nil || !maps.Equal(got, want) {
			t.Errorf("generated file, %s: %v", name, err)
		}
	}
}

func TestSeedingKeepsTheServerFolderPrivate(t *testing.T) {
	server := filepath.Join(t.TempDir(), "k3s/server")
	hosts := Hosts{Servers: []nodefs.Host{{}}, Dir: server + "/manifests/"}
	request := InstallRequest{From: &From{"given.yaml", []byte(readFixture(t, "v1.upstreams.yaml"))}}
	if _, err := Install(t.Context(), installer(nil, io.Discard), hosts, request); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(server); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestVersion1IsCopiedAndUpgraded(t *testing.T) {
	frozen := readFixture(t, "v1.upstreams.yaml")
	held, err := seed(t, nil, frozen, InstallRequest{})
	if err != nil || held[ourName] != frozen {
		t.Fatalf("not copied byte for byte: %v", err)
	}
	upgraded, err := seed(t, held, frozen, withOptions(manifest.Options{Image: "registry.example/upstreams:2"}))
	if err != nil || upgraded[ourName+".bak"] != frozen {
		t.Fatalf("no backup: %v", err)
	}
	for _, kept := range []string{"upstreams:2", "replicas: 3", "- 192.0.2.1", "/host/etc/k8s.conf", "exclude 203.0.113.10 203.0.113.11", "path: /etc\n"} {
		if !strings.Contains(upgraded[ourName], kept) {
			t.Errorf("the upgrade lacks %q", kept)
		}
	}
}

func overlaid(patch string) manifest.Options {
	opts := someOptions()
	opts.Overlays = []manifest.Overlay{{Name: "o.yaml", Text: patch}}
	return opts
}

func serviceWith(field string) string {
	return "{apiVersion: v1, kind: Service, metadata: {name: kube-dns}, spec: {" + field + "}}"
}

func TestAServiceTypeThatIsInForceMovesToAnOverlay(t *testing.T) {
	stock := readFixture(t, "coredns.yaml")
	held, err := seed(t, nil, stock+"  type: NodePort\n", withOptions(someOptions()))
	if err != nil {
		t.Fatal(err)
	}
	request := withOptions(overlaid(serviceWith("type: NodePort")))
	request.AcceptBase = true
	if after, err := seed(t, held, stock, request); err != nil || !strings.Contains(after[ourName], "type: NodePort") {
		t.Errorf("got %v and %q", err, after[ourName])
	}
}

func TestRefusalsChangeNothing(t *testing.T) {
	stock, frozen := readFixture(t, "coredns.yaml"), readFixture(t, "v1.upstreams.yaml")
	installed := func(text string) map[string]string { return map[string]string{skipName: skipText, ourName: text} }
	const selector = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: coredns},
  spec: {selector: {matchLabels: {team: dns}}, template: {metadata: {labels: {team: dns}}}}}`
	for want, test := range map[string]struct {
		files map[string]string
		from  string
		opts  manifest.Options
	}{
		"+  replicas: 4":                  {installed(strings.Replace(frozen, "replicas: 3", "replicas: 4", 1)), frozen, someOptions()},
		"+# a remark":                     {installed(frozen + "# a remark\n"), frozen, someOptions()},
		"missing or damaged":              {installed(frozen[:len(frozen)-200]), frozen, someOptions()},
		"given.yaml was edited":           {nil, strings.Replace(frozen, "replicas: 3", "replicas: 4", 1), someOptions()},
		`its format is "2"`:               {installed(strings.Replace(frozen, "# coredns-upstreams/format: 1", "# coredns-upstreams/format: 2", 1)), stock, someOptions()},
		"that is not ours":                {map[string]string{skipName: ""}, stock, someOptions()},
		"--accept-base":                   {installed(frozen), strings.Replace(stock, "coredns:1", "coredns:2", 1), someOptions()},
		"cannot change its own":           {nil, stock, overlaid(serviceWith("clusterIP: 203.0.113.99"))},
		"LoadBalancer, k3s would delete":  {nil, stock, overlaid(serviceWith("type: LoadBalancer"))},
		"ClusterIP, k3s would delete":     {installed(frozen), frozen, overlaid(serviceWith("type: ClusterIP"))},
		"selector, k3s would delete":      {nil, stock, overlaid(selector)},
		"--image or --image-archive":      {nil, stock, manifest.Options{}},
		"nothing tells which resolvers":   {nil, stock, manifest.Options{Image: "a"}},
		"there is nothing to install":     {nil, strings.Replace(stock, "/etc/resolv.conf", "192.0.2.1", 1), someOptions()},
		"given.yaml: it has no ClusterRo": {nil, strings.Replace(stock, "kind: ClusterRole\n", "kind: Role\n", 1), someOptions()},
	} {
		after, err := seed(t, test.files, test.from, withOptions(test.opts))
		if err == nil || !strings.Contains(err.Error(), want) || !maps.Equal(after, test.files) {
			t.Errorf("want %q and no change; got %v and %.40q", want, err, after)
		}
	}
}

func TestOverwrittenEditsAreBackedUp(t *testing.T) {
	frozen := readFixture(t, "v1.upstreams.yaml")
	after, err := seed(t, map[string]string{skipName: skipText, ourName: frozen + "# mine\n"}, frozen, InstallRequest{OverwriteEdits: true})
	if err != nil || after[ourName] != frozen || after[ourName+".bak"] != frozen+"# mine\n" {
		t.Errorf("got %v and %.40q", err, after)
	}
}

// k3s does not write its file atomically.
func TestNoPartOfABaseIsTaken(t *testing.T) {
	stock := readFixture(t, "coredns.yaml")
	for n := range len(stock) - 1 {
		if _, err := parseBase(baseName, stock[:n]); err == nil {
			t.Fatalf("took the first %d of %d bytes", n, len(stock))
		}
	}
}

func TestAnyTextOfTheUsersSurvivesTheRecord(t *testing.T) {
	for _, text := range []string{"#| AAAA", strings.TrimSpace(recordTitle), formatPrefix + "9", "# \u00e9 <&>", "---"} {
		spec := Spec{Base: text + "\n" + readFixture(t, "coredns.yaml"), ClusterIP: netip.MustParseAddr("203.0.113.11"), Options: someOptions()}
		spec.Options.Overlays = []manifest.Overlay{{Name: "a\nkind: \u0085", Text: "{apiVersion: v1, kind: Service, metadata: {name: kube-dns}}"}}
		written, err := generate(spec, manifest.Plugin)
		if err != nil {
			t.Fatal(err)
		}
		read, err := parseGenerated([]byte(written.text))
		if err != nil || read.edited() || !read.Spec.sameAs(spec) || strings.Contains(read.body, "203.0.113.10") {
			t.Errorf("%q: got %v, %v", text, read, err)
		}
	}
}
